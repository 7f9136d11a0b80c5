#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace isobit {
namespace {

/// Where an op keeps the limits of its result. Null if it has none.
Bounds* bounds_of(Op& op) {
  return std::visit(
      [](auto& known) -> Bounds* {
        if constexpr (requires { known.bounds; }) return &known.bounds;
        return nullptr;
      },
      op);
}

bool clamps_nothing(const Bounds& bounds, const Element& element) {
  if (!element.quantized()) return bounds == Bounds{};
  return saturate(bounds.low, element) == lowest(element.dtype) &&
         saturate(bounds.high, element) == highest(element.dtype);
}

std::optional<ValueId> fold_clamp(Rewriter& r, const Clamp& clamp, ValueId x) {
  if (clamps_nothing(clamp.bounds, r.element(x))) return x;
  const Node* reshape = r.has_one_use(x) ? r.producer<Reshape>(x) : nullptr;
  const ValueId inner = reshape != nullptr ? reshape->inputs[0] : x;
  const Node* producer = r.producer(inner);
  if (producer == nullptr || !r.has_one_use(inner) || r.element(inner) != r.element(x)) return {};
  Op op = producer->op;
  Bounds* bounds = bounds_of(op);
  if (bounds == nullptr) return {};
  *bounds = bounds->then(clamp.bounds);
  r.absorb(*producer);
  const ValueId clamped = r.add(std::move(op), producer->inputs, r.element(inner));
  return reshape != nullptr ? r.add(reshape->op, {clamped}) : clamped;
}

/// For a `Conv` or a `Pool` that takes its padding as zeros.
template <class Windowed>
std::optional<ValueId> fold_padding(Rewriter& r, const Node& node, Windowed op) {
  const Node* producer = r.producer<Pad>(node.inputs[0]);
  if (producer == nullptr) return {};
  const Pad& pad = *producer->as<Pad>();
  const bool is_spatial = pad.before[0] + pad.after[0] + pad.before[3] + pad.after[3] == 0;
  if (!is_spatial || r.uniform(producer->inputs[1]) != r.element(producer->output).zero_point()) {
    return {};
  }
  op.vertical.before += pad.before[1];
  op.vertical.after += pad.after[1];
  op.horizontal.before += pad.before[2];
  op.horizontal.after += pad.after[2];
  ValueIds inputs = node.inputs;
  inputs[0] = producer->inputs[0];
  return r.add(op, std::move(inputs), r.element(node.output));
}

std::optional<ValueId> simplify_pool(Rewriter& r, const Node& node, Pool pool) {
  const ValueId x = node.inputs[0];
  const bool is_max = pool.kind == Pool::Kind::Max;
  const auto is_plain = [](const Slide& slide) { return slide == Slide{.stride = slide.stride}; };
  const bool unpadded = is_plain(pool.vertical) && is_plain(pool.horizontal);
  if (unpadded && pool.height == r.shape(x)[1] && pool.width == r.shape(x)[2]) {
    if (r.type(x) == r.type(node.output)) return x;
    return r.add(Reduce{is_max ? Reduce::Kind::Max : Reduce::Kind::Mean, {1, 2}}, {x},
                 r.element(node.output));
  }
  if (is_max || (pool.kind == Pool::Kind::Average && !unpadded)) return {};
  pool.kind = Pool::Kind::AverageWithPadding;
  return fold_padding(r, node, pool);
}

}  // namespace

void fold_neighbors(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) -> std::optional<ValueId> {
    if (const auto* clamp = node.as<Clamp>()) return fold_clamp(r, *clamp, node.inputs[0]);
    if (const auto* conv = node.as<Conv>()) return fold_padding(r, node, *conv);
    if (const auto* pool = node.as<Pool>()) return simplify_pool(r, node, *pool);
    return {};
  });
}

}  // namespace isobit
