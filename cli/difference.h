#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "isobit/report.h"

namespace isobit::cli {

/// How far one tensor is from another, in real values.
struct Difference {
  /// Elements that differ. Tensors with one encoding are compared by their bytes.
  std::size_t count = 0;
  double largest = 0;
  /// `largest` in steps of the coarser scale. Absent if both tensors are float.
  std::optional<double> largest_step;
  /// The power of the expected values over that of the error, in dB. Infinite if they are equal.
  double snr = 0;
};

/// Whether the same bytes stand for the same values in both. A file may leave out the scale of an
/// integer input or output that its twin states.
bool have_same_encoding(const TensorInfo& a, const TensorInfo& b);

/// The tensors must have as many elements as each other.
Difference difference(const LayerOutput& expected, const LayerOutput& actual);

std::vector<float> real_values(const TensorInfo& tensor, std::span<const std::byte> bytes);

}  // namespace isobit::cli
