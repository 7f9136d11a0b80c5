#pragma once

#include <random>

#include "support/harness.h"

namespace isobit::testing {

/// A whole number in [low, high], drawn by RapidCheck, which shrinks it towards `low`.
Index draw(Index low, Index high);
inline bool one_in(Index count) { return draw(1, count) == count; }

/// Builds a graph of random layers, and inputs for it. RapidCheck draws the structure; the bulk
/// data comes from one drawn seed.
class RandomGraph {
 public:
  /// Integer types mean quantised activations. Among int16 ones, some have 8 bits.
  explicit RandomGraph(DType dtype);

  const Graph& graph() const { return graph_; }
  const std::vector<Data>& inputs() const { return inputs_; }
  Builder& builder() { return b; }

  ValueId input(const Shape& shape);
  /// Of odd sizes, with channel counts on either side of each vector width.
  ValueId image();
  void output(ValueId value) { b.output("", value); }

  // Each adds a layer. Those that need an image keep it one.
  ValueId dense_conv(ValueId x);
  /// With no stride or dilation, as Winograd's method needs.
  ValueId plain_3x3_conv(ValueId x);
  ValueId depthwise_conv(ValueId x);
  ValueId fully_connected(ValueId x);
  ValueId matrix_product(ValueId x);
  ValueId pool(ValueId x);
  ValueId resize(ValueId x);
  ValueId arithmetic(ValueId x, ValueId y);
  ValueId broadcast_arithmetic(ValueId x);
  ValueId activation(ValueId x);
  ValueId conversion(ValueId x);
  ValueId reduction(ValueId x);
  ValueId softmax(ValueId x);
  ValueId normalization(ValueId x);
  ValueId arg_max(ValueId x);
  ValueId rearrangement(ValueId x);
  ValueId padding(ValueId x);
  ValueId concatenation(ValueId x);

  /// Any of the above that keeps an image an image.
  ValueId any_layer(ValueId x);

 private:
  bool is_quantized() const { return is_integer(dtype_); }
  /// An encoding whose range suits real values of about `spread`, with any zero point.
  Element element(double spread);
  double spread_of(ValueId x) const;
  Data random_data(const Type& type);
  ValueId constant(const Type& type);
  ValueId operand(const Shape& shape);
  ValueId convolve(ValueId x, const Shape& filter, bool is_plain = false);
  Slide slide(Index input, Index taps);
  ValueId maybe_clamp(ValueId x);

  DType dtype_;
  Graph graph_;
  Builder b{graph_};  // NOLINT(readability-identifier-naming)
  std::vector<Data> inputs_;
  std::mt19937 bulk_;
  /// No layer can follow bare sums.
  bool may_give_sums_ = true;
};

}  // namespace isobit::testing
