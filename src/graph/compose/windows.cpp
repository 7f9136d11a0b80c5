#include "graph/compose/windows.h"

#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "graph/ops/rules.h"

namespace isobit {
namespace {

void require_windows(const Type& x, const Indices& taps, const Slides& slides) {
  require(!taps.empty() && taps.size() == slides.size(), "a window of {} has {} strides", taps,
          slides.size());
  require_rank(x, std::ssize(taps) + 2, "input");
}

/// Moves the taps along the first spatial axis into the channels, and its positions into the
/// batch. The sums stay whole, so a quantised result still rounds once.
ValueId conv_without_first_axis(Builder& b, const Slides& slides, ValueId x, ValueId weights,
                                std::optional<ValueId> bias, const Element& output) {
  const Shape& shape = b.shape(x);
  const Shape& filter = b.shape(weights);
  const Index taps = filter[1];
  const Index depth = filter.back();
  require(depth > 0 && shape.back() % depth == 0, "the filter {} does not match the input {}",
          b.type(weights), b.type(x));
  const auto later = [](const Shape& whole) { return Shape(whole.begin() + 2, whole.end() - 1); };
  const auto framed = [](Index first, Shape middle, Index last) {
    middle.insert(middle.begin(), first);
    middle.push_back(last);
    return middle;
  };

  const ValueId cells =
      unfold(b, reshape(b, x, {shape[0], shape[1], product(later(shape)) * shape.back()}), {taps},
             {slides[0]}, b.scalar(0, b.element(x)));
  const Index count = b.shape(cells)[1];
  const auto taps_beside_channels = [&](ValueId value, Index rows, Index groups,
                                        const Shape& rest) {
    const ValueId split = reshape(b, value, {rows, taps, product(rest) * groups, depth});
    return reshape(b, transpose(b, split, {0, 2, 1, 3}), framed(rows, rest, groups * taps * depth));
  };
  const ValueId y =
      conv_nd(b, {slides.begin() + 1, slides.end()},
              taps_beside_channels(cells, shape[0] * count, shape.back() / depth, later(shape)),
              taps_beside_channels(weights, filter[0], 1, later(filter)), bias, output);
  Shape result = b.shape(y);
  result[0] = count;
  result.insert(result.begin(), shape[0]);
  return reshape(b, y, result);
}

}  // namespace

ValueId apply_padding(Builder& b, ValueId x, Slides& slides, ValueId fill) {
  require_rank(b.type(x), std::ssize(slides) + 2, "input");
  const Indices none(b.rank(x));
  Pad pad{none, none};
  for (std::size_t i = 0; i < slides.size(); ++i) {
    std::swap(pad.before[i + 1], slides[i].before);
    std::swap(pad.after[i + 1], slides[i].after);
  }
  return pad.before == none && pad.after == none ? x : b.add(std::move(pad), {x, fill});
}

ValueId unfold(Builder& b, ValueId x, const Indices& taps, Slides slides, ValueId fill) {
  require_windows(b.type(x), taps, slides);
  x = apply_padding(b, x, slides, fill);
  const Shape& shape = b.shape(x);
  StridedCopy copy{shape, strides_of(shape)};
  for (std::size_t i = 0; i < taps.size(); ++i) {
    const Index stride = copy.strides[i + 1];
    copy.shape[i + 1] = slides[i].output_size(shape[i + 1], taps[i]);
    copy.strides[i + 1] *= slides[i].stride;
    copy.shape.insert(copy.shape.end() - 1, taps[i]);
    copy.strides.insert(copy.strides.end() - 1, stride * slides[i].dilation);
  }
  return b.add(std::move(copy), {x});
}

ValueId conv_nd(Builder& b, const Slides& slides, ValueId x, ValueId weights,
                std::optional<ValueId> bias, const Element& output) {
  require(!slides.empty(), "a convolution has no spatial axis");
  require_rank(b.type(x), std::ssize(slides) + 2, "input");
  require_rank(b.type(weights), b.rank(x), "filter");
  if (slides.size() > 2) return conv_without_first_axis(b, slides, x, weights, bias, output);
  if (slides.size() == 2) return conv(b, {slides[0], slides[1]}, x, weights, bias, output);
  const ValueId row = unsqueeze(b, x, {1});
  return squeeze(b, conv(b, {{}, slides[0]}, row, unsqueeze(b, weights, {1}), bias, output), {1});
}

ValueId pool_nd(Builder& b, Pool::Kind kind, const Indices& taps, const Slides& slides, ValueId x,
                const Element& output) {
  require_windows(b.type(x), taps, slides);
  Shape shape = b.shape(x);
  for (Index last = std::ssize(taps); last > 0; last -= 2) {
    const bool is_pair = last > 1;
    const Pool op{kind, is_pair ? taps[last - 2] : 1, taps[last - 1],
                  is_pair ? slides[last - 2] : Slide{}, slides[last - 1]};
    const Shape image = {product(std::span(shape).first(is_pair ? last - 1 : last)),
                         is_pair ? shape[last - 1] : 1, shape[last],
                         product(std::span(shape).subspan(last + 1))};
    x = b.add(op, {reshape(b, x, image)}, output);
    if (is_pair) shape[last - 1] = b.shape(x)[1];
    shape[last] = b.shape(x)[2];
  }
  return reshape(b, x, shape);
}

}  // namespace isobit
