#pragma once

#include <functional>
#include <optional>

#include "graph/builder.h"

namespace isobit {

class Rewriter;

/// Looks at a node and, through its inputs, at what came before. Returns a value of the same type
/// to use in its place, or nothing to keep the node.
using Rule = std::function<std::optional<ValueId>(Rewriter&, const Node&)>;

/// Offers each node to `rule` once, in order, and prunes the graph. Takes linear time.
void rewrite(Graph& graph, const Rule& rule);

/// A builder that also knows the part of the graph that is already rewritten.
class Rewriter : public Builder {
 public:
  /// The node that writes `value`. Null for an input of the graph or a stored constant.
  const Node* producer(ValueId value);

  /// The same, if its op is `Known`.
  template <class Known>
  const Node* producer(ValueId value) {
    const Node* node = producer(value);
    return node != nullptr && node->as<Known>() != nullptr ? node : nullptr;
  }

  bool has_one_use(ValueId value) const { return value < std::ssize(uses_) && uses_[value] == 1; }

  /// Says that the nodes added from now on also do the work of `node`.
  void absorb(const Node& node);

 private:
  friend void rewrite(Graph& graph, const Rule& rule);

  explicit Rewriter(Graph& graph) : Builder(graph), uses_(count_uses(graph)) {}

  /// Returns the value that now stands for the node's output.
  ValueId offer(Node node, const Rule& rule);
  void release(ValueIds values);

  std::vector<int> uses_;
  std::vector<const Node*> producers_;
  std::size_t indexed_nodes_ = 0;
};

}  // namespace isobit
