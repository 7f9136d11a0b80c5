#include "graph/compose/layout.h"

#include <algorithm>
#include <ranges>

namespace isobit {
namespace {

/// The element of a reshaped tensor: per-channel scales follow their axis, which must survive.
Element reshaped_element(const Type& from, const Shape& shape) {
  Element element = from.element;
  if (!element.per_axis()) return element;
  const AxisSplit wanted(from.shape, element.axis);
  for (element.axis = 0; element.axis < std::ssize(shape); ++element.axis) {
    const AxisSplit found(shape, element.axis);
    if (found.outer == wanted.outer && found.extent == wanted.extent) return element;
  }
  fail(ErrorCode::Unsupported, "reshaping {} to {} would split its per-channel scales", from,
       shape);
}

}  // namespace

ValueId reshape(Builder& b, ValueId x, Shape shape) {
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    check_shape(shape);
    require(product(shape) > 0, "a dimension cannot be inferred beside an empty one");
    *open = b.type(x).elements() / product(shape);
  }
  if (shape == b.shape(x)) return x;
  check_shape(shape);
  const Element element = reshaped_element(b.type(x), shape);
  return b.add(Reshape{std::move(shape)}, {x}, element);
}

ValueId reinterpret(Builder& b, ValueId x, const Element& element) {
  return element == b.element(x) ? x : b.add(Reshape{b.shape(x)}, {x}, element);
}

