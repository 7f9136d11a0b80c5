#pragma once

#include <optional>

#include "graph/ops/movement.h"

namespace isobit {

/// One copy that does what `inner` and then `outer` do, if there is one. Its elements come in the
/// order of `outer`'s, but its axes may be split differently.
std::optional<StridedCopy> compose_copies(const StridedCopy& inner, const StridedCopy& outer);

/// The order in which a copy's axes lie in its input, outermost first. It is sorted unless the
/// copy transposes.
Indices source_order(const StridedCopy& copy);

}  // namespace isobit
