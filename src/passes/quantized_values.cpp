#include "passes/quantized_values.h"

#include <algorithm>
#include <map>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "graph/compose/quantized_constant.h"
#include "graph/ops/rules.h"

namespace isobit {
namespace {

/// A reshape that changes only what the stored values mean.
bool relabels(const Rewriter& r, const Node& node) {
  const Type& from = r.type(node.inputs[0]);
  const Type& to = r.type(node.output);
  return node.as<Reshape>() != nullptr && from.shape == to.shape && from.dtype() == to.dtype() &&
         from.element != to.element;
}

/// The activation that x stands for. A format whose integers are plain between its quantised ops
/// hides one by relabelling it, as it does by dequantising.
std::optional<ValueId> underlying(Rewriter& r, ValueId x) {
  if (is_float(r.dtype(x))) return quantized_activation(r, x);
  const Element& element = r.element(x);
  const Node* node = r.producer(x);
  const bool is_bare = !element.per_axis() && element.scale() == 1 && element.zero_point() == 0;
  if (is_bare && node != nullptr && relabels(r, *node) &&
      is_activation(r.element(node->inputs[0]))) {
    return node->inputs[0];
  }
  return {};
}

bool lies_on_steps(const Bounds& bounds, float scale) {
  const auto is_whole = [&](float bound) {
    return to_steps(bound, scale, Ties::ToEven) * scale == bound;
  };
  return is_whole(bounds.low) && is_whole(bounds.high);
}

/// The node's result from the activation `x` under its first input.
std::optional<ValueId> apply_to_stored(Rewriter& r, const Node& node, ValueId x) {
  const Element& element = r.element(x);
  const bool is_real = is_float(r.dtype(node.output));
  ValueIds inputs = node.inputs;
  inputs[0] = x;
  if (const auto* limit = node.as<Clamp>()) {
    if (!is_real || !lies_on_steps(limit->bounds, element.scale())) return {};
    return clamp(r, x, limit->bounds);
  }
  if (node.as<Pad>() != nullptr) {
    const std::optional<ValueId> fill =
        is_real ? exact_scalar(r, inputs[1], element) : reinterpret(r, inputs[1], element);
    if (!fill) return {};
    inputs[1] = *fill;
  }
  if (node.as<Concat>() != nullptr) {
    for (ValueId& part : std::span(inputs).subspan(1)) {
      const std::optional<ValueId> stored = underlying(r, part);
      if (!stored || r.element(*stored) != element) return {};
      part = *stored;
    }
  }
  return r.add(node.op, std::move(inputs));
}

std::optional<ValueId> sink(Rewriter& r, const Node& node) {
  const Element& element = r.element(node.output);
  if (relabels(r, node)) {
    const Node* inner = r.producer(node.inputs[0]);
    if (inner == nullptr || !relabels(r, *inner)) return {};
    return reinterpret(r, inner->inputs[0], element);
  }
  // Interpolating stored values does not depend on their scale.
  const bool may_pass = only_picks(r, node) || is_one_of<Clamp, Pad, Concat>(node.op) ||
                        (node.as<Resize>() != nullptr && element.quantized());
  const std::optional<ValueId> x = may_pass ? underlying(r, node.inputs[0]) : std::nullopt;
  const std::optional<ValueId> y = x ? apply_to_stored(r, node, *x) : std::nullopt;
  if (!y) return {};
  return is_float(element.dtype) ? convert(r, *y, {element}) : reinterpret(r, *y, element);
}

}  // namespace

std::optional<ValueId> quantized_source(Rewriter& r, ValueId x) {
  if (r.dtype(x) != DType::Float32) return {};
  if (r.is_constant(x)) return quantized_constant(r, x);
  const Node* node = r.producer<Convert>(x);
  if (node == nullptr || r.element(node->inputs[0]).per_axis()) return {};
  return node->inputs[0];
}

std::optional<ValueId> quantized_activation(Rewriter& r, ValueId x) {
  const std::optional<ValueId> source = quantized_source(r, x);
  return source && is_activation(r.element(*source)) ? source : std::nullopt;
}

bool only_picks(const Rewriter& r, const Node& node) {
  const Type& input = r.type(node.inputs[0]);
  if (input.element != r.element(node.output) || input.elements() == 0) return false;
  if (const auto* pool = node.as<Pool>()) return pool->kind == Pool::Kind::Max;
  if (const auto* reduce = node.as<Reduce>()) return reduce->kind >= Reduce::Kind::Min;
  if (const auto* resize = node.as<Resize>()) {
    const auto is_nearest = [](const Resize::Sample& sample) { return sample.low == sample.high; };
    return std::ranges::all_of(resize->rows, is_nearest) &&
           std::ranges::all_of(resize->columns, is_nearest);
  }
  return is_one_of<Reshape, StridedCopy, Gather>(node.op);
}

void sink_dequantization(Graph& graph) {
  // Each reader of a value may have its own conversions and transposes. Equal ones are merged.
  std::map<Fingerprint, ValueId> results;
  rewrite(graph, [&](Rewriter& r, const Node& node) -> std::optional<ValueId> {
    if (!is_one_of<Convert, StridedCopy>(node.op)) return sink(r, node);
    const Fingerprint key = Fingerprint::of(node.op, node.inputs, r.element(node.output));
    if (const auto known = results.find(key); known != results.end()) return known->second;
    const std::optional<ValueId> sunk = sink(r, node);
    results[key] = sunk.value_or(node.output);
    return sunk;
  });
}

}  // namespace isobit
