#pragma once

#include <functional>

#include "graph/graph.h"

namespace isobit {

/// A part of a graph as a graph of its own.
struct Extract {
  /// Its inputs are the parameters and then the captures.
  Graph graph;
  /// The other values of the original that it reads.
  ValueIds captures;
};

/// Copies those of the nodes in the half-open `range` that `results` depend on. It looks no
/// further back than the parameters, and the values for which `is_given` holds.
Extract extract(const Graph& graph, std::pair<std::size_t, std::size_t> range,
                const ValueIds& parameters, const ValueIds& results,
                const std::function<bool(ValueId)>& is_given = {});

}  // namespace isobit
