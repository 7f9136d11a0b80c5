#include <algorithm>

#include "graph/compose/indexing.h"
#include "graph/compose/rearrange.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

Outputs constant(const OpContext& c) {
  if (const auto* tensor = c.find<FileTensor>("value")) return c.constant(*tensor);
  if (const auto* list = c.find<Indices>("value_ints")) return integer_list(c.b, *list);
  if (const auto* one = c.find<Index>("value_int")) {
    return c.b.constant({DType::Int64, {}}, Indices{*one});
  }
  if (const auto* list = c.find<std::vector<float>>("value_floats")) {
    return c.b.constant({DType::Float32, {std::ssize(*list)}}, *list);
  }
  if (const auto* one = c.find<float>("value_float")) return c.b.scalar(*one, DType::Float32);
  fail(ErrorCode::Unsupported, "string and sparse constants are not supported");
}

Outputs constant_of_shape(const OpContext& c) {
  const auto* tensor = c.find<FileTensor>("value");
  const ValueId fill = tensor != nullptr ? c.constant(*tensor) : c.b.scalar(0, DType::Float32);
  return broadcast_to(c.b, reshape(c.b, fill, {}), c.integers(0));
}

Outputs range(const OpContext& c) {
  const double step = c.number(2);
  const double count = std::ceil((c.number(1) - c.number(0)) / step);
  require(step != 0 && count <= kMaxElements, "the range is endless or too long");
  const Shape shape = {static_cast<Index>(std::max(count, 0.0))};
  const Formula numbers(c.b, positions(c.b, shape, 0));
  const auto scalar = [&](Index i) { return Formula(c.b, reshape(c.b, c.input(i), {})); };
  return numbers.as(c.b.dtype(c.input(0))) * scalar(2) + scalar(0);
}

Outputs shape(const OpContext& c) {
  const Shape& whole = c.b.shape(c.input(0));
  const Index rank = std::ssize(whole);
  const Range part =
      Range::of_slice(c.attribute<Index>("start", 0), c.attribute<Index>("end", rank), 1, rank);
  return integer_list(c.b, {whole.begin() + part.start, whole.begin() + part.start + part.count});
}

Outputs size(const OpContext& c) {
  return c.b.constant({DType::Int64, {}}, Indices{c.b.type(c.input(0)).elements()});
}

Outputs reshape_op(const OpContext& c) {
  const Shape& old = c.b.shape(c.input(0));
  Shape shape = c.integers(1);
  for (std::size_t axis = 0; axis < shape.size() && !c.flag("allowzero"); ++axis) {
    if (shape[axis] != 0) continue;
    require(axis < old.size(), "the shape {} copies an axis that {} lacks", shape, old);
    shape[axis] = old[axis];
  }
  return reshape(c.b, c.input(0), std::move(shape));
}

Outputs flatten(const OpContext& c) {
  const std::span<const Index> old = c.b.shape(c.input(0));
  const Index axis = c.attribute<Index>("axis", 1) == std::ssize(old) ? std::ssize(old) : c.axis(1);
  return reshape(c.b, c.input(0), {product(old.first(axis)), product(old.subspan(axis))});
}

Outputs squeeze_op(const OpContext& c) {
  const Indices axes = c.list(1, "axes").value_or(Indices());
  if (!axes.empty()) return squeeze(c.b, c.input(0), axes);
  Shape shape = c.b.shape(c.input(0));
  std::erase(shape, 1);
  return reshape(c.b, c.input(0), std::move(shape));
}

Indices required_list(const OpContext& c, Index i, std::string_view name) {
  std::optional<Indices> list = c.list(i, name);
  if (!list) fail(ErrorCode::InvalidModel, "its {} are missing", name);
  return *std::move(list);
}

Outputs transpose_op(const OpContext& c) {
  Indices reversed = axis_range(0, c.b.rank(c.input(0)));
  std::ranges::reverse(reversed);
  return transpose(c.b, c.input(0), c.attribute<Indices>("perm", reversed));
}

Outputs concat_op(const OpContext& c) {
  ValueIds parts = c.inputs();
  const auto is_empty = [&](ValueId part) { return c.b.type(part).elements() == 0; };
  // Exporters start a growing tensor from an empty one of any shape.
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  return concat(c.b, parts, c.attribute<Index>("axis"));
}

Outputs split_op(const OpContext& c) {
  const Index axis = c.axis(0);
  Indices sizes = c.list(1, "split").value_or(Indices());
  if (sizes.empty()) {
    const Index whole = c.b.shape(c.input(0))[axis];
    for (Index i = 0, left = whole; i < c.output_count(); ++i, left -= sizes.back()) {
      sizes.push_back(std::min(left, ceil_div(whole, c.output_count())));
    }
  }
  return split(c.b, c.input(0), axis, sizes);
}

std::vector<Range> whole_ranges(const Shape& shape) {
  std::vector<Range> ranges;
  for (const Index size : shape) ranges.push_back({0, size});
  return ranges;
}

