#include "passes/passes.h"

namespace isobit {

void optimize(Graph& graph) {
  prune(graph);
  for (Node& node : graph.nodes) {
    for (std::shared_ptr<const Graph>* nested : nested_graphs(node.op)) {
      auto copy = std::make_shared<Graph>(**nested);
      optimize(*copy);
      *nested = std::move(copy);
    }
  }
  fold_quantization(graph);
  simplify_layout(graph);
  // Clamps go into their producers first, where they are free, rather than into a later table.
  fold_neighbors(graph);
  store_activations_as(graph, DType::Int8);
  // After the tables, so that what they hold does not depend on which patterns we know.
  fuse_float(graph);
  fold_neighbors(graph);
  verify(graph);
}

}  // namespace isobit
