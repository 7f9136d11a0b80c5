#include "graph/graph.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "graph/text.h"

namespace isobit {

std::vector<const Type*> Graph::types(const ValueIds& ids) const {
  std::vector<const Type*> result(ids.size());
  std::ranges::transform(ids, result.begin(), [&](ValueId id) { return &type(id); });
  return result;
}

std::vector<Type> Graph::port_types(const std::vector<Port>& ports) const {
  std::vector<Type> result(ports.size());
  std::ranges::transform(ports, result.begin(), [&](const Port& port) { return type(port.value); });
  return result;
}

std::string describe(const std::vector<Source>& sources, const std::vector<SourceId>& ids) {
  if (ids.empty()) return "an unnamed node";
  const Source& source = sources[ids.front()];
  return text("node '{}' ({})", source.name, source.op);
}

std::pair<std::vector<std::string>, std::string> names_and_ops(const std::vector<Source>& sources,
                                                               const std::vector<SourceId>& ids) {
  std::vector<std::string> names;
  std::vector<std::string> ops;
  for (const SourceId id : ids) {
    names.push_back(sources[id].name);
    ops.push_back(sources[id].op);
  }
  return {std::move(names), join(ops, "+")};
}

ValueIds values_of(std::span<const Port> ports) {
  ValueIds values(ports.size());
  std::ranges::transform(ports, values.begin(), &Port::value);
  return values;
}

std::vector<std::shared_ptr<const Graph>*> nested_graphs(Op& op) {
  if (auto* branch = std::get_if<If>(&op)) return {&branch->if_true, &branch->if_false};
  if (auto* loop = std::get_if<Loop>(&op)) return {&loop->body};
  return {};
}

void verify(const Graph& graph) {
  std::vector<bool> written(graph.values.size());
  const auto check_exists = [&](ValueId value) {
    require(value >= 0 && value < std::ssize(graph.values), "value {} does not exist", value);
  };
  const auto read = [&](ValueId value) {
    check_exists(value);
    require(written[value] || graph.is_constant(value), "value {} is read before it is written",
            value);
  };
  const auto write = [&](ValueId value) {
    check_exists(value);
    require(!written[value], "value {} is written twice", value);
    written[value] = true;
  };

  for (const Port& input : graph.inputs) write(input.value);
  for (const Node& node : graph.nodes) {
    in_context([&] { return graph.describe(node); },
               [&] {
                 std::ranges::for_each(node.inputs, read);
                 write(node.output);
                 const Type& declared = graph.type(node.output);
                 const Type inferred = infer(node.op, graph.types(node.inputs), declared.element);
                 require(inferred == declared, "its output is {}, but must be {}", declared,
                         inferred);
               });
  }
  for (const Port& output : graph.outputs) read(output.value);
}

void prune(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  const auto need = [&](ValueId value) { needed[value] = !graph.is_constant(value); };
  for (const Port& output : graph.outputs) need(output.value);
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (needed[node.output]) std::ranges::for_each(node.inputs, need);
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !needed[node.output]; });
}

ValueIds reshape_roots(const Graph& graph) {
  ValueIds roots(graph.values.size());
  std::iota(roots.begin(), roots.end(), 0);
  for (const Node& node : graph.nodes) {
    if (node.as<Reshape>() != nullptr) roots[node.output] = roots[node.inputs[0]];
  }
  return roots;
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  for (const Port& output : graph.outputs) ++uses[output.value];
  return uses;
}

}  // namespace isobit
