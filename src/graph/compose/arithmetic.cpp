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

ValueId real_conv(Builder& b, const Conv& op, ValueId x, ValueId weights,
                  std::optional<ValueId> bias, const Element& output) {
  const Type offsets{DType::Float32, {b.shape(weights)[0]}};
  ValueIds inputs = {convert(b, x, {DType::Float32}), weights};
  inputs.push_back(bias ? reshape(b, convert(b, *bias, {DType::Float32}), {-1})
                        : filled(b, offsets, 0));
  return convert(b, b.add(op, std::move(inputs)), {output});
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
  if (is_float(b.dtype(x)))
    return real_conv(b, op, x, convert(b, weights, {DType::Float32}), bias, output);
  const ValueId offsets = bias ? reshape(b, reinterpret(b, *bias, b.dtype(*bias)), {-1})
                               : filled(b, {DType::Int32, {b.shape(weights)[0]}}, 0);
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
  const ValueId pixels = reshape(b, x, {rows, 1, 1, depth});
  const ValueId filter = reshape(b, weights, {columns, 1, 1, depth});
  const bool is_dynamic =
      is_float(b.dtype(x)) && is_8_bit(b.dtype(weights)) && b.element(filter).axis == 0;
  const ValueId result = is_dynamic ? real_conv(b, {}, pixels, filter, bias, output)
                                    : conv(b, {}, pixels, filter, bias, output);
  return reshape(b, result, std::move(shape));
}

ValueId matmul(Builder& b, ValueId x, ValueId y, const Element& output) {
  require(b.rank(x) > 0 && b.rank(y) > 0, "a scalar is no matrix");
  if (b.rank(y) == 1) return squeeze(b, matmul(b, x, unsqueeze(b, y, {1}), output), {-1});
  if (b.rank(x) == 1) return squeeze(b, matmul(b, unsqueeze(b, x, {0}), y, output), {-2});
  const bool has_kernel =
      is_float(b.dtype(x)) || (b.element(x).quantized() && is_8_bit(b.dtype(y)));
  if (b.is_constant(y) && b.rank(y) == 2 && b.type(y).elements() > 0 && has_kernel) {
    return linear(b, x, transpose(b, y, {1, 0}), {}, output);
  }
  if (!is_float(b.dtype(x))) return b.add(MatMul{}, {x, y}, output);
  const ValueId left = convert(b, x, {DType::Float32});
  return convert(b, b.add(MatMul{}, {left, convert(b, y, {DType::Float32})}), {output});
}

ValueId normalize(Builder& b, const Normalize& op, ValueId x, Index first_axis,
                  std::optional<ValueId> gain, std::optional<ValueId> bias, const Target& target) {
  const Shape& shape = b.shape(x);
  const Shape line(shape.begin() + resolve_axis(first_axis, b.rank(x)), shape.end());
  const auto real = [&](ValueId value) { return convert(b, value, {DType::Float32}); };
  // A gain or bias that differs between lines is applied afterwards.
  const auto fits = [&](std::optional<ValueId> value) {
    return !value || b.rank(*value) <= std::ssize(line);
  };
  const bool is_fused = fits(gain) && fits(bias);
  const auto along_line = [&](std::optional<ValueId> value, double otherwise) {
    const ValueId given = value && is_fused ? real(*value) : b.scalar(otherwise, DType::Float32);
    return reshape(b, broadcast_to(b, given, line), {product(line)});
  };
  Shape lines(shape.begin(), shape.end() - std::ssize(line));
  lines.push_back(product(line));
  ValueId y = b.add(op, {reshape(b, real(x), lines), along_line(gain, 1), along_line(bias, 0)});
  y = reshape(b, y, shape);
  if (gain && !is_fused) y = binary(b, Binary::Kind::Mul, y, real(*gain));
  if (bias && !is_fused) y = binary(b, Binary::Kind::Add, y, real(*bias));
  return convert(b, y, target);
}

}  // namespace isobit
