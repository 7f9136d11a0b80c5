#pragma once

#include "graph/builder.h"

// Rearrangements, as reshapes and strided copies. Negative axes count from the end.

namespace isobit {

/// One dimension may be -1, to be inferred.
ValueId reshape(Builder& b, ValueId x, Shape shape);

/// The same bytes with another meaning, such as without their scale.
ValueId reinterpret(Builder& b, ValueId x, const Element& element);

/// Removes the given axes, which must have size 1.
ValueId squeeze(Builder& b, ValueId x, const Indices& axes);

/// Inserts axes of size 1, at the given positions of the result.
ValueId unsqueeze(Builder& b, ValueId x, const Indices& axes);

/// Prepends axes of size 1 up to `rank`.
ValueId with_rank(Builder& b, ValueId x, Index rank);

/// Axis i of the result is axis permutation[i] of x.
ValueId transpose(Builder& b, ValueId x, Indices permutation);

/// `count` positions along one axis, from `start` in steps of `step`.
struct Range {
  Index start = 0;
  Index count = 0;
  Index step = 1;

  /// Python's `[begin:end:step]` on an axis of `size`: negative bounds count from the end, and
  /// any bound is held within the axis.
  static Range of_slice(Index begin, Index end, Index step, Index size);
};

/// Takes one range for each axis.
ValueId slice(Builder& b, ValueId x, const std::vector<Range>& ranges);
ValueId slice(Builder& b, ValueId x, Index axis, const Range& range);

/// Cuts x into consecutive parts of the given sizes, which must cover the axis.
ValueIds split(Builder& b, ValueId x, Index axis, const Indices& sizes);

ValueId concat(Builder& b, const ValueIds& parts, Index axis);

/// Joins the parts along a new axis.
ValueId stack(Builder& b, ValueIds parts, Index axis);

ValueId broadcast_to(Builder& b, ValueId x, const Shape& shape);
ValueId tile(Builder& b, ValueId x, const Indices& repeats);

/// A constant with every element equal to `real`.
ValueId filled(Builder& b, const Type& type, double real);

/// Sorts axes, counts negative ones from the end and drops repeats.
Indices resolve_axes(Indices axes, Index rank);

}  // namespace isobit
