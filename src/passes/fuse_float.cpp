#include <numbers>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace isobit {
namespace {

using Kind = Binary::Kind;

/// Finds the shapes that exporters spell activations and normalisations in, from their last node
/// back. Each node that it passes through must have no other reader.
class Matcher {
 public:
  explicit Matcher(Rewriter& rewriter) : r(rewriter) {}

  /// The inputs of the node that made `value`, if that is `kind`, without bounds.
  const ValueIds* binary(ValueId value, Kind kind) {
    const Node* node = r.producer<Binary>(value);
    const bool fits = node != nullptr && node->as<Binary>()->kind == kind &&
                      node->as<Binary>()->bounds == Bounds{};
    return fits ? pass(*node) : nullptr;
  }

  /// The input of the node that made `value`, if that is `wanted`.
  std::optional<ValueId> unary(ValueId value, const Unary& wanted) {
    const Node* node = r.producer<Unary>(value);
    if (node == nullptr) return {};
    const Unary& op = *node->as<Unary>();
    const bool fits =
        op.kind == wanted.kind && is_near(op.alpha, wanted.alpha) && is_near(op.beta, wanted.beta);
    return fits && pass(*node) != nullptr ? std::optional(node->inputs[0]) : std::nullopt;
  }

  /// x, if `value` is x + `number` or x * `number`, as `kind` says, in any spelling.
  std::optional<ValueId> with_number(ValueId value, Kind kind, double number) {
    if (const ValueIds* inputs = binary(value, kind)) {
      for (const int side : {0, 1}) {
        if (is_number((*inputs)[side], number)) return (*inputs)[1 - side];
      }
    }
    const ValueIds* quotient = kind == Kind::Mul ? binary(value, Kind::Div) : nullptr;
    return quotient != nullptr && is_number((*quotient)[1], 1 / number)
               ? std::optional((*quotient)[0])
               : std::nullopt;
  }

  /// x, if `value` is its mean along the last axis.
  std::optional<ValueId> mean(ValueId value) {
    const Node* node = r.producer<Reduce>(value);
    const bool fits = node != nullptr && node->as<Reduce>()->kind == Reduce::Kind::Mean &&
                      node->as<Reduce>()->axes == Indices{r.rank(value) - 1};
    return fits && pass(*node) != nullptr ? std::optional(node->inputs[0]) : std::nullopt;
  }

  bool is_number(ValueId value, double number) const {
    const std::optional<double> found =
        r.type(value).elements() == 1 ? r.uniform(value) : std::nullopt;
    return found && is_near(*found, number);
  }

  /// Adds `op` in place of the nodes that were passed.
  ValueId replace(const Op& op, ValueIds inputs) {
    for (const Node* node : passed_) r.absorb(*node);
    return r.add(op, std::move(inputs));
  }

