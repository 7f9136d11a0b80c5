#pragma once

#include <string_view>

#include "graph/builder.h"

namespace isobit {

/// NumPy's einsum on plain values, as matrix products taken from left to right.
ValueId einsum(Builder& b, std::string_view equation, const ValueIds& operands);

}  // namespace isobit
