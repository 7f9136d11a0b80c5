#include "import/onnx/window_ops.h"

#include <algorithm>

#include "graph/compose/indexing.h"
#include "graph/compose/quantized_constant.h"
#include "graph/compose/transposed_conv.h"
#include "graph/ops/rules.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

enum class AutoPad : std::uint8_t { Listed, Valid, SameUpper, SameLower };

AutoPad auto_pad(const OpContext& c) {
  return c.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::Listed},
                                        {"", AutoPad::Listed},
                                        {"VALID", AutoPad::Valid},
                                        {"SAME_UPPER", AutoPad::SameUpper},
                                        {"SAME_LOWER", AutoPad::SameLower}});
}

Indices list_of(const OpContext& c, std::string_view name, std::size_t count, Index otherwise) {
  Indices list = c.attribute<Indices>(name, {});
  if (list.empty()) list.assign(count, otherwise);
  require(list.size() == count &&
              std::ranges::all_of(list, [](Index n) { return n >= 0 && n <= kMaxElements; }),
          "its {} {} must be {} numbers, none negative or huge", name, list, count);
  return list;
}

/// As the attributes list them, whatever "auto_pad" says.
Slides listed_slides(const OpContext& c, std::size_t axes) {
  const Indices strides = list_of(c, "strides", axes, 1);
  const Indices dilations = list_of(c, "dilations", axes, 1);
  const Indices pads = list_of(c, "pads", 2 * axes, 0);
  Slides slides;
  for (std::size_t i = 0; i < axes; ++i) {
    slides.push_back({strides[i], dilations[i], pads[i], pads[axes + i]});
  }
  return slides;
}

Outputs convolution(const OpContext& c) {
  const ValueId x = channels_last(c.b, c.input(0));
  const ValueId weights = channels_last(c.b, c.input(1));
  check_groups(c, x, weights);
  const Slides slides =
      read_slides(c, spatial_sizes(c.b.type(x)), spatial_sizes(c.b.type(weights)));
  return channels_first(c.b, conv_nd(c.b, slides, x, weights, c.optional_input(2), c.b.element(x)));
}

/// A depthwise convolution along time, whose left padding is the end of the previous input.
Outputs causal_convolution(const OpContext& c) {
  Builder& b = c.b;
  require_rank(b.type(c.input(0)), 3, "input");
  require_rank(b.type(c.input(1)), 3, "filter");
  const Shape& shape = b.shape(c.input(0));
  const Slide slide{.dilation = c.attribute<Index>("dilation", 1)};
  check_shape(Shape{slide.dilation});
  const Index history = slide.span(b.shape(c.input(1))[2]) - 1;
  const ValueId silence = filled(b, {DType::Float32, {shape[0], shape[1], history}}, 0);
  const ValueId whole = concat(b, {c.optional_input(3).value_or(silence), c.input(0)}, 2);
  const ValueId state = slice(b, whole, 2, {shape[2], history});
  if (shape[2] == 0) return ValueIds{c.input(0), state};
  const ValueId x = channels_last(b, whole);
  ValueId y = conv_nd(b, {slide}, x, channels_last(b, c.input(1)), c.optional_input(2), {});
  if (c.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    y = unary(b, Unary::Kind::Swish, y);
  }
  return ValueIds{channels_first(b, y), state};
}

/// Adds [batch, channels * taps, windows] into the cells that those windows cover.
Outputs columns_to_image(const OpContext& c) {
  Builder& b = c.b;
  require_rank(b.type(c.input(0)), 3, "input");
  const Shape& given = b.shape(c.input(0));
  Shape shape = c.integers(1);
  const Shape taps = c.integers(2);
  check_shape(shape);
  check_shape(taps);
  const Index cells = product(shape);
  shape.insert(shape.begin(), {1, 1});
  // Padding is one more cell, which is then dropped.
  const ValueId numbered = channels_last(b, reshape(b, positions(b, {cells}, 0), shape));
  const ValueId covered =
      unfold(b, numbered, taps, listed_slides(c, taps.size()), b.scalar(-1, DType::Int64));
  const Index count = product(taps) * given[2];
  const ValueId places = transpose(b, reshape(b, covered, {given[2], product(taps)}), {1, 0});
  const ValueId rows = transpose(b, reshape(b, c.input(0), {-1, count}), {1, 0});
  const ValueId zeros = filled(b, {b.element(rows), {cells + 1, b.shape(rows)[1]}}, 0);
  const ValueId sums =
      b.add(Scatter{Scatter::Kind::Add}, {zeros, reshape(b, places, {count}), rows});
  shape[0] = given[0];
  shape[1] = -1;
  return reshape(b, transpose(b, slice(b, sums, 0, {0, cells}), {1, 0}), shape);
}

