#pragma once

#include <optional>

#include "graph/builder.h"

namespace isobit {

/// For a float constant that was dequantised and then only moved about: the quantised constant of
/// the same shape and the same real values.
std::optional<ValueId> quantized_constant(Builder& b, ValueId x);

/// Where an axis of `from` ends up after a `Reshape` or a `StridedCopy`, if it stays whole and in
/// order. The axis must be longer than 1.
std::optional<Index> follow_axis(const Op& move, const Shape& from, Index axis);

/// A float constant as a scalar of `element`, if that holds its one value exactly.
std::optional<ValueId> exact_scalar(Builder& b, ValueId x, const Element& element);

}  // namespace isobit
