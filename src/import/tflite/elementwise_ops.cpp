#include "graph/compose/normalization.h"
#include "graph/compose/rearrange.h"
#include "import/tflite/complex.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

using U = Unary::Kind;
using B = Binary::Kind;

void apply(const OpContext& c, const Unary& op) {
  c.output(unary(c.b, op, c.input(0), c.target()));
}

Converter unary_op(U kind) {
  return [kind](const OpContext& c) { apply(c, {kind}); };
}

ValueId apply(const OpContext& c, B kind, Index left = 0, Index right = 1) {
  return binary(c.b, kind, c.input(left), c.input(right), c.target());
}

Converter binary_op(B kind) {
  return [kind](const OpContext& c) { c.output(apply(c, kind)); };
}

Converter swapped_op(B kind) {
  return [kind](const OpContext& c) { c.output(apply(c, kind, 1, 0)); };
}

template <class Options>
Converter activated_op(B kind) {
  return [kind](const OpContext& c) {
    c.output(apply(c, kind), c.options<Options>().fused_activation_function());
  };
}

Converter clamp_op(Bounds bounds) {
  return [bounds](const OpContext& c) {
    c.output(clamp(c.b, convert(c.b, c.input(0), c.target()), bounds, kTies));
  };
}

void convert_op(const OpContext& c) { c.output(convert(c.b, c.input(0), c.target())); }

void leaky_relu(const OpContext& c) {
  apply(c, {U::LeakyRelu, c.options<wire::LeakyReluOptions>().alpha()});
}

void gelu(const OpContext& c) {
  apply(c, {c.options<wire::GeluOptions>().approximate() ? U::GeluTanh : U::Gelu});
}

void squared_difference(const OpContext& c) {
  const ValueId difference =
      binary(c.b, B::Sub, dequantize(c.b, c.input(0)), dequantize(c.b, c.input(1)));
  c.output(binary(c.b, B::Mul, difference, difference, c.target()));
}

void multiply(const OpContext& c) {
  if (c.is_complex(0)) return c.output(complex_product(c.b, c.input(0), c.input(1)));
  c.output(apply(c, B::Mul), c.options<wire::MulOptions>().fused_activation_function());
}

void add_all(const OpContext& c) {
  ValueId sum = dequantize(c.b, c.input(0));
  for (Index i = 1; i < c.input_count(); ++i) {
    sum = binary(c.b, B::Add, sum, dequantize(c.b, c.input(i)));
  }
  c.output(convert(c.b, sum, c.target()));
}

void cast_op(const OpContext& c) {
  if (c.is_complex(0) && c.gives_complex()) return c.output(c.input(0));
  const ValueId x = c.is_complex(0) ? complex_part(c.b, c.input(0), 0) : c.input(0);
  if (!c.gives_complex()) return c.output(cast(c.b, x, c.output_type().dtype()));
  const ValueId real = unsqueeze(c.b, cast(c.b, x, DType::Float32), {-1});
  c.output(from_pairs(c.b, fit_axis(c.b, real, -1, 2)));
}

/// In the first version, a condition of rank 1 chooses along the first axis.
Converter select_op(bool is_first_version) {
  return [is_first_version](const OpContext& c) {
    ValueId condition = c.input(0);
    const auto choice = [&](Index i) { return reinterpret(c.b, c.input(i), c.target().element); };
    if (is_first_version && c.b.rank(condition) == 1 && c.b.rank(c.input(1)) > 1) {
      condition = along_axis(c.b, condition, c.input(1), 0);
    }
    c.output(c.b.add(Select{}, {condition, choice(1), choice(2)}));
  };
}

/// Rounds to evenly spaced levels between two limits, moved so that zero is one of the levels.
void fake_quantize(const OpContext& c) {
  const auto& options = c.options<wire::FakeQuantOptions>();
  require(options.num_bits() >= 2 && options.num_bits() <= 16 && options.min() < options.max(),
          "{} bits cannot span {} to {}", options.num_bits(), options.min(), options.max());
  const auto top = static_cast<float>((1 << options.num_bits()) - (options.narrow_range() ? 2 : 1));
  const float step = (options.max() - options.min()) / top;
  const float zero = std::round(std::clamp(-options.min() / step, 0.0F, top));
  const Bounds range{-zero * step, (top - zero) * step};
  const ValueId low = c.b.scalar(range.low, DType::Float32);
  const ValueId above = binary(c.b, B::Sub, clamp(c.b, c.input(0), range), low);
  const ValueId level = convert(c.b, above, {{DType::UInt16, step, 0}, kTies});
  c.output(binary(c.b, B::Add, dequantize(c.b, level), low));
}

