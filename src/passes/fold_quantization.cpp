#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "graph/compose/quantized_constant.h"
#include "passes/passes.h"
#include "passes/quantized_values.h"

namespace isobit {
namespace {

/// How many ops a quantisation or a bias is moved back through. It bounds the stack.
constexpr int kMostSteps = 32;
/// Leaves half the range of a sum to the products.
constexpr double kLargestBias = 0x1p30;

/// The operands of a float `Conv` or `MatMul` that integers can multiply.
struct Factors {
  ValueId x;
  ValueId weights;

  static std::optional<Factors> of(Rewriter& r, const Node& node) {
    const auto* conv = node.as<Conv>();
    if (conv != nullptr ? conv->bounds != Bounds{} : node.as<MatMul>() == nullptr) return {};
    const std::optional<ValueId> x = quantized_activation(r, node.inputs[0]);
    if (!x) return {};
    const std::optional<ValueId> weights =
        (conv != nullptr ? quantized_source : quantized_activation)(r, node.inputs[1]);
    if (!weights || r.element(*weights).axis != 0) return {};
    if (conv != nullptr && !is_8_bit(r.dtype(*weights))) return {};
    return Factors{*x, *weights};
  }

  /// The real value of 1 in the sums of a channel.
  float unit(const Builder& b, Index channel) const {
    return b.element(x).scale() * b.element(weights).scale(channel);
  }
};

/// A real bias in the units of the sums, unless it does not fit.
std::optional<ValueId> integer_bias(Rewriter& r, ValueId bias, const Factors& factors) {
  if (!r.is_constant(bias)) return {};
  const ValueId stored = quantized_constant(r, bias).value_or(bias);
  const Element& element = r.element(stored);
  std::vector<double> steps = r.numbers(stored);
  for (Index channel = 0; channel < std::ssize(steps); ++channel) {
    // A bias that is meant to have the unit of the sums, however that was rounded, stays as it is.
    const double ratio = double{element.scale(channel)} / factors.unit(r, channel);
    double& step = steps[channel];
    step -= element.zero_point(channel);
    if (element.quantized() && std::abs(ratio - 1) < 1e-6) continue;
    step = std::rint(step * ratio);
    if (!(std::abs(step) <= kLargestBias)) return {};
  }
  return r.constant({DType::Int32, r.shape(bias)}, steps);
}

/// Turns the addition of a constant for each channel into the bias of the product before it.
std::optional<ValueId> fold_bias(Rewriter& r, const Node& node) {
  const auto* sum = node.as<Binary>();
  if (sum == nullptr || sum->kind != Binary::Kind::Add || sum->bounds != Bounds{}) return {};
  const int side = r.is_constant(node.inputs[0]) ? 0 : 1;
  const ValueId offsets = node.inputs[side];
  const ValueId x = node.inputs[1 - side];
  if (!r.is_constant(offsets) || r.type(x) != r.type(node.output)) return {};

  std::vector<const Node*> moves;
  const Node* conv = r.producer(x);
  while (conv != nullptr && r.has_one_use(conv->output) && std::ssize(moves) < kMostSteps &&
         is_one_of<Reshape, StridedCopy>(conv->op) && only_picks(r, *conv)) {
    moves.insert(moves.begin(), conv);
    conv = r.producer(conv->inputs[0]);
  }
  if (conv == nullptr || conv->as<Conv>() == nullptr || !r.has_one_use(conv->output) ||
      !Factors::of(r, *conv)) {
    return {};
  }
  const Index channels = r.shape(conv->output)[3];
  if (r.type(offsets).elements() != channels) return {};
  if (channels > 1) {
    std::optional<Index> axis = 3;
    for (const Node* move : moves) {
      if (axis) axis = follow_axis(move->op, r.shape(move->inputs[0]), *axis);
    }
    if (!axis || r.shape(with_rank(r, offsets, r.rank(x)))[*axis] != channels) return {};
  }

  ValueIds inputs = conv->inputs;
  const ValueId listed = reshape(r, offsets, {channels});
  inputs[2] = r.uniform(inputs[2]) == 0 ? listed : binary(r, Binary::Kind::Add, inputs[2], listed);
  r.absorb(*conv);
  ValueId y = r.add(conv->op, std::move(inputs));
  for (const Node* move : moves) y = r.add(move->op, {y});
  return y;
}

/// Gives a float value in one quantised encoding. It moves the rounding back towards the op that
/// computed the value, and has that op work on integers if its operands are quantised.
class Quantizer {
 public:
  Quantizer(Rewriter& rewriter, const Node& conversion)
      : r(rewriter), target_(r.element(conversion.output)), sources_(conversion.sources) {}

  ValueId quantized(ValueId x, int steps = 0) {
    const Node* node = r.producer(x);
    const std::optional<ValueId> source = quantized_activation(r, x);
    if (source && r.element(*source) == target_) return *source;
    if (node != nullptr && !r.is_constant(x) && r.has_one_use(x) && steps < kMostSteps) {
      if (const std::optional<ValueId> y = pass_through(*node, steps + 1)) return *y;
      r.attribute_to(node->sources);
      if (const std::optional<ValueId> y = compute(*node)) return *y;
    }
    r.attribute_to(sources_);
    return r.add(Convert{}, {x}, target_);
  }

