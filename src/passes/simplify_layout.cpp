#include <algorithm>

#include "graph/compose/layout.h"
#include "passes/compose_copies.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace isobit {
namespace {

/// The value under a reshape that keeps the element. Reshapes never stack, as this pass merges
/// them.
ValueId unshaped(Rewriter& r, ValueId x) {
  const Node* node = r.producer<Reshape>(x);
  return node != nullptr && r.element(node->inputs[0]) == r.element(x) ? node->inputs[0] : x;
}

/// Adds `copy` of x in its simplest form: merged with the copy that made x, or as a reshape.
ValueId add_copy(Rewriter& r, ValueId x, StridedCopy copy) {
  const Shape shape = copy.shape;
  x = unshaped(r, x);
  if (const Node* inner = r.producer<StridedCopy>(x); inner != nullptr && product(shape) > 0) {
    if (auto merged = compose_copies(*inner->as<StridedCopy>(), copy)) {
      x = unshaped(r, inner->inputs[0]);
      copy = *std::move(merged);
    }
  }
  const StridedCopy flat = copy.coalesced();
  const bool is_identity = flat.shape == Shape{r.type(x).elements()} && flat.strides[0] == 1;
  return reshape(r, is_identity ? x : r.add(std::move(copy), {x}), shape);
}

ValueId add_transpose(Rewriter& r, ValueId x, const Indices& permutation) {
  Shape shape = r.shape(x);
  shape.insert(shape.begin(), permutation.size() - shape.size(), 1);
  return add_copy(r, x, {permuted(shape, permutation), permuted(strides_of(shape), permutation)});
}

/// `source_order` for a copy whose result is seen as `shape`. Empty if its axes have no such order.
Indices reshaped_order(const StridedCopy& copy, const Shape& shape) {
  const auto whole = compose_copies(copy, {shape, strides_of(shape)});
  if (!whole) return {};
  // An axis that the copy splits, as a channel shuffle does, lies where its outermost part does.
  StridedCopy joined{shape, {}};
  std::size_t part = 0;
  for (const Index size : joined.shape) {
    joined.strides.push_back(whole->strides[part]);
    for (Index covered = whole->shape[part++]; covered < size; covered *= whole->shape[part++]) {
      joined.strides.back() = std::max(joined.strides.back(), whole->strides[part]);
    }
  }
  return source_order(joined);
}

/// The permutation that would undo the transposing part of the copy that made x.
std::optional<Indices> pending_order(Rewriter& r, ValueId x) {
  const Node* node = r.producer<StridedCopy>(unshaped(r, x));
  if (node == nullptr) return {};
  const StridedCopy& copy = *node->as<StridedCopy>();
  Indices order = copy.shape == r.shape(x) ? source_order(copy) : reshaped_order(copy, r.shape(x));
  if (std::ranges::is_sorted(order)) return {};
  return order;
}

/// The op that does the same on inputs transposed by `order`, if that is as cheap.
std::optional<Op> transposed_op(const Op& op, const Indices& order) {
  const Indices position = inverse(order);
  const Index last = std::ssize(order) - 1;
  if (is_elementwise(op)) return op;
  if (const auto* concat = std::get_if<Concat>(&op)) return Concat{position[concat->axis]};
  if (const auto* pad = std::get_if<Pad>(&op)) {
    return Pad{permuted(pad->before, order), permuted(pad->after, order)};
  }
  if (const auto* reduce = std::get_if<Reduce>(&op)) {
    return Reduce{reduce->kind, resolve_axes(permuted(position, reduce->axes), last + 1)};
  }
  if (const auto* arg = std::get_if<ArgReduce>(&op)) {
    return ArgReduce{position[arg->axis], arg->greatest};
  }
  if (const auto* softmax = std::get_if<Softmax>(&op);
      softmax != nullptr && softmax->axis != last) {
    return Softmax{position[softmax->axis]};
  }
  return {};
}

/// Turns op(transpose(x), ...) into transpose(op(x, ...)), unless that adds a large copy.
std::optional<ValueId> sink_transpose(Rewriter& r, const Node& node) {
  // The other inputs are tables and scalars.
  const bool has_one_operand = is_one_of<Table, Pad, Softmax>(node.op);
  ValueIds inputs = node.inputs;
  const auto operands = std::span(inputs).first(has_one_operand ? 1 : inputs.size());

  std::optional<Indices> order;
  Index saved = 0;
  Index added = 0;
  for (const ValueId operand : operands) {
    if (r.element(operand).per_axis()) return {};
    if (r.is_constant(operand)) continue;
    const bool has_full_rank = r.rank(operand) == r.rank(node.output);
    const auto pending = has_full_rank ? pending_order(r, operand) : std::nullopt;
    if (!order) order = pending;
    if (pending && pending == order) {
      saved += r.type(operand).elements();
    } else if (r.producer<StridedCopy>(unshaped(r, operand)) == nullptr) {
      added += r.type(operand).elements();
    }
  }
  if (!order || added >= saved || r.element(node.output).per_axis()) return {};
  std::optional<Op> op = transposed_op(node.op, *order);
  if (!op) return {};
  for (ValueId& operand : operands) operand = add_transpose(r, operand, *order);
  return add_transpose(r, r.add(*std::move(op), inputs, r.element(node.output)), inverse(*order));
}

}  // namespace

void simplify_layout(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) -> std::optional<ValueId> {
    const ValueId x = node.inputs[0];
    if (r.element(x).per_axis()) return {};
    if (const auto* copy = node.as<StridedCopy>()) return add_copy(r, x, *copy);
    if (const auto* view = node.as<Reshape>()) {
      if (r.element(x) != r.element(node.output)) return {};
      return reshape(r, unshaped(r, x), view->shape);
    }
    return sink_transpose(r, node);
  });
}

}  // namespace isobit
