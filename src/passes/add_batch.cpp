#include <algorithm>

#include "graph/compose/layout.h"
#include "passes/passes.h"

namespace isobit {
namespace {

/// Rebuilds a graph so that each value that depends on a batched input gains a first axis.
class Batcher {
 public:
  Batcher(const Graph& single, Graph& batched, Index batch)
      : single_(single), b(batched), batch_(batch), values_(single.values.size()) {
    batched.sources = single.sources;
  }

  void add_input(const Port& port, bool is_batched) {
    Type type = single_.type(port.value);
    if (is_batched) type.shape = public_shape(type.shape);
    const ValueId value = b.input(port.name, type);
    values_[port.value] = {is_batched ? with_batch_axis(value, port.value) : value, is_batched};
  }

  void add_node(const Node& node) {
    b.attribute_to(node.sources);
    const Element& element = single_.type(node.output).element;
    ValueIds inputs;
    for (const ValueId input : node.inputs) inputs.push_back(value_of(input));
    if (std::ranges::none_of(node.inputs, [&](ValueId input) { return is_batched(input); })) {
      values_[node.output] = {b.add(node.op, inputs, element), false};
      return;
    }
    const std::optional<Op> op = batched_op(node, inputs);
    require_supported(op && !element.per_axis(), "{} cannot be run in a batch",
                      single_.describe(node));
    values_[node.output] = {with_batch_axis(b.add(*op, inputs, element), node.output), true};
  }

  void add_output(const Port& port) {
    b.output(port.name,
             reshape(b, repeated(port.value), public_shape(single_.type(port.value).shape)));
  }

 private:
  struct Mapped {
    std::optional<ValueId> value;
    bool is_batched = false;
  };

  bool is_batched(ValueId old) const { return values_[old].is_batched; }

  ValueId value_of(ValueId old) {
    std::optional<ValueId>& value = values_[old].value;
    if (!value) {
      value = b.placeholder(single_.type(old));
      b.graph().values[*value].constant = single_.values[old].constant;
    }
    return *value;
  }

  Shape public_shape(Shape shape) const {
    if (shape.empty() || shape[0] != 1) shape.insert(shape.begin(), 1);
    shape[0] = batch_;
    return shape;
  }

  Shape batched_shape(ValueId old) const { return stacked(single_.type(old), batch_).shape; }
  ValueId with_batch_axis(ValueId value, ValueId old) {
    return reshape(b, value, batched_shape(old));
  }
  ValueId repeated(ValueId old) { return broadcast_to(b, value_of(old), batched_shape(old)); }

  /// The op that does the same for each entry of the batch. Adjusts `inputs` to suit it.
  std::optional<Op> batched_op(const Node& node, ValueIds& inputs) {
    const Type& first = single_.type(node.inputs[0]);
    const auto prepended = [](Indices list, Index head) {
      list.insert(list.begin(), head);
      return list;
    };
    if ((is_elementwise(node.op) && !is_one_of<Table>(node.op)) || is_one_of<MatMul>(node.op)) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!is_batched(node.inputs[i])) continue;
        Shape shape = single_.type(node.inputs[i]).shape;
        shape.insert(shape.begin(), single_.type(node.output).rank() - std::ssize(shape), 1);
        inputs[i] = reshape(b, inputs[i], prepended(shape, batch_));
      }
      return node.op;
    }
    if (const auto* concat = node.as<Concat>()) {
      std::ranges::transform(node.inputs, inputs.begin(),
                             [&](ValueId old) { return repeated(old); });
      return Concat{concat->axis + 1};
    }
    if (const auto* gather = node.as<Gather>(); gather != nullptr && !is_batched(node.inputs[0])) {
      return gather->axis == 0 ? std::optional(node.op) : std::nullopt;
    }

    // The other ops may have only their first input in the batch.
    const auto rest = std::span(node.inputs).subspan(1);
    if (std::ranges::any_of(rest, [&](ValueId input) { return is_batched(input); })) return {};
    if (is_one_of<Conv, Pool, Resize>(node.op)) {
      Shape images = first.shape;
      images[0] *= batch_;
      inputs[0] = reshape(b, inputs[0], images);
      return node.op;
    }
    if (is_one_of<Table, Normalize, Fourier>(node.op)) return node.op;
    if (node.as<Reshape>() != nullptr) return Reshape{batched_shape(node.output)};
    if (const auto* copy = node.as<StridedCopy>()) {
      return StridedCopy{prepended(copy->shape, batch_), prepended(copy->strides, first.elements()),
                         copy->offset};
    }
    if (const auto* pad = node.as<Pad>())
      return Pad{prepended(pad->before, 0), prepended(pad->after, 0)};
    if (const auto* reduce = node.as<Reduce>()) {
      Reduce shifted = *reduce;
      for (Index& axis : shifted.axes) ++axis;
      return shifted;
    }
    // What remains of ours works along one axis, and treats the axes before it alike.
    return std::visit(
        [](const auto& op) -> std::optional<Op> {
          if constexpr (requires { op.axis; }) {
            auto shifted = op;
            ++shifted.axis;
            return shifted;
          }
          return {};
        },
        node.op);
  }

  const Graph& single_;
  Builder b;  // NOLINT(readability-identifier-naming)
  Index batch_;
  std::vector<Mapped> values_;
};

}  // namespace

Graph add_batch(const Graph& single, const std::vector<bool>& is_batched, Index batch) {
  Graph batched;
  Batcher batcher(single, batched, batch);
  for (std::size_t i = 0; i < single.inputs.size(); ++i)
    batcher.add_input(single.inputs[i], is_batched[i]);
  for (const Node& node : single.nodes) batcher.add_node(node);
  for (const Port& output : single.outputs) batcher.add_output(output);
  simplify_layout(batched);
  verify(batched);
  return batched;
}

}  // namespace isobit
