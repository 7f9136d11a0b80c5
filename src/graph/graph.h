#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "graph/constant.h"
#include "graph/op.h"

namespace isobit {

/// A position in `Graph::values`.
using ValueId = std::int32_t;
using ValueIds = std::vector<ValueId>;
/// A position in `Graph::sources`.
using SourceId = std::int32_t;

struct Value {
  Type type;
  /// Null unless the value is known before any run.
  std::shared_ptr<const Constant> constant;
};

struct Node {
  Op op;
  ValueIds inputs;
  ValueId output = 0;
  /// The nodes of the model's file that this one stands for, in increasing order.
  std::vector<SourceId> sources;

  /// Null if the op is another.
  template <class Known>
  const Known* as() const {
    return std::get_if<Known>(&op);
  }
};

/// A node as the model's file has it. Profiles and errors speak of these.
struct Source {
  std::string name;
  std::string op;
};

/// "node 'name' (OP)" for the first of `ids`, for messages.
std::string describe(const std::vector<Source>& sources, const std::vector<SourceId>& ids);

/// The names of some sources, and their ops joined by '+', for reports.
std::pair<std::vector<std::string>, std::string> names_and_ops(const std::vector<Source>& sources,
                                                               const std::vector<SourceId>& ids);

/// An input or output of a graph.
struct Port {
  std::string name;
  ValueId value = 0;
};

/// A computation with static shapes. Each value is written once, and each node comes after those
/// that it reads.
struct Graph {
  const Type& type(ValueId value) const { return values[value].type; }
  bool is_constant(ValueId value) const { return values[value].constant != nullptr; }
  std::vector<const Type*> types(const ValueIds& ids) const;

  std::vector<Type> port_types(const std::vector<Port>& ports) const;

  std::string describe(const Node& node) const { return isobit::describe(*sources, node.sources); }

  /// Deques, so that references stay valid while the graph grows.
  std::deque<Value> values;
  std::deque<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// Shared with nested graphs, and with those cut from this one.
  std::shared_ptr<std::vector<Source>> sources = std::make_shared<std::vector<Source>>();
};

ValueIds values_of(std::span<const Port> ports);

/// The graphs nested in a node, to read or to replace.
std::vector<std::shared_ptr<const Graph>*> nested_graphs(Op& op);

/// Throws unless the graph keeps the rules above and those of its ops.
void verify(const Graph& graph);

/// Removes the nodes whose results are constant or unused.
void prune(Graph& graph);

/// For each value, the one that holds its bytes: itself, unless it is a reshape of another.
ValueIds reshape_roots(const Graph& graph);

/// For each value, how many nodes' inputs and graph outputs name it.
std::vector<int> count_uses(const Graph& graph);

}  // namespace isobit
