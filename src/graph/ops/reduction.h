#pragma once

#include <string_view>

#include "graph/rounding.h"
#include "graph/tensor.h"

// Ops that combine the elements along axes.

namespace isobit {

/// The reduced axes stay, with size 1. A quantised Sum or Mean may change the scale.
struct Reduce {
  enum class Kind : std::uint8_t { Sum, Mean, Product, Min, Max };

  static constexpr std::string_view kName = "Reduce";
  Kind kind = Kind::Sum;
  /// In increasing order.
  Indices axes;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// The position of the first greatest or least element. The axis stays, with size 1.
struct ArgReduce {
  static constexpr std::string_view kName = "ArgReduce";
  Index axis = 0;
  bool greatest = true;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// (x) for floats, and (x, exponentials) for quantised values. `exponentials` is an int32 table
/// of e^(-beta * scale * d) in any fixed-point unit, for each distance d below the greatest value.
struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  Index axis = 0;

  /// Turns an entry of the table into output steps, given the sum of a row's entries.
  static float multiplier(std::int64_t sum, float output_scale) {
    return finite(1 / output_scale / static_cast<float>(std::max<std::int64_t>(sum, 1)));
  }

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// (x, gain, bias) gives (x - mean) / sqrt(variance + epsilon) * gain + bias for each line along
/// the last axis, in float32. `gain` and `bias` are as long as a line.
///
/// x may be an activation, and the op is then exact. With d its centred values and n their count,
/// in float32 operations from the left, on integer sums:
///
///     mean = sum(d) / n        variance = (n * sum(d * d) - sum(d) * sum(d)) / n / n
///     y = (d - mean) * (scale / sqrt(variance * scale * scale + epsilon)) * gain + bias
struct Normalize {
  static constexpr std::string_view kName = "Normalize";
  float epsilon = 0;
  /// If not, the mean counts as zero, which is RMS normalisation.
  bool centres = true;

  /// The longest quantised line whose sums fit 64 bits.
  static Index longest_line(DType dtype) { return Index{1} << (is_8_bit(dtype) ? 23 : 15); }

  static Type infer(Types inputs, const Element& output);
  void evaluate(Tensors inputs, const Tensor& output) const;
};

}  // namespace isobit
