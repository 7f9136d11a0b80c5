#include "import/onnx/scaling.h"

#include "graph/compose/normalization.h"

namespace isobit::onnx {
namespace {

/// The scaling as an element of x's shape, if it can be one.
std::optional<Element> element_of(Builder& b, ValueId x, const Scaling& scaling, DType dtype) {
  const auto& [scale, zero_point, axis, block] = scaling;
  if (block != 0 || !b.is_constant(scale) || (zero_point && !b.is_constant(*zero_point))) return {};
  Element element = dtype;
  for (const double value : b.numbers(scale)) element.scales.push_back(static_cast<float>(value));
  for (const Index value : zero_point ? b.integers(*zero_point) : Indices{0}) {
    element.zero_points.push_back(static_cast<std::int32_t>(value));
  }
  require(element.quantized() && !element.zero_points.empty(), "its scale or zero point is empty");
  if (element.zero_points.size() == 1) {
    element.zero_points.assign(element.scales.size(), std::int32_t{element.zero_points[0]});
  } else if (element.per_tensor()) {
    element.scales.assign(element.zero_points.size(), element.scale());
  }
  if (element.per_axis()) element.axis = b.rank(x) == 1 ? 0 : resolve_axis(axis, b.rank(x));
  return element;
}

/// Applies `compute(x, scale, zero point)` to floats that broadcast against each other.
template <class Compute>
ValueId with_parameters(Builder& b, ValueId x, const Scaling& scaling, const Compute& compute) {
  const Shape& shape = b.shape(x);
  const Index block = scaling.block;
  require(block >= 0 && block <= kMaxElements, "a block cannot be {} long", block);
  const Index axis = block != 0 ? resolve_axis(scaling.axis, b.rank(x)) : scaling.axis;
  // Whole blocks get an axis of their own, which spares repeating the parameters.
  const bool is_split = block != 0 && shape[axis] % block == 0;
  Shape view = shape;
  if (is_split) {
    view[axis] /= block;
    view.insert(view.begin() + axis + 1, block);
  }
  const auto spread = [&](ValueId parameter) {
    parameter = cast(b, parameter, DType::Float32);
    if (b.type(parameter).elements() == 1) return reshape(b, parameter, {});
    if (block == 0) return along_axis(b, parameter, x, b.rank(x) == 1 ? 0 : axis);
    Shape blocks = shape;
    blocks[axis] = ceil_div(shape[axis], block);
    require(b.shape(parameter) == blocks, "{} does not match blocks of {} in {}", b.type(parameter),
            block, shape);
    const ValueId spaced = unsqueeze(b, parameter, {axis + 1});
    if (is_split) return spaced;
    Indices repeats(b.rank(spaced), 1);
    repeats[axis + 1] = std::min(block, shape[axis]);
    blocks[axis] *= repeats[axis + 1];
    return slice(b, reshape(b, tile(b, spaced, repeats), blocks), axis, {0, shape[axis]});
  };
  const Formula values = Formula(b, reshape(b, x, view)).as(DType::Float32);
  const Formula scale(b, spread(scaling.scale));
  std::optional<Formula> zero_point;
  if (scaling.zero_point) zero_point.emplace(b, spread(*scaling.zero_point));
  return reshape(b, compute(values, scale, zero_point), shape);
}

}  // namespace

ValueId dequantize_linear(Builder& b, ValueId x, const Scaling& scaling) {
  require(is_integer(b.dtype(x)), "{} cannot be dequantised", b.type(x));
  if (const std::optional<Element> element = element_of(b, x, scaling, b.dtype(x))) {
    return dequantize(b, reinterpret(b, x, *element));
  }
  return with_parameters(b, x, scaling,
                         [](Formula values, Formula scale, std::optional<Formula> zero) {
                           return (zero ? values - *zero : values) * scale;
                         });
}

ValueId quantize_linear(Builder& b, ValueId x, const Scaling& scaling, DType dtype,
                        const Bounds& limits) {
  require(is_integer(dtype), "nothing can be quantised to {}", dtype);
  if (const std::optional<Element> element = element_of(b, x, scaling, dtype)) {
    const ValueId stored = convert(b, cast(b, x, DType::Float32), {*element});
    return clamp(b, reinterpret(b, stored, dtype), limits);
  }
  return with_parameters(b, x, scaling,
                         [&](Formula values, Formula scale, std::optional<Formula> zero) {
                           const Formula steps = (values / scale).apply(Unary::Kind::Round);
                           return (zero ? steps + *zero : steps).clamped(limits).as(dtype);
                         });
}

}  // namespace isobit::onnx
