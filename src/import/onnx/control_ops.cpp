#include <algorithm>

#include "graph/compose/control.h"
#include "graph/compose/indexing.h"
#include "import/onnx/converters.h"
#include "import/onnx/tensors.h"

namespace isobit::onnx {
namespace {

Outputs if_op(const OpContext& c) {
  return if_else(
      c.b, c.input(0), [&] { return c.add_graph("then_branch", {}); },
      [&] { return c.add_graph("else_branch", {}); });
}

/// Splits a body's results into the carried values and the slices.
Turn turn_of(ValueId condition, std::span<const ValueId> results, std::size_t carried) {
  require(results.size() >= carried, "its body carries {} values, but gives {}", carried,
          results.size());
  const auto slices = results.begin() + static_cast<Index>(carried);
  return {condition, {results.begin(), slices}, {slices, results.end()}};
}

/// If a loop took no turn and its body could not be built, only the file knows of its stacks.
void add_empty_stacks(Builder& b, ValueIds& results, std::span<const FilePort> declared) {
  for (std::size_t i = results.size(); i < declared.size(); ++i) {
    const FilePort& port = declared[i];
    Type slice{port.type != DataType::Undefined ? working_dtype(port.type) : DType::Float32,
               port.shape.value_or(Shape())};
    std::ranges::replace(slice.shape, kOpen, 0);
    results.push_back(filled(b, stacked(slice, 0), 0));
  }
}

Outputs loop_op(const OpContext& c) {
  Builder& b = c.b;
  const FileGraph& graph = c.graph("body");
  require(graph.inputs.size() >= 2 && !graph.outputs.empty(), "its body has no condition");
  const ValueId yes = b.scalar(1, DType::Bool);
  // Exporters declare these two as scalars or as lists of one.
  const auto as_declared = [&](std::size_t i, ValueId scalar) {
    return reshape(b, scalar, Shape(graph.inputs[i].shape.value_or(Shape()).size(), 1));
  };
  const LoopBody body = [&](ValueId number, const ValueIds& carried) {
    ValueIds inputs = {as_declared(0, number), as_declared(1, yes)};
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    const ValueIds results = c.add_graph("body", inputs);
    return turn_of(results[0], std::span(results).subspan(1), carried.size());
  };
  ValueIds results =
      loop(b, c.optional_input(0), c.optional_input(1).value_or(yes), c.inputs(2), body);
  add_empty_stacks(b, results, std::span(graph.outputs).subspan(1));
  return results;
}

/// An entry of a list that defaults to zeros.
Index entry(const OpContext& c, std::string_view name, std::size_t i) {
  const auto* list = c.find<Indices>(name);
  require(list == nullptr || i < list->size(), "its {} are too few", name);
  return list != nullptr ? (*list)[i] : 0;
}

/// Scans along the sequences, and returns the states and the stacks.
ValueIds scan(const OpContext& c, const ValueIds& states, ValueIds sequences,
              std::string_view directions) {
  Builder& b = c.b;
  Indices axes;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    axes.push_back(resolve_axis(entry(c, "scan_input_axes", i), b.rank(sequences[i])));
    require(b.shape(sequences[i])[axes[i]] == b.shape(sequences[0])[axes[0]],
            "its sequences differ in length");
    if (entry(c, directions, i) != 0) sequences[i] = reverse(b, sequences[i], axes[i]);
  }
  const ValueId yes = b.scalar(1, DType::Bool);
  const LoopBody body = [&](ValueId number, const ValueIds& carried) {
    ValueIds inputs = carried;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      inputs.push_back(gather(b, sequences[i], number, axes[i]));
    }
    return turn_of(yes, c.add_graph("body", inputs), carried.size());
  };
  const Index length = b.shape(sequences[0])[axes[0]];
  ValueIds results = loop(b, integer_list(b, {length}), yes, states, body);
  add_empty_stacks(b, results, c.graph("body").outputs);

  for (std::size_t i = 0; i + states.size() < results.size(); ++i) {
    ValueId& pile = results[states.size() + i];
    if (entry(c, "scan_output_directions", i) != 0) pile = reverse(b, pile, 0);
    Indices order = axis_range(1, b.rank(pile));
    order.insert(order.begin() + resolve_axis(entry(c, "scan_output_axes", i), b.rank(pile)), 0);
    pile = transpose(b, pile, order);
  }
  return results;
}

Outputs scan_op(const OpContext& c) {
  const bool has_batch = c.opset() < 9;
  require_supported(!has_batch || !c.optional_input(0), "sequence_lens is not supported");
  const ValueIds inputs = c.inputs(has_batch ? 1 : 0);
  const auto count = c.attribute<Index>("num_scan_inputs");
  require(count > 0 && count <= std::ssize(inputs), "it cannot scan {} of its inputs", count);
  const auto run = [&](const ValueIds& all) {
    return scan(c, {all.begin(), all.end() - count}, {all.end() - count, all.end()},
                has_batch ? "directions" : "scan_input_directions");
  };
  if (!has_batch) return run(inputs);

  // Opset 8 scans each entry of a batch apart.
  const ValueId yes = c.b.scalar(1, DType::Bool);
  const LoopBody each = [&](ValueId number, const ValueIds& /*carried*/) {
    ValueIds entries = inputs;
    for (ValueId& value : entries) value = gather(c.b, value, number, 0);
    return turn_of(yes, run(entries), 0);
  };
  require(c.b.rank(inputs[0]) > 0, "its inputs have no batch");
  return loop(c.b, integer_list(c.b, {c.b.shape(inputs[0])[0]}), yes, {}, each);
}

}  // namespace

Converters control_converters() { return {{"If", if_op}, {"Loop", loop_op}, {"Scan", scan_op}}; }

}  // namespace isobit::onnx
