#include "devices/cpu/stages/maps.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "graph/text.h"

namespace isobit::cpu {
namespace {

/// The zero points and widths of a node's tensors. Nothing unless all are activations or int16.
std::optional<MapParameters> quantized_operands(const Lowering& lowering, const Node& node) {
  const auto is_known = [](const Type& type) { return is_q8(type) || is_q16(type); };
  if (!is_known(lowering.output(node))) return {};
  MapParameters p;
  p.is_wide[2] = is_q16(lowering.output(node));
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Type& type = lowering.input(node, i);
    if (!is_known(type)) return {};
    p.zero_points[i] = type.element.zero_point();
    p.is_wide[i] = is_q16(type);
  }
  return p;
}

std::optional<Map> quantized_binary(const Lowering& lowering, const Node& node, const Binary& op) {
  const std::optional<MapParameters> operands = quantized_operands(lowering, node);
  if (!operands) return {};
  MapParameters p = *operands;
  const KernelSet& kernels = lowering.kernels;
  const bool is_wide = p.is_wide[0] || p.is_wide[1] || p.is_wide[2];
  const Element& a = lowering.input(node, 0).element;
  const Element& b = lowering.input(node, 1).element;
  const Element& output = lowering.output(node).element;
  if (op.kind == Binary::Kind::Mul)
    p.scale = product_multiplier(a.scale(), b.scale(), output.scale());
  p.saturation = saturation_for(output, op.bounds, p.scale);
  if (op.kind == Binary::Kind::Mul) {
    return is_wide ? Map{"multiply int16", kernels.wide.multiply, 4, p}
                   : Map{"multiply int8", kernels.quantized.multiply, 3, p};
  }
  if (op.kind > Binary::Kind::Mul) {
    if (is_wide) return {};
    return op.kind == Binary::Kind::Min ? Map{"min int8", kernels.quantized.min, 0.3, p}
                                        : Map{"max int8", kernels.quantized.max, 0.3, p};
  }
  const LinearMix mix = op.mix(a, b, output);
  p.first = mix.first;
  p.second = mix.second;
  p.shift = mix.shift;
  if (!is_wide) return Map{"add int8", kernels.quantized.add, 2.5, p};
  return p.shift > kWideAddSplit ? std::optional(Map{"add int16", kernels.wide.add, 6, p})
                                 : std::nullopt;
}

/// A `Convert` or a `Clamp` between quantised types.
std::optional<Map> requantization(const Lowering& lowering, const Node& node) {
  std::optional<MapParameters> p = quantized_operands(lowering, node);
  if (!p) return {};
  const Element& output = lowering.output(node).element;
  const auto* clamp = node.as<Clamp>();
  p->scale = finite(lowering.input(node, 0).element.scale() / output.scale());
  p->saturation = saturation_for(output, clamp != nullptr ? clamp->bounds : Bounds());
  return Map{"requantize", lowering.kernels.wide.requantize, 3, *p};
}

/// A `Table` whose keys or entries have 16 bits.
std::optional<Map> wide_table(const Lowering& lowering, const Node& node) {
  const WideKernels& kernels = lowering.kernels.wide;
  const DType key = lowering.input(node, 0).dtype();
  const std::size_t size = size_of(lowering.output(node).dtype());
  MapKernel kernel = key == kActivationType && size == 2 ? kernels.widening_look_up : nullptr;
  if (key == DType::Int16 && size <= 2)
    kernel = size == 2 ? kernels.look_up : kernels.narrowing_look_up;
  if (kernel == nullptr || !lowering.graph.is_constant(node.inputs[1])) return {};
  return Map{"table int16",
             kernel,
             1.0 * lowering.kernels.lanes,
             {},
             lowering.graph.values[node.inputs[1]].constant->resident_bytes()};
}

/// Any function from bytes to bytes.
std::optional<Map> byte_table(const Lowering& lowering, const Node& node) {
  const Type& key = lowering.input(node, 0);
  const Element& result = lowering.output(node).element;
  if (!is_8_bit(key.dtype()) || size_of(result.dtype) != 1 || key.element.per_axis() ||
      result.per_axis())
    return {};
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
  const Type all_results{result, {256}};
  evaluate(node.op, operands, {all_results, std::as_writable_bytes(std::span(table)).data()});

  const QuantizedKernels& kernels = lowering.kernels.quantized;
  if (std::ranges::equal(table, patterns, [](int a, int b) { return a == (b ^ 0x80); })) {
    return Map{"flip sign", kernels.flip_sign, 0.25};
  }
  return Map{
      "table", kernels.look_up, 1.2, {}, SharedBytes::copy_of(std::as_bytes(std::span(table)))};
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
  if (is_one_of<Convert, Cast>(node.op) &&
      !(input.element.quantized() && lowering.output(node).element.quantized())) {
    return conversion(lowering, node);
  }
  if (const auto* unary = node.as<Unary>(); unary != nullptr && is_f32(input))
    return float_unary(lowering, *unary);
  if (const auto* clamp = node.as<Clamp>(); clamp != nullptr && is_f32(input)) {
    return Map{"clamp float32",
               lowering.kernels.plain.unary[static_cast<int>(UnaryFunction::Clamp)],
               1,
               {.alpha = clamp->bounds.low, .beta = clamp->bounds.high}};
  }
  if (!is_one_of<Table, Clamp, Convert>(node.op)) return {};
  if (std::optional<Map> table = byte_table(lowering, node)) return table;
  return node.as<Table>() != nullptr ? wide_table(lowering, node) : requantization(lowering, node);
}

}  // namespace isobit::cpu