void bucketize(const OpContext& c) {
  const auto* given = c.options<wire::BucketizeOptions>().boundaries();
  require(given != nullptr, "there are no boundaries");
  const ValueId boundaries =
      c.b.constant({DType::Float32, {size(given)}}, std::vector(given->begin(), given->end()));
  const ValueId x = unsqueeze(c.b, cast(c.b, c.input(0), DType::Float32), {-1});
  const ValueId passed = cast(c.b, binary(c.b, B::LessEqual, boundaries, x), DType::Int32);
  c.output(squeeze(c.b, reduce(c.b, Reduce::Kind::Sum, passed, {-1}, c.target()), {-1}));
}

}  // namespace

Converters elementwise_converters() {
  return {
      {"ABS", unary_op(U::Abs)},
      {"CEIL", unary_op(U::Ceil)},
      {"COS", unary_op(U::Cos)},
      {"EXP", unary_op(U::Exp)},
      {"FLOOR", unary_op(U::Floor)},
      {"HARD_SWISH", unary_op(U::HardSwish)},
      {"LOG", unary_op(U::Log)},
      {"LOGICAL_NOT", unary_op(U::Not)},
      {"LOGISTIC", unary_op(U::Sigmoid)},
      {"NEG", unary_op(U::Neg)},
      {"ROUND", unary_op(U::Round)},
      {"RSQRT", unary_op(U::Rsqrt)},
      {"SIGN", unary_op(U::Sign)},
      {"SIN", unary_op(U::Sin)},
      {"SQRT", unary_op(U::Sqrt)},
      {"TANH", unary_op(U::Tanh)},
      {"ELU", [](const OpContext& c) { apply(c, {U::Elu, 1}); }},
      {"GELU", gelu},
      {"LEAKY_RELU", leaky_relu},
      {"SQUARE", [](const OpContext& c) { c.output(apply(c, B::Mul, 0, 0)); }},

      {"RELU", clamp_op({.low = 0})},
      {"RELU6", clamp_op({0, 6})},
      {"RELU_0_TO_1", clamp_op({0, 1})},
      {"RELU_N1_TO_1", clamp_op({-1, 1})},

      {"ADD", activated_op<wire::AddOptions>(B::Add)},
      {"SUB", activated_op<wire::SubOptions>(B::Sub)},
      {"MUL", multiply},
      {"DIV", activated_op<wire::DivOptions>(B::Div)},
      {"ADD_N", add_all},
      {"ATAN2", binary_op(B::Atan2)},
      {"BITWISE_XOR", binary_op(B::Xor)},
      {"FLOOR_DIV", binary_op(B::FloorDiv)},
      {"FLOOR_MOD", binary_op(B::FloorMod)},
      {"LOGICAL_AND", binary_op(B::And)},
      {"LOGICAL_OR", binary_op(B::Or)},
      {"MAXIMUM", binary_op(B::Max)},
      {"MINIMUM", binary_op(B::Min)},
      {"POW", binary_op(B::Pow)},
      {"PRELU", binary_op(B::Prelu)},
      {"RIGHT_SHIFT", binary_op(B::ShiftRight)},
      {"SQUARED_DIFFERENCE", squared_difference},

      {"STABLEHLO_ADD", binary_op(B::Add)},
      {"STABLEHLO_AND", binary_op(B::And)},
      {"STABLEHLO_MAXIMUM", binary_op(B::Max)},
      {"STABLEHLO_MINIMUM", binary_op(B::Min)},
      {"STABLEHLO_MULTIPLY", binary_op(B::Mul)},
      {"STABLEHLO_SHIFT_LEFT", binary_op(B::ShiftLeft)},

      {"EQUAL", binary_op(B::Equal)},
      {"NOT_EQUAL", binary_op(B::NotEqual)},
      {"LESS", binary_op(B::Less)},
      {"LESS_EQUAL", binary_op(B::LessEqual)},
      {"GREATER", swapped_op(B::Less)},
      {"GREATER_EQUAL", swapped_op(B::LessEqual)},
      {"SELECT", select_op(true)},
      {"SELECT_V2", select_op(false)},
      {"BUCKETIZE", bucketize},

      {"QUANTIZE", convert_op},
      {"DEQUANTIZE", convert_op},
      {"FAKE_QUANT", fake_quantize},
      {"CAST", cast_op},
  };
}

}  // namespace isobit::tflite
