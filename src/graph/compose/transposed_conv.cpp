#include "graph/compose/transposed_conv.h"

#include <numeric>

#include "graph/compose/layout.h"
#include "graph/compose/windows.h"
#include "graph/ops/rules.h"

namespace isobit {
namespace {

Index floor_div(Index n, Index divisor) { return n / divisor - (n % divisor < 0 ? 1 : 0); }

/// The ordinary convolution along one axis. A phase is a remainder of an output by the stride.
struct Phases {
  Phases(const Spread& spread, Index input, Index file_taps) : count(spread.stride) {
    require(std::min({spread.stride, spread.dilation, spread.size, file_taps}) >= 1 &&
                std::max({spread.stride, spread.dilation, spread.size, spread.cropped,
                          -spread.cropped}) <= kMaxElements,
            "window size {}, stride {}, dilation {}, padding {} or output size {} is out of range",
            file_taps, spread.stride, spread.dilation, spread.cropped, spread.size);
    // How many inputs back a tap reads.
    const auto lag = [&](Index k) { return k * spread.dilation / count; };
    Index gap = 0;
    for (Index k = 0; k < file_taps; ++k) gap = std::gcd(gap, lag(k));
    slide.dilation = std::max<Index>(gap, 1);
    const Index reach = lag(file_taps - 1);
    taps = reach / slide.dilation + 1;
    check_shape(Shape{count, taps});
    sources.assign(count * taps, -1);
    for (Index k = 0; k < file_taps; ++k) {
      sources[k * spread.dilation % count * taps + (reach - lag(k)) / slide.dilation] = k;
    }
    const Index first = std::min(floor_div(spread.cropped, count), reach);
    const Index last = floor_div(spread.cropped + spread.size - 1, count);
    slide.before = reach - first;
    slide.after = std::max<Index>(std::max(last, first) + 1 - input, 0);
    wanted = {spread.cropped - first * count, spread.size};
  }

  Index count;
  Index taps = 0;
  Slide slide;
  /// [count, taps]: the file's tap for each, or -1 for a zero.
  Indices sources;
  /// The result, among the interleaved outputs.
  Range wanted;
};

/// Gives [groups * phases... * out channels per group, taps..., channels per group].
ValueId phase_weights(Builder& b, ValueId weights, const std::vector<Phases>& axes, Index groups) {
  const Element& element = b.element(weights);
  require_supported(element.axis == 0, "the scales of {} must follow its output channels",
                    b.type(weights));
  const Shape& shape = b.shape(weights);
  const Index channels = shape[0];

  // Indexed by the phase and the tap of each axis in turn.
  Indices sources = {0};
  Shape split = {groups, channels / groups};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    split.insert(split.end(), {axes[axis].count, axes[axis].taps});
    check_shape(split);
    Indices longer;
    for (const Index outer : sources) {
      for (const Index tap : axes[axis].sources) {
        longer.push_back(std::min(outer, tap) < 0 ? -1 : outer * shape[axis + 1] + tap);
      }
    }
    sources = std::move(longer);
  }
  split.push_back(shape.back());

  // A last tap of zeros, for the index -1 to find.
  Indices zero_points(channels);
  for (Index c = 0; c < channels; ++c) zero_points[c] = element.zero_point(c);
  const ValueId zeros = broadcast_to(b, b.constant({element.dtype, {channels, 1, 1}}, zero_points),
                                     {channels, 1, shape.back()});
  const ValueId flat =
      reshape(b, reinterpret(b, weights, element.dtype), {channels, -1, shape.back()});
  const ValueId positions = b.constant({DType::Int32, {std::ssize(sources)}}, sources);
  const ValueId chosen = b.add(Gather{1}, {concat(b, {flat, zeros}, 1), positions});

  Indices order = {0};
  Shape result = {-1};
  for (Index axis = 0; axis < std::ssize(axes); ++axis) order.push_back(2 + 2 * axis);
  order.push_back(1);
  for (Index axis = 0; axis < std::ssize(axes); ++axis) {
    order.push_back(3 + 2 * axis);
    result.push_back(axes[axis].taps);
  }
  order.push_back(std::ssize(split) - 1);
  result.push_back(shape.back());
  const ValueId stored = reshape(b, transpose(b, reshape(b, chosen, split), order), result);

  Element spread = element;
  if (element.per_axis()) {
    const Index rows = b.shape(stored)[0];
    spread.scales.resize(rows);
    spread.zero_points.resize(rows);
    for (Index row = 0; row < rows; ++row) {
      const Index channel = row / (rows / groups) * split[1] + row % split[1];
      spread.scales[row] = element.scale(channel);
      spread.zero_points[row] = element.zero_point(channel);
    }
  }
  return reinterpret(b, stored, spread);
}

/// Moves the phases from the channels of y into space.
ValueId interleave(Builder& b, ValueId y, const std::vector<Phases>& axes, Index groups) {
  const Index rank = std::ssize(axes);
  Shape split(b.shape(y).begin(), b.shape(y).end() - 1);
  split.push_back(groups);
  Shape merged = {split[0]};
  Indices order = {0};
  std::vector<Range> ranges = {{0, split[0]}};
  Index channels = b.shape(y).back();
  for (Index axis = 0; axis < rank; ++axis) {
    split.push_back(axes[axis].count);
    merged.push_back(split[axis + 1] * axes[axis].count);
    order.insert(order.end(), {axis + 1, rank + 2 + axis});
    ranges.push_back(axes[axis].wanted);
    channels /= axes[axis].count;
  }
  split.push_back(channels / groups);
  merged.push_back(channels);
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  ranges.push_back({0, channels});
  return slice(b, reshape(b, transpose(b, reshape(b, y, split), order), merged), ranges);
}

}  // namespace

ValueId transposed_conv(Builder& b, const TransposedConv& op, ValueId x, ValueId weights,
                        std::optional<ValueId> bias, const Target& target) {
  const Index rank = std::ssize(op.axes) + 2;
  require_rank(b.type(x), rank, "input");
  require_rank(b.type(weights), rank, "filter");
  const Shape& filter = b.shape(weights);
  const Index groups = b.shape(x).back() / std::max<Index>(filter.back(), 1);
  require(product(filter) > 0 && groups > 0 && filter[0] % groups == 0,
          "the filter {} does not match the input {}", b.type(weights), b.type(x));

  std::vector<Phases> axes;
  Slides slides;
  for (Index axis = 1; axis < rank - 1; ++axis) {
    slides.push_back(axes.emplace_back(op.axes[axis - 1], b.shape(x)[axis], filter[axis]).slide);
  }
  const ValueId spread = phase_weights(b, weights, axes, groups);
  if (bias) {
    const ValueId plain =
        is_float(b.dtype(x)) ? dequantize(b, *bias) : cast(b, *bias, b.dtype(*bias));
    const ValueId grouped = reshape(b, plain, {groups, filter[0] / groups});
    bias = reshape(b, tile(b, grouped, {1, b.shape(spread)[0] / filter[0]}), {-1});
  }
  const ValueId y = conv_nd(b, slides, x, spread, bias, target.element);
  return interleave(b, clamp(b, y, op.bounds, target.ties), axes, groups);
}

}  // namespace isobit