Outputs slice_op(const OpContext& c) {
  const Shape& shape = c.b.shape(c.input(0));
  const Indices starts = required_list(c, 1, "starts");
  const Indices ends = required_list(c, 2, "ends");
  const Indices axes = c.list(3, "axes").value_or(axis_range(0, std::ssize(starts)));
  const Indices steps = c.list(4, "steps").value_or(Indices(starts.size(), 1));
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "starts {}, ends {}, axes {} and steps {} differ in length", starts, ends, axes, steps);
  std::vector<Range> ranges = whole_ranges(shape);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index axis = resolve_axis(axes[i], std::ssize(shape));
    // Unlike Python, ONNX starts at the first element if a backward slice starts before it.
    const Index start = std::max(starts[i], -shape[axis]);
    ranges[axis] = Range::of_slice(start, ends[i], steps[i], shape[axis]);
  }
  return slice(c.b, c.input(0), ranges);
}

/// Cuts off what negative amounts ask for, and sets those to zero.
ValueId crop(Builder& b, ValueId x, Pad& amounts) {
  std::vector<Range> ranges = whole_ranges(b.shape(x));
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
    const auto take = [](Index& amount) {
      const Index cut = -std::clamp<Index>(amount, -kMaxElements, 0);
      amount = std::max<Index>(amount, 0);
      return cut;
    };
    ranges[axis].start = take(amounts.before[axis]);
    ranges[axis].count -= ranges[axis].start + take(amounts.after[axis]);
  }
  return slice(b, x, ranges);
}

/// Pads before it crops, since a crop may reach into the padding at the other end.
ValueId pad_constant(Builder& b, ValueId x, Pad amounts, ValueId fill) {
  const Indices none(b.rank(x));
  Pad added = amounts;
  for (Indices* side : {&added.before, &added.after}) {
    for (Index& amount : *side) amount = std::max<Index>(amount, 0);
  }
  if (added.before != none || added.after != none) x = b.add(added, {x, fill});
  return crop(b, x, amounts);
}

Outputs pad(const OpContext& c) {
  const Index rank = c.b.rank(c.input(0));
  const Indices pads = required_list(c, 1, "pads");
  const Indices axes = c.list(3, "axes").value_or(axis_range(0, rank));
  require(pads.size() == 2 * axes.size(), "pads {} do not match axes {}", pads, axes);
  Pad amounts{Indices(rank), Indices(rank)};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    amounts.before[resolve_axis(axes[i], rank)] = pads[i];
    amounts.after[resolve_axis(axes[i], rank)] = pads[axes.size() + i];
  }
  const ValueId x = c.input(0);
  const auto border = c.choice<std::optional<Border>>("mode", {{"constant", std::nullopt},
                                                               {"edge", Border::Edge},
                                                               {"reflect", Border::Reflect},
                                                               {"wrap", Border::Wrap}});
  if (border) {
    const ValueId kept = crop(c.b, x, amounts);
    return pad_border(c.b, kept, amounts, *border);
  }
  const bool has_fill = c.optional_input(2) && c.b.type(c.input(2)).elements() > 0;
  return pad_constant(
      c.b, x, amounts,
      has_fill ? c.input(2) : c.b.scalar(c.attribute<float>("value", 0), c.b.element(x)));
}

Outputs center_crop_pad(const OpContext& c) {
  const Shape& shape = c.b.shape(c.input(0));
  const Indices axes = c.attribute<Indices>("axes", axis_range(0, std::ssize(shape)));
  const Shape wanted = c.integers(1);
  check_shape(wanted);
  require(wanted.size() == axes.size(), "the shape {} does not match axes {}", wanted, axes);
  Pad amounts{Indices(shape.size()), Indices(shape.size())};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index axis = resolve_axis(axes[i], std::ssize(shape));
    amounts.before[axis] = (wanted[i] - shape[axis]) / 2;
    amounts.after[axis] = wanted[i] - shape[axis] - amounts.before[axis];
  }
  return pad_constant(c.b, c.input(0), amounts, c.b.scalar(0, c.b.element(c.input(0))));
}

Outputs expand(const OpContext& c) {
  return broadcast_to(c.b, c.input(0), broadcast(c.b.shape(c.input(0)), c.integers(1)));
}

Converter depth_op(decltype(&depth_to_space) rearrange) {
  return [rearrange](const OpContext& c) {
    const auto order = c.choice<DepthOrder>(
        "mode", {{"DCR", DepthOrder::BlockFirst}, {"CRD", DepthOrder::ChannelFirst}});
    const Indices block(2, c.attribute<Index>("blocksize"));
    return channels_first(c.b, rearrange(c.b, channels_last(c.b, c.input(0)), block, order));
  };
}

}  // namespace

Converters layout_converters() {
  using C = const OpContext&;
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", concat_op},
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"DepthToSpace", depth_op(depth_to_space)},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Gather", [](C c) { return gather(c.b, c.input(0), c.input(1), c.axis(0)); }},
      {"Pad", pad},
      {"Range", range},
      {"Reshape", reshape_op},
      {"Shape", shape},
      {"Size", size},
      {"Slice", slice_op},
      {"SpaceToDepth", depth_op(space_to_depth)},
      {"Split", split_op},
      {"Squeeze", squeeze_op},
      {"Tile", [](C c) { return tile(c.b, c.input(0), c.integers(1)); }},
      {"Transpose", transpose_op},
      {"Unsqueeze", [](C c) { return unsqueeze(c.b, c.input(0), required_list(c, 1, "axes")); }},
  };
}

}  // namespace isobit::onnx
