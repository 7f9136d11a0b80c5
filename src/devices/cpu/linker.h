#pragma once

#include "devices/cpu/chain.h"
#include "devices/cpu/stages/lowering.h"

namespace isobit::cpu {

/// A link for each node that does any work, unless the link before absorbs it. One that has no fast
/// kernel has no stage. `roots` is the graph's `reshape_roots`.
std::vector<Link> link_nodes(const Lowering& lowering, const ValueIds& roots);

}  // namespace isobit::cpu
