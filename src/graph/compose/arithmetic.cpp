#include "graph/compose/arithmetic.h"

#include "graph/compose/layout.h"
#include "graph/ops/rules.h"
#include "graph/portable_math.h"

namespace isobit {
namespace {

/// The unit of softmax's exponentials. It leaves a 16-bit output 7 bits to spare, and every entry
/// is exact as a float32.
constexpr double kExponentialOne = 1 << 23;

ValueId exponentials(Builder& b, const Element& input, float beta) {
  std::vector<double> table(Table::size_for(input.dtype));
  const double step = double{beta} * input.scale();
  for (Index distance = 0; distance < std::ssize(table); ++distance) {
    table[distance] =
        std::rint(kExponentialOne * portable::exp(-step * static_cast<double>(distance)));
    if (table[distance] == 0) break;
  }
  return b.constant({DType::Int32, {std::ssize(table)}}, table);
}

}  // namespace

ValueId convert(Builder& b, ValueId x, const Target& target) {
  if (b.element(x) == target.element) return x;
  if (b.element(x).quantized() || target.element.quantized()) {
    return b.add(Convert{target.ties}, {x}, target.element);
  }
  return b.add(Cast{}, {x}, target.element);
}

ValueId dequantize(Builder& b, ValueId x) {
  return b.element(x).quantized() ? convert(b, x, {DType::Float32}) : x;
}

ValueId cast(Builder& b, ValueId x, DType dtype) {
  return convert(b, reinterpret(b, x, b.dtype(x)), {dtype});
}

ValueId unary(Builder& b, const Unary& op, ValueId x, const Target& target) {
  return convert(b, b.add(op, {dequantize(b, x)}), target);
}

ValueId unary(Builder& b, Unary::Kind kind, ValueId x) { return b.add(Unary{kind}, {x}); }

ValueId binary(Builder& b, Binary::Kind kind, ValueId x, ValueId y, const Target& target) {
  if (kind <= Binary::Kind::Mul && is_activation(b.element(x)) && is_activation(b.element(y)) &&
      is_activation(target.element)) {
    return b.add(Binary{kind}, {x, y}, target.element);
  }
  if ((kind == Binary::Kind::Min || kind == Binary::Kind::Max) && is_activation(target.element)) {
    // Quantising keeps the order, so it may come first.
    const auto encode = [&](ValueId v) {
      return b.element(v) == target.element ? v : convert(b, dequantize(b, v), target);
    };
    return binary(b, kind, encode(x), encode(y));
  }
  return convert(b, binary(b, kind, dequantize(b, x), dequantize(b, y)), target);
}

ValueId binary(Builder& b, Binary::Kind kind, ValueId x, ValueId y) {
  return b.add(Binary{kind}, {x, y});
}

ValueId clamp(Builder& b, ValueId x, const Bounds& real, Ties ties) {
  if (real == Bounds{}) return x;
  const Element& element = b.element(x);
  if (element.quantized()) {
    const float scale = element.scale();
    return b.add(Clamp{{to_steps(real.low, scale, ties), to_steps(real.high, scale, ties)}}, {x});
  }
  if (is_float(element.dtype)) return b.add(Clamp{real}, {x});
  const ValueId raised = binary(b, Binary::Kind::Max, x, b.scalar(real.low, element));
  return binary(b, Binary::Kind::Min, raised, b.scalar(real.high, element));
}

ValueId reduce(Builder& b, Reduce::Kind kind, ValueId x, const Indices& axes,
               const Target& target) {
  const Reduce op{kind, resolve_axes(axes, b.rank(x))};
  if (kind <= Reduce::Kind::Mean && is_activation(b.element(x)) && is_activation(target.element)) {
    return b.add(op, {x}, target.element);
  }
  return convert(b, b.add(op, {kind >= Reduce::Kind::Min ? x : dequantize(b, x)}), target);
}

ValueId softmax(Builder& b, ValueId x, Index axis, float beta, const Target& target) {
  const Softmax op{resolve_axis(axis, b.rank(x))};
  if (is_activation(b.element(x)) && is_activation(target.element) && beta >= 0) {
    return b.add(op, {x, exponentials(b, b.element(x), beta)}, target.element);
  }
  ValueId real = dequantize(b, x);
  if (beta != 1) real = binary(b, Binary::Kind::Mul, real, b.scalar(beta, b.element(real)));
  return convert(b, b.add(op, {real}), target);
}

ValueId conv(Builder& b, const Conv& op, ValueId x, ValueId weights, std::optional<ValueId> bias,
             const Element& output) {
  require_rank(b.type(weights), 4, "filter");
  const Type bias_type{b.element(x).quantized() ? DType::Int32 : b.dtype(x), {b.shape(weights)[0]}};
  const ValueId offsets =
      bias ? reshape(b, reinterpret(b, *bias, b.dtype(*bias)), {-1}) : filled(b, bias_type, 0);
  return b.add(op, {x, weights, offsets}, output);
}

ValueId linear(Builder& b, ValueId x, ValueId weights, std::optional<ValueId> bias,
               const Element& output) {
  require_rank(b.type(weights), 2, "weight matrix");
  const Index columns = b.shape(weights)[0];
  const Index depth = b.shape(weights)[1];
  require(b.rank(x) > 0 && b.shape(x).back() == depth, "the input {} does not match weights {}",
          b.type(x), b.type(weights));
  Shape shape = b.shape(x);
  shape.back() = columns;
  const Index rows = product(std::span(shape).first(shape.size() - 1));
  const ValueId result = conv(b, {}, reshape(b, x, {rows, 1, 1, depth}),
                              reshape(b, weights, {columns, 1, 1, depth}), bias, output);
  return reshape(b, result, std::move(shape));
}

}  // namespace isobit
