#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "graph/rounding.h"
#include "graph/tensor.h"

// Ops on images, which are [batch, height, width, channels].

namespace isobit {

/// How a window slides along one axis.
struct Slide {
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;  ///< Padding.
  Index after = 0;

  /// How far a window of `taps` reaches.
  Index span(Index taps) const { return (taps - 1) * dilation + 1; }
  /// The input position under a tap, which may be in the padding.
  Index source(Index output, Index tap) const { return output * stride + tap * dilation - before; }
  /// The first tap that is not in the padding, and the one after the last.
  std::pair<Index, Index> taps_inside(Index output, Index taps, Index input) const;
  /// The number of window positions. Checks the attributes.
  Index output_size(Index input, Index taps) const;
  /// Pads so that the output is the input divided by the stride, with any odd cell at the end.
  Slide padded_to_same(Index input, Index taps) const;

  bool operator==(const Slide&) const = default;
};

/// (x, weights, bias), with weights [out channels, height, width, channels per group]. It also
/// stands for depthwise, grouped and fully connected layers.
///
/// Quantised: x is an activation, the weights have 8 bits and may have a scale and zero point for
/// each output channel, and the bias is a plain integer in units of their product. Sums of 8-bit
/// inputs wrap at 32 bits, and those of 16-bit inputs at 64. An int32 output is the bare sum.
///
/// Dynamic-range: a fully connected layer on [rows, 1, 1, depth] may have a float x and bias with
/// 8-bit weights. Each row is then quantised to its own `DynamicRange`, and its sums scaled back.
struct Conv {
  static constexpr std::string_view kName = "Conv";
  Slide vertical;
  Slide horizontal;
  Bounds bounds;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

struct Pool {
  enum class Kind : std::uint8_t {
    Max,
    Average,             ///< Over the cells inside the image.
    AverageWithPadding,  ///< Padding counts, as zeros.
  };

  static constexpr std::string_view kName = "Pool";
  Kind kind = Kind::Max;
  Index height = 1;
  Index width = 1;
  Slide vertical;
  Slide horizontal;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// The multiplier that turns a sum of `count` quantised values into their mean.
inline float mean_multiplier(const Element& input, const Element& output, Index count) {
  return finite(input.scale() / output.scale() / static_cast<float>(std::max<Index>(count, 1)));
}

/// Bilinear or nearest-neighbour resampling. The front end works out where each output falls, by
/// the rules of its own format.
struct Resize {
  /// Quantised images use weights of this many bits on each axis, and round once.
  static constexpr int kWeightBits = 11;

  /// An output position lies `fraction` of the way from input position `low` to `high`.
  struct Sample {
    std::int32_t low = 0;
    std::int32_t high = 0;
    float fraction = 0;

    std::int32_t weight() const {
      return static_cast<std::int32_t>(std::rint(fraction * (1 << kWeightBits)));
    }
  };

  /// The sample at a real coordinate, held within an axis of `size`.
  static Sample sample_at(double coordinate, Index size);

  static constexpr std::string_view kName = "Resize";
  std::vector<Sample> rows;
  std::vector<Sample> columns;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

}  // namespace isobit
