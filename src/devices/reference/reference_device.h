#pragma once

#include "runtime/device.h"

namespace isobit {

/// Runs each node by itself, with its op's own `evaluate`. Its results are the specification.
std::shared_ptr<const Device> make_reference_device();

/// The reference's launch for one node, for any host device that has nothing faster.
Launch reference_launch(const Graph& graph, const Node& node);

}  // namespace isobit
