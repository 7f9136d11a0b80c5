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
      {"MUL", activated_op<wire::MulOptions>(B::Mul)},
      {"DIV", activated_op<wire::DivOptions>(B::Div)},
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

      {"EQUAL", binary_op(B::Equal)},
      {"NOT_EQUAL", binary_op(B::NotEqual)},
      {"LESS", binary_op(B::Less)},
      {"LESS_EQUAL", binary_op(B::LessEqual)},
      {"GREATER", swapped_op(B::Less)},
      {"GREATER_EQUAL", swapped_op(B::LessEqual)},
      {"SELECT_V2", [](const OpContext& c) { c.output(c.b.add(Select{}, c.inputs())); }},

      {"QUANTIZE", convert_op},
      {"DEQUANTIZE", convert_op},
      {"CAST",
       [](const OpContext& c) { c.output(cast(c.b, c.input(0), c.output_type().dtype())); }},
  };
}

}  // namespace isobit::tflite