 private:
  /// For ops that give the same result whether they round before or after.
  std::optional<ValueId> pass_through(const Node& node, int steps) {
    const auto* binary = node.as<Binary>();
    const bool compares = binary != nullptr && binary->bounds == Bounds{} &&
                          (binary->kind == Binary::Kind::Min || binary->kind == Binary::Kind::Max);
    ValueIds inputs = node.inputs;
    std::span<ValueId> data = inputs;
    if (only_picks(r, node)) {
      data = data.first(1);
    } else if (node.as<Select>() != nullptr) {
      data = data.subspan(1);
    } else if (!compares && !is_one_of<Clamp, Pad, Concat>(node.op)) {
      return {};
    }
    for (ValueId& input : data) input = quantized(input, steps);
    r.attribute_to(node.sources);
    if (const auto* limit = node.as<Clamp>()) return clamp(r, inputs[0], limit->bounds);
    return r.add(node.op, std::move(inputs), target_);
  }

  std::optional<ValueId> compute(const Node& node) {
    if (const std::optional<Factors> factors = Factors::of(r, node)) {
      if (node.as<MatMul>() != nullptr)
        return r.add(node.op, {factors->x, factors->weights}, target_);
      const std::optional<ValueId> bias = integer_bias(r, node.inputs[2], *factors);
      if (!bias) return {};
      return r.add(node.op, {factors->x, factors->weights, *bias}, target_);
    }
    const std::optional<ValueId> x = quantized_activation(r, node.inputs[0]);
    if (!x) return {};
    if (const auto* binary = node.as<Binary>()) {
      if (binary->kind > Binary::Kind::Mul || binary->bounds != Bounds{}) return {};
      const std::optional<ValueId> y = quantized_activation(r, node.inputs[1]);
      return y ? std::optional(r.add(node.op, {*x, *y}, target_)) : std::nullopt;
    }
    if (const auto* op = node.as<Softmax>()) return softmax(r, *x, op->axis, 1, {target_});
    if (node.as<Resize>() != nullptr) return interpolate(node, *x);
    const auto* reduction = node.as<Reduce>();
    if (node.as<Pool>() != nullptr ||
        (reduction != nullptr && reduction->kind <= Reduce::Kind::Mean)) {
      return r.add(node.op, {*x}, target_);
    }
    return {};
  }

  /// `Resize` keeps the scale. To change it, it works on 16 bits, so that its own rounding is lost
  /// in the last one.
  ValueId interpolate(const Node& node, ValueId x) {
    const Element& element = r.element(x);
    if (element != target_ && is_8_bit(element.dtype)) {
      x = convert(r, x, {{DType::Int16, element.scale() / 128, 0}});
    }
    return convert(r, r.add(node.op, {x}), {target_});
  }

  Rewriter& r;  // NOLINT(readability-identifier-naming)
  const Element& target_;
  const std::vector<SourceId>& sources_;
};

std::optional<ValueId> fold_conversion(Rewriter& r, const Node& node) {
  // Integer ops round ties to even, so they cannot stand for a conversion that does not.
  const auto* conversion = node.as<Convert>();
  const Element& target = r.element(node.output);
  if (conversion == nullptr || conversion->ties != Ties::ToEven || !target.per_tensor() ||
      size_of(target.dtype) > 2 || r.dtype(node.inputs[0]) != DType::Float32) {
    return {};
  }
  return Quantizer(r, node).quantized(node.inputs[0]);
}

/// A product of 8-bit values whose result stays real is the integer sums, scaled.
std::optional<ValueId> scale_sums(Rewriter& r, const Node& node) {
  const std::optional<Factors> factors = Factors::of(r, node);
  if (!factors || !is_8_bit(r.dtype(factors->x)) || !is_8_bit(r.dtype(factors->weights))) return {};
  const auto* op = node.as<Conv>();
  const ValueId sums = op != nullptr ? conv(r, *op, factors->x, factors->weights, {}, DType::Int32)
                                     : r.add(node.op, {factors->x, factors->weights}, DType::Int32);
  std::vector<float> units(r.element(factors->weights).scales.size());
  for (Index i = 0; i < std::ssize(units); ++i) units[i] = factors->unit(r, i);
  const ValueId y = binary(r, Binary::Kind::Mul, cast(r, sums, DType::Float32),
                           r.constant({DType::Float32, {std::ssize(units)}}, units));
  if (op == nullptr || r.uniform(node.inputs[2]) == 0) return y;
  return binary(r, Binary::Kind::Add, y, node.inputs[2]);
}

std::optional<ValueId> normalize_stored(Rewriter& r, const Node& node) {
  const std::optional<ValueId> x = quantized_activation(r, node.inputs[0]);
  if (!x || r.shape(*x).back() > Normalize::longest_line(r.dtype(*x))) return {};
  return r.add(node.op, {*x, node.inputs[1], node.inputs[2]});
}

}  // namespace

void fold_quantization(Graph& graph) {
  const auto is_quantized = [](const Value& value) { return value.type.element.quantized(); };
  const auto is_dequantized = [](const Value& value) {
    return value.constant && value.constant->dequantization() != nullptr;
  };
  if (std::ranges::none_of(graph.values, is_quantized) &&
      std::ranges::none_of(graph.values, is_dequantized)) {
    return;
  }
  sink_dequantization(graph);
  rewrite(graph, fold_bias);
  rewrite(graph, fold_conversion);
  rewrite(graph, [](Rewriter& r, const Node& node) {
    return node.as<Normalize>() != nullptr ? normalize_stored(r, node) : scale_sums(r, node);
  });
}

}  // namespace isobit