 private:
  static bool is_near(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

  const ValueIds* pass(const Node& node) {
    if (!r.has_one_use(node.output)) return nullptr;
    passed_.push_back(&node);
    return &node.inputs;
  }

  Rewriter& r;  // NOLINT(readability-identifier-naming)
  std::vector<const Node*> passed_;
};

/// Whether `value` is erf(x / sqrt(2)) + 1.
bool is_twice_normal_cdf(Matcher& m, ValueId value, ValueId x) {
  const auto erf = m.with_number(value, Kind::Add, 1);
  const auto scaled = erf ? m.unary(*erf, {Unary::Kind::Erf}) : std::nullopt;
  return scaled && m.with_number(*scaled, Kind::Mul, 1 / std::numbers::sqrt2) == x;
}

/// For x * gate.
std::optional<ValueId> fuse_gate(Rewriter& r, ValueId x, ValueId gate) {
  if (Matcher m(r); m.unary(gate, {Unary::Kind::Sigmoid}) == x) {
    return m.replace(Unary{Unary::Kind::Swish}, {x});
  }
  if (Matcher m(r); m.unary(gate, {Unary::Kind::HardSigmoid, 1.0F / 6, 0.5F}) == x) {
    return m.replace(Unary{Unary::Kind::HardSwish}, {x});
  }
  // GELU's three factors come in any order.
  const Unary gelu{Unary::Kind::Gelu};
  if (Matcher m(r); const auto whole = m.with_number(x, Kind::Mul, 0.5)) {
    if (is_twice_normal_cdf(m, gate, *whole)) return m.replace(gelu, {*whole});
  }
  if (Matcher m(r); const auto twice = m.with_number(gate, Kind::Mul, 0.5)) {
    if (is_twice_normal_cdf(m, *twice, x)) return m.replace(gelu, {x});
  }
  for (const int side : {0, 1}) {
    Matcher m(r);
    const ValueIds* factors = m.is_number(gate, 0.5) ? m.binary(x, Kind::Mul) : nullptr;
    if (factors != nullptr && is_twice_normal_cdf(m, (*factors)[side], (*factors)[1 - side])) {
      return m.replace(gelu, {(*factors)[1 - side]});
    }
  }
  return {};
}

/// For centred / sqrt(mean(centred * centred) + epsilon).
std::optional<ValueId> fuse_normalization(Rewriter& r, ValueId centred, ValueId deviation) {
  Matcher m(r);
  const auto padded = m.unary(deviation, {Unary::Kind::Sqrt});
  const ValueIds* terms = padded ? m.binary(*padded, Kind::Add) : nullptr;
  if (terms == nullptr || r.type((*terms)[1]).elements() != 1) return {};
  const std::optional<double> epsilon = r.uniform((*terms)[1]);
  const auto square = m.mean((*terms)[0]);
  const ValueIds* factors = square ? m.binary(*square, Kind::Mul) : nullptr;
  if (!epsilon || factors == nullptr || *factors != ValueIds{centred, centred}) return {};

  Normalize op{static_cast<float>(*epsilon), false};
  ValueId x = centred;
  if (const Node* node = r.producer<Binary>(centred)) {
    const Binary& difference = *node->as<Binary>();
    if (difference.kind == Kind::Sub && difference.bounds == Bounds{} &&
        m.mean(node->inputs[1]) == node->inputs[0]) {
      r.absorb(*node);
      op.centres = true;
      x = node->inputs[0];
    }
  }
  const Type line{DType::Float32, {r.shape(x).back()}};
  return m.replace(op, {x, filled(r, line, 1), filled(r, line, 0)});
}

/// Folds `x kind constant` into the convolution or normalisation that made x, if the constant
/// varies along the channels at most.
std::optional<ValueId> fold_affine(Rewriter& r, const Binary& op, ValueId x, ValueId constant) {
  if (!r.is_constant(constant) || r.rank(x) == 0 || !r.has_one_use(x)) return {};
  const Index channels = r.shape(x).back();
  const Index count = r.type(constant).elements();
  if (count != 1 && (count != channels || r.shape(constant).back() != channels)) return {};
  const Node* view = r.producer<Reshape>(x);
  const ValueId inner = view != nullptr ? view->inputs[0] : x;
  const Node* producer = r.producer(inner);
  if (producer == nullptr || !is_one_of<Conv, Normalize>(producer->op) || !r.has_one_use(inner) ||
      r.element(inner) != DType::Float32 || r.shape(inner).back() != channels) {
    return {};
  }
  Op fused = producer->op;
  auto* conv = std::get_if<Conv>(&fused);
  ValueIds inputs = producer->inputs;
  const bool scales = op.kind == Kind::Mul || op.kind == Kind::Div;
  if ((conv != nullptr ? conv->bounds : op.bounds) != Bounds{} || !r.is_constant(inputs[2]) ||
      (scales && (!r.is_constant(inputs[1]) || r.element(inputs[1]).quantized()))) {
    return {};
  }
  // A huge factor could overflow in the weights, where the product with the sum would not.
  for (const double number : r.numbers(constant)) {
    const bool is_moderate = std::abs(op.kind == Kind::Div ? 1 / number : number) < 1e9;
    if (!is_moderate) return {};
  }
  inputs[2] = binary(r, op.kind, inputs[2], reshape(r, constant, {count}));
  if (scales) {
    inputs[1] =
        binary(r, op.kind, inputs[1],
               reshape(r, constant, conv != nullptr ? Shape{count, 1, 1, 1} : Shape{count}));
  }
  if (conv != nullptr) conv->bounds = op.bounds;
  r.absorb(*producer);
  return r.add(fused, std::move(inputs));
}

/// Applies the scale of a matrix product, as in attention, to an operand that is smaller.
std::optional<ValueId> scale_operand(Rewriter& r, const Binary& op, ValueId x, ValueId constant) {
  const Node* product = r.has_one_use(x) ? r.producer<MatMul>(x) : nullptr;
  const bool scales = (op.kind == Kind::Mul || op.kind == Kind::Div) && op.bounds == Bounds{};
  if (product == nullptr || !scales || !r.is_constant(constant) ||
      r.type(constant).elements() != 1 ||
      r.type(product->inputs[0]).elements() >= r.type(x).elements()) {
    return {};
  }
  r.absorb(*product);
  return r.add(MatMul{}, {binary(r, op.kind, product->inputs[0], reshape(r, constant, {})),
                          product->inputs[1]});
}

std::optional<ValueId> fuse(Rewriter& r, const Binary& op, ValueId a, ValueId b) {
  if (op.kind == Kind::Pow && Matcher(r).is_number(b, 2))
    return r.add(Binary{Kind::Mul, op.bounds}, {a, a});
  if (op.kind == Kind::Pow && Matcher(r).is_number(b, 3)) {
    return r.add(Binary{Kind::Mul, op.bounds}, {binary(r, Kind::Mul, a, a), a});
  }
  const bool commutes = op.kind == Kind::Add || op.kind == Kind::Mul;
  if (!commutes && op.kind != Kind::Sub && op.kind != Kind::Div) return {};
  std::optional<ValueId> fused = fold_affine(r, op, a, b);
  if (!fused && commutes) fused = fold_affine(r, op, b, a);
  if (!fused) fused = scale_operand(r, op, a, b);
  if (fused || op.bounds != Bounds{}) return fused;
  if (op.kind == Kind::Div) return fuse_normalization(r, a, b);
  if (op.kind == Kind::Mul) fused = fuse_gate(r, a, b);
  return fused || op.kind != Kind::Mul ? fused : fuse_gate(r, b, a);
}

}  // namespace

void fuse_float(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) -> std::optional<ValueId> {
    const auto* op = node.as<Binary>();
    if (op == nullptr || r.element(node.output) != DType::Float32) return {};
    const std::optional<ValueId> fused = fuse(r, *op, node.inputs[0], node.inputs[1]);
    // A constant of higher rank may have added axes of size 1.
    return fused ? std::optional(reshape(r, *fused, r.shape(node.output))) : std::nullopt;
  });
}

}  // namespace isobit
