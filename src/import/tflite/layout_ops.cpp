#include <algorithm>
#include <bit>

#include "graph/compose/indexing.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

void reshape_op(const OpContext& c) {
  const std::optional<ValueId> given = c.optional_input(1);
  Shape shape;
  if (given && c.b.rank(*given) == 1) {
    shape = c.b.integers(*given);
  } else {
    shape = to_indices(c.options<wire::ReshapeOptions>().new_shape());
    // Old converters wrote a scalar's shape this way.
    if (shape == Shape{0}) shape.clear();
  }
  c.output(reshape(c.b, c.input(0), std::move(shape)));
}

void squeeze_op(const OpContext& c) {
  const ValueId x = c.input(0);
  Indices axes = to_indices(c.options<wire::SqueezeOptions>().squeeze_dims());
  if (axes.empty()) {
    for (Index axis = 0; axis < c.b.rank(x); ++axis) {
      if (c.b.shape(x)[axis] == 1) axes.push_back(axis);
    }
  }
  c.output(squeeze(c.b, x, axes));
}

void concatenation(const OpContext& c) {
  const auto& options = c.options<wire::ConcatenationOptions>();
  ValueIds parts = c.inputs();
  for (ValueId& part : parts) part = convert(c.b, part, c.target());
  c.output(concat(c.b, parts, options.axis()), options.fused_activation_function());
}

void pack(const OpContext& c) {
  ValueIds parts = c.inputs();
  for (ValueId& part : parts) part = convert(c.b, part, c.target());
  c.output(stack(c.b, parts, c.options<wire::PackOptions>().axis()));
}

void unpack(const OpContext& c) {
  const Index axis = c.options<wire::UnpackOptions>().axis();
  ValueIds parts = split(c.b, c.input(0), axis, Indices(c.output_count(), 1));
  for (ValueId& part : parts) part = squeeze(c.b, part, {axis});
  c.outputs(parts);
}

void split_evenly(const OpContext& c) {
  const ValueId x = c.input(1);
  const Index axis = resolve_axis(c.integer(0), c.b.rank(x));
  const Index count = c.output_count();
  c.outputs(split(c.b, x, axis, Indices(count, c.b.shape(x)[axis] / count)));
}

void split_by_sizes(const OpContext& c) {
  const ValueId x = c.input(0);
  const Index axis = resolve_axis(c.integer(2), c.b.rank(x));
  Indices sizes = c.integers(1);
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    Index rest = c.b.shape(x)[axis];
    for (const Index size : sizes) rest -= std::clamp<Index>(size, 0, kMaxElements);
    *open = rest;
  }
  c.outputs(split(c.b, x, axis, sizes));
}

/// `count` positions along an axis, from an entry of a list of starts that is data.
ValueId slice_at_run_time(Builder& b, ValueId x, Index axis, ValueId starts, Index entry,
                          Index count) {
  const ValueId start = cast(b, slice(b, starts, 0, {entry, 1}), DType::Int64);
  return gather(b, x, binary(b, Binary::Kind::Add, start, positions(b, {count}, 0)), axis);
}

void slice_op(const OpContext& c) {
  const Shape& shape = c.b.shape(c.input(0));
  const Indices sizes = c.integers(2);
  if (!c.b.is_constant(c.input(1)) && sizes.size() == shape.size() &&
      std::ranges::count(sizes, -1) == 0) {
    ValueId x = c.input(0);
    for (Index axis = 0; axis < std::ssize(shape); ++axis) {
      if (sizes[axis] != shape[axis])
        x = slice_at_run_time(c.b, x, axis, c.input(1), axis, sizes[axis]);
    }
    return c.output(x);
  }
  const Indices starts = c.integers(1);
  require(starts.size() == shape.size() && sizes.size() == shape.size(),
          "starts {} and sizes {} do not match shape {}", starts, sizes, shape);
  std::vector<Range> ranges;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index rest = shape[axis] - std::clamp<Index>(starts[axis], 0, shape[axis]);
    ranges.push_back({starts[axis], sizes[axis] == -1 ? rest : sizes[axis]});
  }
  c.output(slice(c.b, c.input(0), ranges));
}

