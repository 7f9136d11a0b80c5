#pragma once

#include <optional>

#include "graph/compose/arithmetic.h"

namespace isobit {

/// Along one axis, tap k of input i adds to output `i * stride + k * dilation - cropped`.
struct Spread {
  Index stride = 1;
  Index dilation = 1;
  /// What formats call the padding at the start. It may be negative.
  Index cropped = 0;
  /// The output's size, which settles the padding at the end and any output padding.
  Index size = 0;
};

struct TransposedConv {
  /// One for each spatial axis.
  std::vector<Spread> axes;
  /// Real limits of the result.
  Bounds bounds;
};

/// x is [batch, space..., channels], and the weights are [out channels, space..., channels per
/// group] with the out channels group by group. Types are as for `conv`.
///
/// The outputs with one remainder by the stride are an ordinary convolution. All of those run as
/// one, with a set of channels for each remainder, and a copy then interleaves them.
ValueId transposed_conv(Builder& b, const TransposedConv& op, ValueId x, ValueId weights,
                        std::optional<ValueId> bias, const Target& target);

}  // namespace isobit
