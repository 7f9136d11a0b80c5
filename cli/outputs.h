#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "isobit/tensor.h"
#include "labels.h"
#include "text.h"

namespace isobit::cli {

/// Whether the tensor is shaped like one score for each of several classes.
bool holds_scores(const TensorInfo& tensor);

/// What is worth showing of one output, in real values.
class OutputDigest {
 public:
  /// `labels` is empty, or has one for each element.
  OutputDigest(TensorInfo tensor, std::span<const std::byte> bytes, const Labels& labels,
               std::size_t top);

  void print() const;
  Json json() const;

 private:
  struct Class {
    std::size_t index;
    std::string label;
    float score;
  };

  TensorInfo tensor_;
  std::vector<Class> top_;  ///< Best first. Empty unless the tensor holds scores.
  // NaN is counted, and left out of the rest.
  std::size_t nans_ = 0;
  float min_ = 0;
  float max_ = 0;
  float mean_ = 0;
};

}  // namespace isobit::cli
