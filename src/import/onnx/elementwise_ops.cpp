#include <algorithm>

#include "graph/compose/normalization.h"
#include "import/onnx/converters.h"
#include "import/onnx/tensors.h"

namespace isobit::onnx {
namespace {

using U = Unary::Kind;
using B = Binary::Kind;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Converter unary_op(U kind, float alpha = 0, float beta = 0) {
  return [=](const OpContext& c) {
    return c.formula(0).apply(
        {kind, c.attribute<float>("alpha", alpha), c.attribute<float>("beta", beta)});
  };
}

/// Takes any number of inputs, from left to right.
Converter chain_op(B kind) {
  return [kind](const OpContext& c) {
    Formula result = c.formula(0);
    for (Index i = 1; i < c.input_count(); ++i) result = result.apply(kind, c.formula(i));
    return result;
  };
}

Formula apply(const OpContext& c, B kind) { return c.formula(0).apply(kind, c.formula(1)); }

Converter binary_op(B kind) {
  return [kind](const OpContext& c) { return apply(c, kind); };
}

Outputs mean(const OpContext& c) {
  return Formula(c.b, chain_op(B::Add)(c).values[0]) / static_cast<double>(c.input_count());
}

Outputs power(const OpContext& c) {
  const DType dtype = c.b.dtype(c.input(0));
  const DType common = is_float(c.b.dtype(c.input(1))) ? DType::Float32 : dtype;
  const Formula base = c.formula(0).as(common);
  if (c.b.rank(c.input(1)) <= c.b.rank(base) && c.b.type(c.input(1)).elements() == 1 &&
      c.b.uniform(c.input(1)) == 2) {
    return (base * base).as(dtype);
  }
  return base.apply(B::Pow, c.formula(1).as(common)).as(dtype);
}

Outputs bit_shift(const OpContext& c) {
  return apply(c, c.choice<B>("direction", {{"LEFT", B::ShiftLeft}, {"RIGHT", B::ShiftRight}}));
}

Outputs clip(const OpContext& c) {
  Formula x = c.formula(0);
  Bounds bounds{c.attribute<float>("min", -kInfinity), c.attribute<float>("max", kInfinity)};
  bool is_known = is_float(c.b.dtype(x));
  for (const auto& [i, bound] : {std::pair(1, &bounds.low), std::pair(2, &bounds.high)}) {
    if (!c.optional_input(i)) continue;
    const std::optional<double> value = c.b.uniform(c.input(i));
    is_known = is_known && value;
    *bound = static_cast<float>(value.value_or(0));
  }
  if (is_known) return x.clamped(bounds);
  for (const auto& [i, kind] : {std::pair(1, B::Max), std::pair(2, B::Min)}) {
    if (c.optional_input(i)) x = x.apply(kind, Formula(c.b, reshape(c.b, c.input(i), {})));
  }
  return x;
}

Outputs selu(const OpContext& c) {
  return c.formula(0).apply({U::Elu, c.attribute<float>("alpha", 1.67326319F)}) *
         c.attribute<float>("gamma", 1.05070102F);
}

Outputs celu(const OpContext& c) {
  const Formula x = c.formula(0);
  const auto alpha = c.attribute<float>("alpha", 1);
  return x.where(x > 0.0, (x / alpha).apply({U::Elu, 1}) * alpha);
}

Outputs shrink(const OpContext& c) {
  const Formula x = c.formula(0).as(DType::Float32);
  const Formula shrunk = x - x.apply(U::Sign) * c.attribute<float>("bias", 0);
  const Formula is_outside = x.apply(U::Abs) > c.attribute<float>("lambd", 0.5F);
  return shrunk.where(is_outside, 0.0).as(c.b.dtype(c.input(0)));
}

Formula gelu(const OpContext& c) {
  return c.formula(0).apply(c.choice<U>("approximate", {{"none", U::Gelu}, {"tanh", U::GeluTanh}}));
}

Formula swish(const OpContext& c) {
  const Formula x = c.formula(0);
  const auto alpha = c.attribute<float>("alpha", 1);
  return alpha == 1 ? x.apply(U::Swish) : x * (x * alpha).apply(U::Sigmoid);
}

/// Null unless the value was made by that op.
template <class Known>
const Node* made_by(const Builder& b, ValueId value) {
  const auto node = std::ranges::lower_bound(b.graph().nodes, value, {}, &Node::output);
  const bool is_found = node != b.graph().nodes.end() && node->output == value;
  return is_found && node->as<Known>() != nullptr ? &*node : nullptr;
}

/// A log-sum-exp that is spelled out gets the accuracy of the single op.
Outputs logarithm(const OpContext& c) {
  const Node* sum = made_by<Reduce>(c.b, c.input(0));
  const Node* terms = sum != nullptr ? made_by<Unary>(c.b, sum->inputs[0]) : nullptr;
  if (terms != nullptr && terms->as<Unary>()->kind == U::Exp &&
      sum->as<Reduce>()->kind == Reduce::Kind::Sum) {
    return log_sum_exp(c.b, terms->inputs[0], sum->as<Reduce>()->axes);
  }
  return c.formula(0).apply(U::Log);
}

Outputs exp_minus_1(const OpContext& c) {
  const Formula x = c.formula(0);
  return x.where(x.apply(U::Abs) < 0x1p-24, (x * 0.5).apply(U::Tanh) * (x.apply(U::Exp) + 1.0));
}

Outputs is_infinite(const OpContext& c) {
  const auto is = [&](std::string_view attribute, float value) {
    return c.formula(0).equals(c.flag(attribute, true) ? value : std::nanf(""));
  };
  return is("detect_positive", kInfinity) | is("detect_negative", -kInfinity);
}

Outputs cast_op(const OpContext& c) {
  return c.formula(0).as(working_dtype(c.data_type("to", DataType::Undefined)));
}

Outputs bit_cast(const OpContext& c) {
  const DataType type = c.data_type("to", DataType::Undefined);
  const DType dtype = dtype_of(type);
  const bool was_half = is_float(c.b.dtype(c.input(0))) && size_of(dtype) == 2;
  const ValueId x = was_half ? cast(c.b, c.input(0), DType::Float16) : c.input(0);
  return cast(c.b, reinterpret(c.b, x, dtype), working_dtype(type));
}

Outputs dropout(const OpContext& c) {
  const bool trains = c.optional_input(2) && c.integer(2) != 0;
  require_supported(!trains || (c.optional_input(1) && c.number(1) == 0),
                    "random dropout, for training, is not supported");
  const DType mask = c.opset() < 10 ? c.b.dtype(c.input(0)) : DType::Bool;
  return ValueIds{c.input(0), filled(c.b, {mask, c.b.shape(c.input(0))}, 1)};
}

}  // namespace

Converters elementwise_converters() {
  using C = const OpContext&;
  return {
      {"Abs", unary_op(U::Abs)},
      {"Acos", unary_op(U::Acos)},
      {"Acosh", unary_op(U::Acosh)},
      {"Asin", unary_op(U::Asin)},
      {"Asinh", unary_op(U::Asinh)},
      {"Atan", unary_op(U::Atan)},
      {"Atanh", unary_op(U::Atanh)},
      {"BitwiseNot", unary_op(U::Not)},
      {"Ceil", unary_op(U::Ceil)},
      {"Cos", unary_op(U::Cos)},
      {"Cosh", unary_op(U::Cosh)},
      {"Elu", unary_op(U::Elu, 1)},
      {"Erf", unary_op(U::Erf)},
      {"Exp", unary_op(U::Exp)},
      {"Floor", unary_op(U::Floor)},
      {"HardSigmoid", unary_op(U::HardSigmoid, 0.2F, 0.5F)},
      {"HardSwish", unary_op(U::HardSwish)},
      {"LeakyRelu", unary_op(U::LeakyRelu, 0.01F)},
      {"Log", logarithm},
      {"Neg", unary_op(U::Neg)},
      {"Not", unary_op(U::Not)},
      {"Reciprocal", unary_op(U::Reciprocal)},
      {"Round", unary_op(U::Round)},
      {"Sigmoid", unary_op(U::Sigmoid)},
      {"Sign", unary_op(U::Sign)},
      {"Sin", unary_op(U::Sin)},
      {"Sinh", unary_op(U::Sinh)},
      {"Softplus", unary_op(U::Softplus)},
      {"Sqrt", unary_op(U::Sqrt)},
      {"Tan", unary_op(U::Tan)},
      {"Tanh", unary_op(U::Tanh)},

      {"Add", binary_op(B::Add)},
      {"And", binary_op(B::And)},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary_op(B::And)},
      {"BitwiseOr", binary_op(B::Or)},
      {"BitwiseXor", binary_op(B::Xor)},
      {"Div", binary_op(B::Div)},
      {"Equal", binary_op(B::Equal)},
      {"Greater", [](C c) { return c.formula(0) > c.formula(1); }},
      {"GreaterOrEqual", [](C c) { return c.formula(0) >= c.formula(1); }},
      {"Less", binary_op(B::Less)},
      {"LessOrEqual", binary_op(B::LessEqual)},
      {"Max", chain_op(B::Max)},
      {"Mean", mean},
      {"Min", chain_op(B::Min)},
      {"Mod", [](C c) { return apply(c, c.flag("fmod") ? B::TruncMod : B::FloorMod); }},
      {"Mul", binary_op(B::Mul)},
      {"Or", binary_op(B::Or)},
      {"PRelu", binary_op(B::Prelu)},
      {"Pow", power},
      {"Sub", binary_op(B::Sub)},
      {"Sum", chain_op(B::Add)},
      {"Xor", binary_op(B::Xor)},

      {"BitCast", bit_cast},
      {"Cast", cast_op},
      {"CastLike", [](C c) { return c.formula(0).as(c.b.dtype(c.input(1))); }},
      {"Celu", celu},
      {"Clip", clip},
      {"Dropout", dropout},
      {"Expm1", exp_minus_1},
      {"GeGLU", [](C c) { return gelu(c) * c.formula(1); }},
      {"Gelu", gelu},
      {"Identity", [](C c) { return c.input(0); }},
      {"IsInf", is_infinite},
      {"IsNaN", [](C c) { return c.formula(0).differs(c.formula(0)); }},
      {"Log1p", [](C c) { return log_1_plus(c.b, c.input(0)); }},
      {"Mish", [](C c) { return c.formula(0) * c.formula(0).apply(U::Softplus).apply(U::Tanh); }},
      {"OptionalGetElement", [](C c) { return c.input(0); }},
      {"OptionalHasElement",
       [](C c) { return c.b.scalar(c.optional_input(0) ? 1 : 0, DType::Bool); }},
      {"Relu", [](C c) { return c.formula(0).clamped({.low = 0}); }},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Softsign", [](C c) { return c.formula(0) / (c.formula(0).apply(U::Abs) + 1.0); }},
      {"SwiGLU", [](C c) { return swish(c) * c.formula(1); }},
      {"Swish", swish},
      {"ThresholdedRelu",
       [](C c) { return c.formula(0).where(c.formula(0) > c.attribute<float>("alpha", 1), 0.0); }},
      {"Where", [](C c) { return c.formula(1).where(c.formula(0), c.formula(2)); }},
      {"com.microsoft.Gelu", gelu},
  };
}

}  // namespace isobit::onnx