/// TensorFlow's rules, which are Python's: each entry is a range, an index, a new axis or `...`.
void strided_slice(const OpContext& c) {
  const auto& options = c.options<wire::StridedSliceOptions>();
  const Shape& shape = c.b.shape(c.input(0));
  const Indices steps = c.integers(3);
  const Index entries = std::ssize(steps);
  require(entries <= kMaxRank, "the strides {} are too many", steps);
  // As in x[:, i], where no bound decides the shape.
  const std::uint32_t unbounded = options.shrink_axis_mask() | options.new_axis_mask() |
                                  options.ellipsis_mask() |
                                  (options.begin_mask() & options.end_mask());
  const bool has_no_ranges = std::countr_one(unbounded) >= entries;
  const bool begins_are_data = has_no_ranges && !c.b.is_constant(c.input(1));
  const Indices begins = begins_are_data ? Indices(entries) : c.integers(1);
  const Indices ends = has_no_ranges ? Indices(entries) : c.integers(2);
  require(std::ssize(begins) == entries && std::ssize(ends) == entries,
          "begins {}, ends {} and strides {} do not match", begins, ends, steps);

  ValueId x = c.input(0);
  std::vector<Range> ranges;
  Shape result;
  const auto keep_axes_until = [&](Index axis) {
    while (std::ssize(ranges) < axis) {
      result.push_back(shape[ranges.size()]);
      ranges.push_back({0, result.back()});
    }
  };
  for (Index i = 0; i < entries; ++i) {
    const auto has = [&](std::int32_t mask) { return (mask >> i & 1) != 0; };
    if (has(options.ellipsis_mask())) {
      const std::uint32_t later = ((1U << entries) - 1) >> (i + 1) << (i + 1);
      keep_axes_until(std::ssize(shape) - std::popcount(later & ~options.new_axis_mask()));
    } else if (has(options.new_axis_mask())) {
      result.push_back(1);
    } else {
      require(ranges.size() < shape.size(), "the slice has more axes than shape {}", shape);
      const Index size = shape[ranges.size()];
      const Index far = steps[i] > 0 ? kMaxElements + 1 : -kMaxElements - 1;
      const auto bounded = [](Index n) { return std::clamp(n, -kMaxElements, kMaxElements); };
      const Index begin = has(options.begin_mask()) ? -far : bounded(begins[i]);
      Range range = Range::of_slice(begin, far, steps[i], size);
      if (has(options.shrink_axis_mask())) {
        require(range.count > 0, "index {} is out of range for an axis of {}", begin, size);
        range.count = 1;
        if (begins_are_data && !has(options.begin_mask())) {
          x = slice_at_run_time(c.b, x, std::ssize(ranges), c.input(1), i, 1);
        }
      } else {
        const Index end = bounded(ends[i]) + (options.offset() ? range.start : 0);
        if (!has(options.end_mask())) range = Range::of_slice(begin, end, steps[i], size);
        result.push_back(range.count);
      }
      ranges.push_back(range);
    }
  }
  keep_axes_until(std::ssize(shape));
  c.output(reshape(c.b, slice(c.b, x, ranges), result));
}

void rank_op(const OpContext& c) {
  c.output(c.b.scalar(static_cast<double>(c.b.rank(c.input(0))), DType::Int32));
}

void zeros_like(const OpContext& c) {
  c.output(filled(c.b, {c.target().element, c.b.shape(c.input(0))}, 0));
}

void broadcast_shapes(const OpContext& c) {
  const Shape first = c.integers(0);
  const Shape second = c.integers(1);
  check_shape(first);
  check_shape(second);
  const Shape shape = broadcast(first, second);
  c.output(c.b.constant({c.output_type().dtype(), {std::ssize(shape)}}, shape));
}

/// A wider type takes up the last axis, and a narrower one adds one.
void bitcast(const OpContext& c) {
  const ValueId x = c.input(0);
  const Element element = c.target().element;
  const auto from = static_cast<Index>(size_of(c.b.dtype(x)));
  const auto to = static_cast<Index>(size_of(element.dtype));
  Shape shape = c.b.shape(x);
  if (to < from) shape.push_back(from / to);
  if (to > from && !shape.empty()) shape.pop_back();
  c.output(c.b.add(Reshape{std::move(shape)}, {x}, element));
}

void range(const OpContext& c) {
  const std::vector<double> numbers =
      c.b.numbers(stack(c.b, {c.scalar(0), c.scalar(1), c.scalar(2)}, 0));
  const double start = numbers[0];
  const double step = numbers[2];
  const DType dtype = c.output_type().dtype();
  // LiteRT counts in the type of the values.
  const auto rounded = [&](double n) { return is_float(dtype) ? static_cast<float>(n) : n; };
  const double count = std::ceil(rounded(rounded(numbers[1] - start) / step));
  require(count >= 0 && count <= kMaxElements, "steps of {} do not lead from {} to {}", step, start,
          numbers[1]);
  std::vector<double> values(static_cast<std::size_t>(count), start);
  for (std::size_t i = 1; i < values.size(); ++i) values[i] = rounded(values[i - 1] + step);
  c.output(c.b.constant({dtype, {std::ssize(values)}}, values));
}

void shape_op(const OpContext& c) {
  const Shape& shape = c.b.shape(c.input(0));
  c.output(c.b.constant({c.output_type().dtype(), {std::ssize(shape)}}, shape));
}

/// An op of the form f(x, constant integers).
template <auto kFunction>
void with_integers(const OpContext& c) {
  c.output(kFunction(c.b, c.input(0), c.integers(1)));
}

}  // namespace

Converters layout_converters() {
  return {
      {"BITCAST", bitcast},
      {"BROADCAST_ARGS", broadcast_shapes},
      {"BROADCAST_TO", with_integers<broadcast_to>},
      {"CONCATENATION", concatenation},
      {"DENSIFY", [](const OpContext& c) { c.output(c.input(0)); }},
      {"EXPAND_DIMS", with_integers<unsqueeze>},
      {"FILL", [](const OpContext& c) { c.output(broadcast_to(c.b, c.input(1), c.integers(0))); }},
      {"PACK", pack},
      {"RANGE", range},
      {"RANK", rank_op},
      {"RESHAPE", reshape_op},
      {"SHAPE", shape_op},
      {"SLICE", slice_op},
      {"SPLIT", split_evenly},
      {"SPLIT_V", split_by_sizes},
      {"SQUEEZE", squeeze_op},
      {"STRIDED_SLICE", strided_slice},
      {"TILE", with_integers<tile>},
      {"TRANSPOSE", with_integers<transpose>},
      {"UNPACK", unpack},
      {"ZEROS_LIKE", zeros_like},
  };
}

}  // namespace isobit::tflite
