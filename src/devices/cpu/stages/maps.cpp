#include "devices/cpu/stages/maps.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "graph/text.h"

namespace isobit::cpu {
namespace {

std::optional<Map> quantized_binary(const Lowering& lowering, const Node& node, const Binary& op) {
  const QuantizedKernels& kernels = lowering.kernels.quantized;
  if (!is_q8(lowering.input(node, 0)) || !is_q8(lowering.input(node, 1)) ||
      !is_q8(lowering.output(node))) {
    return {};
  }
  const Element& a = lowering.input(node, 0).element;
  const Element& b = lowering.input(node, 1).element;
  const Element& output = lowering.output(node).element;
  MapParameters p{.zero_points = {a.zero_point(), b.zero_point()}};
  if (op.kind == Binary::Kind::Mul)
    p.scale = product_multiplier(a.scale(), b.scale(), output.scale());
  p.saturation = saturation_for(output, op.bounds, p.scale);
  if (op.kind == Binary::Kind::Mul) return Map{"multiply int8", kernels.multiply, 3, p};
  if (op.kind == Binary::Kind::Min) return Map{"min int8", kernels.min, 0.3, p};
  if (op.kind == Binary::Kind::Max) return Map{"max int8", kernels.max, 0.3, p};
  const LinearMix mix = op.mix(a, b, output);
  p.first = mix.first;
  p.second = mix.second;
  p.shift = mix.shift;
  return Map{"add int8", kernels.add, 2.5, p};
}

/// A `Table` or a `Clamp` from bytes to bytes.
std::optional<Map> byte_table(const Lowering& lowering, const Node& node) {
  const Type& key = lowering.input(node, 0);
  if (!is_8_bit(key.dtype()) || size_of(lowering.output(node).dtype()) != 1) return {};
  std::vector<std::uint8_t> patterns(256);
  std::iota(patterns.begin(), patterns.end(), 0);
  const Type all_keys{key.element, {256}};
  std::vector<ConstTensor> operands = {{all_keys, std::as_bytes(std::span(patterns)).data()}};
  SharedBytes entries;
  if (node.inputs.size() > 1) {
    if (!lowering.graph.is_constant(node.inputs[1])) return {};
    entries = lowering.constant(node.inputs[1]);
    operands.emplace_back(lowering.input(node, 1), entries.data());
  }
  std::vector<std::uint8_t> table(256);
  const Type all_results{lowering.output(node).element, {256}};
  evaluate(node.op, operands, {all_results, std::as_writable_bytes(std::span(table)).data()});

  const QuantizedKernels& kernels = lowering.kernels.quantized;
  if (std::ranges::equal(table, patterns, [](int a, int b) { return a == (b ^ 0x80); })) {
    return Map{"flip sign", kernels.flip_sign, 0.25};
  }
  return Map{"table", kernels.look_up, 1.2, {}, std::move(table)};
}

/// Where `PlainKernels::to_float` and `from_float` have an integer type.
std::optional<std::size_t> integer_slot(const Type& type) {
  constexpr std::array kTypes = {DType::Int8, DType::UInt8, DType::Int16, DType::Int32};
  const auto* found = std::ranges::find(kTypes, type.dtype());
  if (found == kTypes.end() || type.element.per_axis()) return {};
  return found - kTypes.begin();
}

/// A `Convert` or a `Cast`.
std::optional<Map> conversion(const Lowering& lowering, const Node& node) {
  const KernelSet& kernels = lowering.kernels;
  const Type& from = lowering.input(node, 0);
  const Type& to = lowering.output(node);
  if (is_f32(from) && is_q8(to)) {
    const bool to_even = node.as<Convert>()->ties == Ties::ToEven;
    return Map{"quantize",
               to_even ? kernels.quantized.quantize_even : kernels.quantized.quantize_away,
               5,
               {.scale = to.element.scale(), .saturation = saturation_for(to.element)}};
  }
  // Taking a zero point from an int32 could overflow.
  const bool may_overflow = from.dtype() == DType::Int32 && from.element.zero_point() != 0;
  if (const auto slot = integer_slot(from); slot && is_f32(to) && !may_overflow) {
    return Map{from.element.quantized() ? "dequantize" : "cast",
               kernels.plain.to_float[*slot],
               1,
               {.zero_points = {from.element.zero_point()}, .scale = from.element.scale()}};
  }
  if (const auto slot = integer_slot(to); slot && is_f32(from) && !to.element.quantized()) {
    return Map{"cast", kernels.plain.from_float[*slot], 2};
  }
  return {};
}

template <class Function>
struct Choice {
  Function function;
  std::string_view name;
  double cycles;
};

std::optional<Map> float_unary(const Lowering& lowering, const Unary& op) {
  using enum UnaryFunction;
  using Kind = Unary::Kind;
  static const std::map<Kind, Choice<UnaryFunction>> kChoices = {
      {Kind::Abs, {Abs, "abs", 1}},
      {Kind::Neg, {Neg, "negate", 1}},
      {Kind::Floor, {Floor, "floor", 1}},
      {Kind::Ceil, {Ceil, "ceil", 1}},
      {Kind::Round, {Round, "round", 1}},
      {Kind::Sqrt, {Sqrt, "sqrt", 5}},
      {Kind::Reciprocal, {Reciprocal, "reciprocal", 4}},
      {Kind::Rsqrt, {Rsqrt, "rsqrt", 9}},
      {Kind::Exp, {Exp, "exp", 5}},
      {Kind::Log, {Log, "log", 12}},
      {Kind::Tanh, {Tanh, "tanh", 10}},
      {Kind::Erf, {Erf, "erf", 12}},
      {Kind::Sigmoid, {Sigmoid, "sigmoid", 7}},
      {Kind::Swish, {Swish, "swish", 7}},
      {Kind::Gelu, {Gelu, "gelu", 11}},
      {Kind::GeluTanh, {GeluTanh, "gelu", 8}},
      {Kind::Elu, {Elu, "elu", 14}},
      {Kind::LeakyRelu, {LeakyRelu, "leaky relu", 1}},
      {Kind::HardSigmoid, {HardSigmoid, "hard sigmoid", 1}},
      {Kind::HardSwish, {HardSwish, "hard swish", 1.5}},
  };
  const auto known = kChoices.find(op.kind);
  if (known == kChoices.end()) return {};
  const auto [function, name, cycles] = known->second;
  return Map{text("{} float32", name),
             lowering.kernels.plain.unary[static_cast<int>(function)],
             cycles,
             {.alpha = op.alpha, .beta = op.beta}};
}

std::optional<Map> plain_binary(const Lowering& lowering, const Binary& op, DType dtype) {
  using enum BinaryFunction;
  using Kind = Binary::Kind;
  static const std::map<Kind, Choice<BinaryFunction>> kChoices = {
      {Kind::Add, {Add, "add", 1.5}},      {Kind::Sub, {Sub, "subtract", 1.5}},
      {Kind::Mul, {Mul, "multiply", 1.5}}, {Kind::Div, {Div, "divide", 4}},
      {Kind::Min, {Min, "min", 2}},        {Kind::Max, {Max, "max", 2}},
      {Kind::Prelu, {Prelu, "prelu", 2}}};
  const auto known = kChoices.find(op.kind);
  if (known == kChoices.end()) return {};
  const auto [function, name, cycles] = known->second;
  const PlainKernels& kernels = lowering.kernels.plain;
  const bool is_word = dtype == DType::Int32 && function <= Mul;
  if (!is_word && dtype != DType::Float32) return {};
  return Map{text("{} {}", name, dtype),
             (is_word ? kernels.word_binary : kernels.binary)[static_cast<int>(function)],
             cycles,
             {.alpha = op.bounds.low, .beta = op.bounds.high}};
}

}  // namespace

std::optional<Map> choose_map(const Lowering& lowering, const Node& node) {
  const Type& input = lowering.input(node, 0);
  if (const auto* binary = node.as<Binary>()) {
    return input.element.quantized() ? quantized_binary(lowering, node, *binary)
                                     : plain_binary(lowering, *binary, input.dtype());
  }
  if (is_one_of<Convert, Cast>(node.op)) return conversion(lowering, node);
  if (const auto* unary = node.as<Unary>(); unary != nullptr && is_f32(input))
    return float_unary(lowering, *unary);
  if (const auto* clamp = node.as<Clamp>(); clamp != nullptr && is_f32(input)) {
    return Map{"clamp float32",
               lowering.kernels.plain.unary[static_cast<int>(UnaryFunction::Clamp)],
               1,
               {.alpha = clamp->bounds.low, .beta = clamp->bounds.high}};
  }
  if (is_one_of<Table, Clamp>(node.op)) return byte_table(lowering, node);
  return {};
}

}  // namespace isobit::cpu