/// From [in channels, out channels per group, taps...] to the layout of `transposed_conv`.
ValueId transposed_filter(Builder& b, ValueId weights, Index groups) {
  const Shape& shape = b.shape(weights);
  require(groups > 0 && shape[0] % groups == 0, "the filter {} has no {} groups", shape, groups);
  const Index depth = shape[0] / groups;
  const Index taps = product(std::span(shape).subspan(2));
  const ValueId split = reshape(b, weights, {groups, depth, shape[1], taps});
  Shape result(shape.begin() + 1, shape.end());
  result[0] *= groups;
  result.push_back(depth);
  const ValueId filter = reshape(b, transpose(b, split, {0, 2, 3, 1}), result);
  // Spreading the taps out would hide that they are quantised, so it is done before dequantising.
  const std::optional<ValueId> stored = quantized_constant(b, filter);
  return stored && b.element(*stored).axis == 0 ? *stored : filter;
}

Outputs transposed_convolution(const OpContext& c) {
  const ValueId x = channels_last(c.b, c.input(0));
  const Indices sizes = spatial_sizes(c.b.type(x));
  require(c.b.rank(c.input(1)) == c.b.rank(x), "the filter {} does not match the input {}",
          c.b.type(c.input(1)), c.b.type(c.input(0)));
  const ValueId weights = transposed_filter(c.b, c.input(1), c.attribute<Index>("group", 1));
  check_groups(c, x, weights);
  const Indices taps = spatial_sizes(c.b.type(weights));
  const Slides slides = listed_slides(c, sizes.size());
  const Indices extra = list_of(c, "output_padding", sizes.size(), 0);
  const Indices given = c.attribute<Indices>("output_shape", {});
  check_shape(given);
  require(given.empty() || given.size() >= sizes.size(), "its output_shape {} is too short", given);

  TransposedConv op;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Slide& slide = slides[i];
    const Index full = (sizes[i] - 1) * slide.stride + slide.span(taps[i]) + extra[i];
    Spread spread{slide.stride, slide.dilation, slide.before, full - slide.before - slide.after};
    if (!given.empty() || auto_pad(c) >= AutoPad::SameUpper) {
      spread.size =
          given.empty() ? sizes[i] * slide.stride : given[given.size() - sizes.size() + i];
      const Index total = std::max<Index>(full - spread.size, 0);
      spread.cropped = auto_pad(c) == AutoPad::SameUpper ? total / 2 : total - total / 2;
    }
    op.axes.push_back(spread);
  }
  return channels_first(c.b, transposed_conv(c.b, op, x, weights, c.optional_input(2), {}));
}

/// A pool's window over a channels-last image.
struct Window {
  Window(const OpContext& c, const Type& image)
      : sizes(spatial_sizes(image)),
        taps(list_of(c, "kernel_shape", sizes.size(), 0)),
        slides(read_slides(c, sizes, taps)),
        rounds_up(c.flag("ceil_mode")) {}

  /// `slides`, with room for a last window that hangs over the end but starts before it.
  Slides overhanging() const {
    Slides result = slides;
    for (std::size_t i = 0; i < taps.size() && rounds_up; ++i) {
      Slide& slide = result[i];
      require(slide.stride > 0, "a stride is zero");
      const Index room = slide.before + sizes[i] + slide.after - slide.span(taps[i]);
      const Index start = round_up(std::max<Index>(room, 0), slide.stride);
      if (start < slide.before + sizes[i]) slide.after += start - room;
    }
    return result;
  }

  Indices sizes;
  Indices taps;
  Slides slides;
  bool rounds_up;
};

Outputs average_pool(const OpContext& c) {
  ValueId x = channels_last(c.b, c.input(0));
  const Window window(c, c.b.type(x));
  Slides slides = window.overhanging();
  auto kind = c.flag("count_include_pad") ? Pool::Kind::AverageWithPadding : Pool::Kind::Average;
  if (kind == Pool::Kind::AverageWithPadding && slides != window.slides) {
    // As in PyTorch and ONNX Runtime, the listed padding counts, but the overhang does not. The
    // standard's test of a dilated window counts it too, so that case has no one right answer.
    for (std::size_t i = 0; i < slides.size(); ++i) {
      require_supported(slides[i].dilation == 1,
                        "dilations with both ceil_mode and count_include_pad are not supported");
      slides[i].before = 0;
      slides[i].after -= window.slides[i].after;
    }
    Slides listed = window.slides;
    x = apply_padding(c.b, x, listed, c.b.scalar(0, c.b.element(x)));
    kind = Pool::Kind::Average;
  }
  return channels_first(c.b, pool_nd(c.b, kind, window.taps, slides, x, c.b.element(x)));
}

/// The flat position in the file's input of the first greatest cell of each window.
ValueId greatest_positions(const OpContext& c, const Window& window) {
  Builder& b = c.b;
  const Shape& shape = b.shape(c.input(0));
  Indices strides = strides_of(shape);
  if (c.flag("storage_order")) {
    for (std::size_t axis = 2; axis < shape.size(); ++axis) {
      strides[axis] = product(std::span(shape).subspan(2, axis - 2));
    }
  }
  const ValueId flat = b.add(StridedCopy{shape, strides}, {positions(b, {product(shape)}, 0)});
  const auto cells = [&](ValueId x, double fill) {
    const ValueId all = unfold(b, channels_last(b, x), window.taps, window.overhanging(),
                               b.scalar(fill, b.element(x)));
    Shape listed(b.shape(all).begin(), b.shape(all).begin() + std::ssize(shape) - 1);
    listed.insert(listed.end(), {product(window.taps), shape[1]});
    return reshape(b, all, listed);
  };
  const ValueId values =
      cells(cast(b, c.input(0), DType::Float32), -std::numeric_limits<double>::infinity());
  const ValueId best = b.add(ArgReduce{b.rank(values) - 2}, {values}, DType::Int64);
  return channels_first(b, squeeze(b, gather_elements(b, cells(flat, -1), best, -2), {-2}));
}