Indices resolve_axes(Indices axes, Index rank) {
  for (Index& axis : axes) axis = resolve_axis(axis, rank);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

ValueId squeeze(Builder& b, ValueId x, const Indices& axes) {
  Shape shape = b.shape(x);
  const Indices sorted = resolve_axes(axes, b.rank(x));
  for (const Index axis : std::views::reverse(sorted)) {
    require(shape[axis] == 1, "axis {} of {} cannot be squeezed", axis, b.type(x));
    shape.erase(shape.begin() + axis);
  }
  return reshape(b, x, std::move(shape));
}

ValueId unsqueeze(Builder& b, ValueId x, const Indices& axes) {
  Shape shape = b.shape(x);
  const Indices sorted = resolve_axes(axes, b.rank(x) + std::ssize(axes));
  require(sorted.size() == axes.size(), "axes {} repeat", axes);
  for (const Index axis : sorted) shape.insert(shape.begin() + axis, 1);
  return reshape(b, x, std::move(shape));
}

ValueId with_rank(Builder& b, ValueId x, Index rank) {
  Shape shape = b.shape(x);
  require(b.rank(x) <= rank, "{} has more than {} axes", b.type(x), rank);
  shape.insert(shape.begin(), rank - b.rank(x), 1);
  return reshape(b, x, std::move(shape));
}

ValueId transpose(Builder& b, ValueId x, Indices permutation) {
  const Index rank = b.rank(x);
  require(std::ssize(permutation) == rank && std::ssize(resolve_axes(permutation, rank)) == rank,
          "{} is no permutation of the axes of {}", permutation, b.type(x));
  for (Index& axis : permutation) axis = resolve_axis(axis, rank);
  if (std::ranges::is_sorted(permutation)) return x;
  Element element = b.element(x);
  if (element.per_axis()) element.axis = inverse(permutation)[element.axis];
  const Shape& shape = b.shape(x);
  return b.add(StridedCopy{permuted(shape, permutation), permuted(strides_of(shape), permutation)},
               {x}, element);
}

Range Range::of_slice(Index begin, Index end, Index step, Index size) {
  require(step != 0, "a slice has a step of zero");
  step = std::clamp(step, -kMaxElements, kMaxElements);
  const auto inside = [&](Index bound) {
    const Index least = step > 0 ? 0 : -1;
    return std::clamp(bound < 0 ? bound + size : bound, least, size + least);
  };
  const Index distance = step > 0 ? inside(end) - inside(begin) : inside(begin) - inside(end);
  const Index count = ceil_div(std::max<Index>(distance, 0), std::abs(step));
  return {count > 0 ? inside(begin) : 0, count, count > 1 ? step : 1};
}

ValueId slice(Builder& b, ValueId x, const std::vector<Range>& ranges) {
  require(std::ssize(ranges) == b.rank(x), "{} ranges cannot slice {}", ranges.size(), b.type(x));
  StridedCopy copy{b.shape(x), strides_of(b.shape(x))};
  Element element = b.element(x);
  bool is_whole = true;
  for (Index axis = 0; axis < b.rank(x); ++axis) {
    const auto [start, count, step] = ranges[axis];
    const Index size = copy.shape[axis];
    const auto is_inside = [&](Index position) { return position >= 0 && position < size; };
    require(count == 0 || (count > 0 && count <= size && is_inside(start) &&
                           std::abs(step) <= size && is_inside(start + (count - 1) * step)),
            "{} elements from {} lie outside axis {} of {}", count, start, axis, b.type(x));
    if (count == size && (step == 1 || count <= 1)) continue;
    require_supported(!element.per_axis() || element.axis != axis,
                      "a slice cannot cut across per-channel scales");
    is_whole = false;
    copy.shape[axis] = count;
    if (count == 0) continue;
    copy.offset += start * copy.strides[axis];
    copy.strides[axis] *= step;
  }
  return is_whole ? x : b.add(std::move(copy), {x}, element);
}

ValueId slice(Builder& b, ValueId x, Index axis, const Range& range) {
  std::vector<Range> ranges;
  for (const Index size : b.shape(x)) ranges.push_back({0, size});
  ranges[resolve_axis(axis, b.rank(x))] = range;
  return slice(b, x, ranges);
}

ValueIds split(Builder& b, ValueId x, Index axis, const Indices& sizes) {
  axis = resolve_axis(axis, b.rank(x));
  ValueIds parts;
  Index start = 0;
  for (const Index size : sizes) {
    parts.push_back(slice(b, x, axis, {start, size}));
    start += size;
  }
  require(start == b.shape(x)[axis], "parts {} do not cover axis {} of {}", sizes, axis, b.type(x));
  return parts;
}

ValueId concat(Builder& b, const ValueIds& parts, Index axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  axis = resolve_axis(axis, b.rank(parts.front()));
  return parts.size() == 1 ? parts.front() : b.add(Concat{axis}, parts);
}

ValueId stack(Builder& b, ValueIds parts, Index axis) {
  for (ValueId& part : parts) part = unsqueeze(b, part, {axis});
  return concat(b, parts, axis);
}

ValueId broadcast_to(Builder& b, ValueId x, const Shape& shape) {
  if (shape == b.shape(x)) return x;
  check_shape(shape);
  require(broadcast(b.shape(x), shape) == shape, "{} does not broadcast to {}", b.type(x), shape);
  require_supported(!b.element(x).per_axis(), "per-channel scales cannot be broadcast");
  const Strides strides = broadcast_strides(b.shape(x), std::ssize(shape));
  return b.add(StridedCopy{shape, {strides.begin(), strides.begin() + std::ssize(shape)}}, {x});
}

ValueId tile(Builder& b, ValueId x, const Indices& repeats) {
  require(std::ssize(repeats) == b.rank(x), "repeats {} do not match {}", repeats, b.type(x));
  check_shape(repeats);
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (Index axis = 0; axis < b.rank(x); ++axis) {
    const Index size = b.shape(x)[axis];
    spaced.insert(spaced.end(), {1, size});
    repeated.insert(repeated.end(), {repeats[axis], size});
    merged.push_back(repeats[axis] * size);
  }
  return reshape(b, broadcast_to(b, reshape(b, x, spaced), repeated), merged);
}

ValueId filled(Builder& b, const Type& type, double real) {
  return broadcast_to(b, b.scalar(real, type.element), type.shape);
}

}  // namespace isobit
