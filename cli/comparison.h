#pragma once

#include <optional>
#include <string>
#include <vector>

#include "difference.h"
#include "feed.h"

namespace isobit::cli {

struct ComparedTensor {
  /// Of the actual side, as is `op`. The op of a model's output is empty.
  TensorInfo tensor;
  std::string op;
  std::string expected_name;
  bool is_paired_by_name = true;
  /// Absent for an output whose shapes differ.
  std::optional<Difference> difference = {};

  bool is_equal() const { return difference && difference->count == 0; }
  double snr() const;
};

struct Comparison {
  /// The layers that have a partner, in the order that they run.
  std::vector<ComparedTensor> layers;
  std::size_t unpaired_layers = 0;
  /// From an ordinary run, in which a device also fuses across layers.
  std::vector<ComparedTensor> outputs;
  Notes notes;
};

/// Runs two models, or one on two devices, on the same real values. The shapes in the options of
/// `expected` apply to both.
Comparison compare(ModelOptions expected, ModelOptions actual, FeedOptions options);

}  // namespace isobit::cli