Outputs max_pool(const OpContext& c) {
  const ValueId x = channels_last(c.b, c.input(0));
  const Window window(c, c.b.type(x));
  const ValueId y = channels_first(
      c.b, pool_nd(c.b, Pool::Kind::Max, window.taps, window.overhanging(), x, c.b.element(x)));
  if (!c.wants_output(1)) return y;
  return ValueIds{y, greatest_positions(c, window)};
}

Outputs max_unpool(const OpContext& c) {
  Builder& b = c.b;
  Shape shape = b.shape(c.input(0));
  require(shape.size() > 2, "{} is no image", shape);
  const Indices taps = list_of(c, "kernel_shape", shape.size() - 2, 0);
  const Slides slides = listed_slides(c, taps.size());
  for (std::size_t i = 0; i < taps.size(); ++i) {
    shape[i + 2] =
        (shape[i + 2] - 1) * slides[i].stride + taps[i] - slides[i].before - slides[i].after;
  }
  if (c.optional_input(2)) shape = c.integers(2);
  check_shape(shape);
  const ValueId zeros = filled(b, {b.element(c.input(0)), {product(shape)}}, 0);
  const ValueId places = reshape(b, c.input(1), {-1});
  return reshape(b, b.add(Scatter{}, {zeros, places, reshape(b, c.input(0), {-1})}), shape);
}

/// (sum of |x|^p)^(1/p), with the sums that `add_up` takes.
template <class AddUp>
ValueId lp_norm(const OpContext& c, const AddUp& add_up) {
  const auto p = static_cast<double>(c.attribute<Index>("p", 2));
  const Formula powers = c.formula(0).apply(Unary::Kind::Abs).apply(Binary::Kind::Pow, p);
  return Formula(c.b, add_up(powers)).apply(Binary::Kind::Pow, 1 / p);
}

Outputs lp_pool(const OpContext& c) {
  return lp_norm(c, [&](ValueId powers) {
    const ValueId x = channels_last(c.b, powers);
    const Window window(c, c.b.type(x));
    check_shape(window.taps);
    const ValueId means =
        pool_nd(c.b, Pool::Kind::AverageWithPadding, window.taps, window.overhanging(), x, {});
    return Formula(c.b, channels_first(c.b, means)) * static_cast<double>(product(window.taps));
  });
}

ValueId pool_globally(Builder& b, Reduce::Kind kind, ValueId x) {
  return reduce(b, kind, x, axis_range(2, b.rank(x)), {b.element(x)});
}

Outputs global_lp_pool(const OpContext& c) {
  return lp_norm(c, [&](ValueId powers) { return pool_globally(c.b, Reduce::Kind::Sum, powers); });
}

}  // namespace

Indices spatial_sizes(const Type& type) {
  require(type.rank() > 2, "{} has no spatial axis", type);
  return {type.shape.begin() + 1, type.shape.end() - 1};
}

Slides read_slides(const OpContext& c, const Indices& sizes, const Indices& taps) {
  require(sizes.size() == taps.size(), "a window of {} cannot slide over {}", taps, sizes);
  Slides slides = listed_slides(c, sizes.size());
  const AutoPad mode = auto_pad(c);
  for (std::size_t i = 0; i < sizes.size() && mode != AutoPad::Listed; ++i) {
    Slide& slide = slides[i];
    slide = mode == AutoPad::Valid ? Slide{slide.stride, slide.dilation}
                                   : slide.padded_to_same(sizes[i], taps[i]);
    if (mode == AutoPad::SameLower) std::swap(slide.before, slide.after);
  }
  return slides;
}

void check_groups(const OpContext& c, ValueId x, ValueId weights) {
  const auto groups = c.attribute<Index>("group", 1);
  const Index channels = c.b.shape(x).back();
  const Index depth = c.b.shape(weights).back();
  require(groups > 0 && groups <= channels && groups * depth == channels,
          "the input has {} channels, but the filter takes {} groups of {}", channels, groups,
          depth);
}

Converters window_converters() {
  using C = const OpContext&;
  return {
      {"AveragePool", average_pool},
      {"CausalConvWithState", causal_convolution},
      {"Col2Im", columns_to_image},
      {"Conv", convolution},
      {"ConvTranspose", transposed_convolution},
      {"GlobalAveragePool", [](C c) { return pool_globally(c.b, Reduce::Kind::Mean, c.input(0)); }},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", [](C c) { return pool_globally(c.b, Reduce::Kind::Max, c.input(0)); }},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace isobit::onnx
