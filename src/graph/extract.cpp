#include "graph/extract.h"

#include <ranges>
#include <unordered_map>
#include <unordered_set>

namespace isobit {

Extract extract(const Graph& graph, std::pair<std::size_t, std::size_t> range,
                const ValueIds& parameters, const ValueIds& results,
                const std::function<bool(ValueId)>& is_given) {
  // Walking back ends once nothing is missing, so cutting a long graph into many parts is linear.
  const std::unordered_set<ValueId> is_parameter(parameters.begin(), parameters.end());
  std::unordered_set<ValueId> missing;
  const auto need = [&](ValueId value) {
    if (!graph.is_constant(value) && !is_parameter.contains(value) &&
        !(is_given && is_given(value))) {
      missing.insert(value);
    }
  };
  for (const ValueId value : results) need(value);
  std::vector<const Node*> nodes;
  for (std::size_t i = range.second; i > range.first && !missing.empty(); --i) {
    const Node& node = graph.nodes[i - 1];
    if (missing.erase(node.output) == 0) continue;
    nodes.push_back(&node);
    for (const ValueId input : node.inputs) need(input);
  }

  Extract part{.graph = {.sources = graph.sources}};
  std::unordered_map<ValueId, ValueId> renamed;
  const auto define = [&](ValueId value) {
    part.graph.values.push_back(graph.values[value]);
    return renamed[value] = static_cast<ValueId>(part.graph.values.size() - 1);
  };
  const auto use = [&](ValueId value) {
    if (const auto known = renamed.find(value); known != renamed.end()) return known->second;
    if (graph.is_constant(value)) return define(value);
    part.captures.push_back(value);
    return part.graph.inputs.emplace_back(Port{.value = define(value)}).value;
  };
  for (const ValueId value : parameters) part.graph.inputs.push_back({.value = define(value)});
  for (const Node* node : std::views::reverse(nodes)) {
    Node copy = *node;
    for (ValueId& input : copy.inputs) input = use(input);
    copy.output = define(copy.output);
    part.graph.nodes.push_back(std::move(copy));
  }
  for (const ValueId value : results) part.graph.outputs.push_back({.value = use(value)});
  return part;
}

}  // namespace isobit
