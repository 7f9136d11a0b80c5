#include <numbers>

#include "graph/ops/elementwise.h"
#include "graph/ops/rules.h"
#include "graph/portable_math.h"

namespace isobit {
namespace {

using Kind = Unary::Kind;

double sigmoid(double x) { return 1 / (1 + portable::exp(-x)); }
double unit_clamp(double x) { return Bounds{0, 1}.apply(x); }

double apply(const Unary& op, double x) {
  namespace math = portable;
  const double size = std::abs(x);
  switch (op.kind) {
    case Kind::Abs:
      return size;
    case Kind::Neg:
      return -x;
    case Kind::Sign:
      return size > 0 ? std::copysign(1.0, x) : x;
    case Kind::Floor:
      return std::floor(x);
    case Kind::Ceil:
      return std::ceil(x);
    case Kind::Round:
      return std::rint(x);
    case Kind::Not:
      return x == 0 ? 1 : 0;
    case Kind::Sqrt:
      return std::sqrt(x);
    case Kind::Reciprocal:
      return 1 / x;
    case Kind::Rsqrt:
      return 1 / std::sqrt(x);
    case Kind::Exp:
      return math::exp(x);
    case Kind::Log:
      return math::log(x);
    case Kind::Sin:
      return math::sin(x);
    case Kind::Cos:
      return math::cos(x);
    case Kind::Tan:
      return math::sin(x) / math::cos(x);
    case Kind::Asin:
      return math::atan2(x, std::sqrt(1 - x * x));
    case Kind::Acos:
      return math::atan2(std::sqrt(1 - x * x), x);
    case Kind::Atan:
      return math::atan2(x, 1);
    case Kind::Sinh:
      return (math::expm1(x) - math::expm1(-x)) / 2;
    case Kind::Cosh:
      return (math::exp(x) + math::exp(-x)) / 2;
    case Kind::Tanh:
      return math::tanh(x);
    case Kind::Asinh:
      if (std::isinf(x)) return x;
      return std::copysign(math::log1p(size + x * x / (1 + std::sqrt(1 + x * x))), x);
    case Kind::Acosh:
      return math::log(x + std::sqrt(x - 1) * std::sqrt(x + 1));
    case Kind::Atanh:
      return (math::log1p(x) - math::log1p(-x)) / 2;
    case Kind::Erf:
      return math::erf(x);
    case Kind::Sigmoid:
      return sigmoid(x);
    case Kind::Swish:
      return x * sigmoid(x);
    case Kind::Softplus:
      return std::max(x, 0.0) + math::log1p(math::exp(-size));
    case Kind::Gelu:
      return x / 2 * (1 + math::erf(x / std::numbers::sqrt2));
    case Kind::GeluTanh:
      return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case Kind::Elu:
      return x > 0 ? x : op.alpha * math::expm1(x);
    case Kind::LeakyRelu:
      return x > 0 ? x : op.alpha * x;
    case Kind::HardSigmoid:
      return unit_clamp(op.alpha * x + op.beta);
    case Kind::HardSwish:
      break;
  }
  return x * unit_clamp(x / 6 + 0.5);
}

/// In two's complement, so that negating the lowest value wraps.
std::uint64_t apply(Kind kind, std::uint64_t bits, DType dtype) {
  const bool negative = lowest(dtype) < 0 && static_cast<std::int64_t>(bits) < 0;
  switch (kind) {
    case Kind::Abs:
      return negative ? -bits : bits;
    case Kind::Neg:
      return -bits;
    case Kind::Sign:
      return negative ? ~std::uint64_t{0} : std::min<std::uint64_t>(bits, 1);
    case Kind::Not:
      return dtype == DType::Bool ? bits ^ 1 : ~bits;
    default:
      return bits;
  }
}

}  // namespace

Type Unary::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 1);
  const Element& element = inputs[0]->element;
  require_supported(is_float(element.dtype) || (!element.quantized() && kind <= Kind::Not),
                    "the function is not defined on {}", element);
  return *inputs[0];
}

void Unary::evaluate(Tensors inputs, const Tensor& output) const {
  const DType dtype = output.type().dtype();
  for (Index i = 0, size = output.size(); i < size; ++i) {
    if (is_float(dtype)) {
      output.set(i, apply(*this, inputs[0].get<double>(i)));
    } else {
      output.set(i, apply(kind, inputs[0].get<std::uint64_t>(i), dtype));
    }
  }
}

}  // namespace isobit
