#include <utility>

#include "graph/ops/elementwise.h"
#include "graph/ops/rules.h"
#include "graph/portable_math.h"

namespace isobit {
namespace {

using Kind = Binary::Kind;

template <class Number>
bool compare(Kind kind, Number a, Number b) {
  if (kind == Kind::Equal) return a == b;
  if (kind == Kind::NotEqual) return a != b;
  return kind == Kind::Less ? a < b : a <= b;
}

/// A sum, product or quotient in double, rounded once more to float32, is correctly rounded.
double apply(Kind kind, double a, double b) {
  switch (kind) {
    case Kind::Add:
      return a + b;
    case Kind::Sub:
      return a - b;
    case Kind::Mul:
      return a * b;
    case Kind::Div:
      return a / b;
    case Kind::Min:
      return std::isnan(b) ? b : std::min(a, b);
    case Kind::Max:
      return std::isnan(b) ? b : std::max(a, b);
    case Kind::FloorDiv:
      return std::floor(static_cast<float>(a / b));
    case Kind::FloorMod: {
      const double rest = std::fmod(a, b);
      if (rest == 0) return std::copysign(0.0, b);
      return (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Kind::TruncMod:
      return std::fmod(a, b);
    case Kind::Prelu:
      return a > 0 ? a : a * b;
    case Kind::Pow:
      return portable::pow(a, b);
    default:
      return portable::atan2(a, b);
  }
}

template <std::integral Integer>
std::uint64_t divide(Kind kind, Integer a, Integer b) {
  const bool wants_rest = kind == Kind::FloorMod || kind == Kind::TruncMod;
  if (b == 0) return 0;
  // The lowest value divided by -1 would trap.
  if (std::cmp_equal(b, -1)) return wants_rest ? 0 : -static_cast<std::uint64_t>(a);
  const bool floors = kind == Kind::FloorDiv || kind == Kind::FloorMod;
  const bool adjust = floors && a % b != 0 && std::cmp_less(a, 0) != std::cmp_less(b, 0);
  return wants_rest ? a % b + (adjust ? b : 0) : a / b - (adjust ? 1 : 0);
}

template <std::integral Integer>
std::uint64_t power(Integer base, Integer exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && !std::cmp_equal(base, -1)) return 0;
  std::uint64_t result = 1;
  std::uint64_t square = base;
  for (std::uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return result;
}

template <std::integral Integer>
std::uint64_t apply(Kind kind, Integer a, Integer b) {
  const std::uint64_t x = a;
  const std::uint64_t y = b;
  switch (kind) {
    case Kind::Add:
      return x + y;
    case Kind::Sub:
      return x - y;
    case Kind::Mul:
      return x * y;
    case Kind::Min:
      return std::min(a, b);
    case Kind::Max:
      return std::max(a, b);
    case Kind::Prelu:
      return a > 0 ? x : x * y;
    case Kind::Pow:
      return power(a, b);
    case Kind::And:
      return x & y;
    case Kind::Or:
      return x | y;
    case Kind::Xor:
      return x ^ y;
    case Kind::ShiftLeft:
      return y < 64 ? x << y : 0;
    case Kind::ShiftRight:
      return y < 64 ? a >> y : a >> 63 >> 1;
    default:
      return divide(kind, a, b);
  }
}

/// Calls `body(output index, index into a, index into b)`.
template <class Body>
void for_each_pair(Tensors inputs, const Tensor& output, const Body& body) {
  const Index rank = output.type().rank();
  Odometer<2> at(output.shape(), {broadcast_strides(inputs[0].shape(), rank),
                                  broadcast_strides(inputs[1].shape(), rank)});
  for (Index i = 0, size = output.size(); i < size; ++i, at.advance()) body(i, at[0], at[1]);
}

template <class Number>
void evaluate_plain(const Binary& op, Tensors inputs, const Tensor& output) {
  for_each_pair(inputs, output, [&](Index i, Index left, Index right) {
    const auto a = inputs[0].get<Number>(left);
    const auto b = inputs[1].get<Number>(right);
    if (op.compares()) {
      output.set(i, static_cast<int>(compare(op.kind, a, b)));
    } else if constexpr (std::is_floating_point_v<Number>) {
      output.set(i, op.bounds.apply(apply(op.kind, a, b)));
    } else {
      output.set(i, apply(op.kind, a, b));
    }
  });
}

void evaluate_quantized(const Binary& op, Tensors inputs, const Tensor& output) {
  const ConstTensor& a = inputs[0];
  const ConstTensor& b = inputs[1];
  const Element& result = output.element();
  if (op.kind == Kind::Min || op.kind == Kind::Max) {
    for_each_pair(inputs, output, [&](Index i, Index left, Index right) {
      const auto [least, most] = std::minmax({a.centred(left), b.centred(right)});
      const auto steps = static_cast<double>(op.kind == Kind::Min ? least : most);
      output.set(i, saturate(op.bounds.apply(steps), result));
    });
    return;
  }
  if (op.kind == Kind::Mul) {
    const float m = product_multiplier(a.element().scale(), b.element().scale(), result.scale());
    for_each_pair(inputs, output, [&](Index i, Index left, Index right) {
      output.set(i, requantize(a.centred(left) * b.centred(right), m, result, op.bounds));
    });
    return;
  }
  const LinearMix mix = op.mix(a.element(), b.element(), result);
  for_each_pair(inputs, output, [&](Index i, Index left, Index right) {
    const auto steps = static_cast<double>(mix(a.centred(left), b.centred(right)));
    output.set(i, saturate(op.bounds.apply(steps), result));
  });
}

}  // namespace

LinearMix Binary::mix(const Element& a, const Element& b, const Element& output) const {
  return {a.scale() / output.scale(),
          (kind == Kind::Sub ? -b.scale() : b.scale()) / output.scale()};
}

Type Binary::infer(Types inputs, const Element& output) const {
  require_operands(inputs, 2);
  const Element& a = inputs[0]->element;
  const Element& b = inputs[1]->element;
  Shape shape = broadcast(inputs[0]->shape, inputs[1]->shape);
  if (a.quantized()) {
    require_supported(kind <= Kind::Mul || (kind <= Kind::Max && a == b && a == output),
                      "the function is not defined on {} and {}", a, b);
    require_compatible(a, output);
    require_compatible(b, output);
    return {output, std::move(shape)};
  }
  require_same(a, b);
  const bool bitwise = kind >= Kind::And && kind <= Kind::ShiftRight;
  require_supported(is_float(a.dtype) ? !bitwise : kind != Kind::Atan2 && bounds == Bounds{},
                    "the function is not defined on {}", a);
  return {compares() ? DType::Bool : a.dtype, std::move(shape)};
}

void Binary::evaluate(Tensors inputs, const Tensor& output) const {
  const Element& operand = inputs[0].element();
  if (operand.quantized()) {
    evaluate_quantized(*this, inputs, output);
    return;
  }
  with_widest(operand.dtype, [&]<class Number>(std::type_identity<Number>) {
    evaluate_plain<Number>(*this, inputs, output);
  });
}

}  // namespace isobit
