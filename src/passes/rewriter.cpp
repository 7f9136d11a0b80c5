#include "passes/rewriter.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace isobit {
namespace {

/// Enough to name any real fusion. It keeps a chain of thousands of folded nodes linear.
constexpr std::size_t kMostSources = 32;

}  // namespace

const Node* Rewriter::producer(ValueId value) {
  producers_.resize(graph().values.size());
  for (; indexed_nodes_ < graph().nodes.size(); ++indexed_nodes_) {
    const Node& node = graph().nodes[indexed_nodes_];
    producers_[node.output] = &node;
  }
  return producers_[value];
}

void Rewriter::absorb(const Node& node) {
  std::vector<SourceId> merged;
  std::ranges::set_union(sources(), node.sources, std::back_inserter(merged));
  merged.resize(std::min(merged.size(), kMostSources));
  attribute_to(std::move(merged));
}

void Rewriter::release(ValueIds values) {
  while (!values.empty()) {
    const ValueId value = values.back();
    values.pop_back();
    if (--uses_[value] > 0) continue;
    if (const Node* dead = producer(value)) {
      values.insert(values.end(), dead->inputs.begin(), dead->inputs.end());
    }
  }
}

ValueId Rewriter::offer(Node node, const Rule& rule) {
  attribute_to(node.sources);
  const std::size_t first_added = graph().nodes.size();
  const std::optional<ValueId> replacement = rule(*this, node);
  uses_.resize(graph().values.size());
  for (std::size_t i = first_added; i < graph().nodes.size(); ++i) {
    for (const ValueId input : graph().nodes[i].inputs) ++uses_[input];
  }
  if (!replacement) return graph().nodes.emplace_back(std::move(node)).output;

  require(type(*replacement) == type(node.output), "a rewrite of {} changed {} to {}",
          graph().describe(node), type(node.output), type(*replacement));
  uses_[*replacement] += uses_[node.output];
  release(std::move(node.inputs));
  return *replacement;
}

void rewrite(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph);
  ValueIds current(graph.values.size());
  std::iota(current.begin(), current.end(), 0);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (ValueId& input : node.inputs) input = current[input];
    const ValueId output = node.output;
    current[output] = rewriter.offer(std::move(node), rule);
  }
  for (Port& output : graph.outputs) output.value = current[output.value];
  prune(graph);
}

}  // namespace isobit
