#pragma once

#include "graph/builder.h"

// Reading and writing by position. Indices are plain integers of any width. Negative ones count
// from the end, and one that is out of range is an error of the run. The data may be quantised.

namespace isobit {

/// The int64 constant 0, step, 2 * step... of `shape[axis]` elements, shaped to broadcast against
/// `shape`.
ValueId positions(Builder& b, const Shape& shape, Index axis, Index step = 1);

ValueId reverse(Builder& b, ValueId x, Index axis);

/// Reverses the first `lengths[i]` elements along `time_axis`, for each i along `batch_axis`.
ValueId reverse_sequences(Builder& b, ValueId x, ValueId lengths, Index time_axis,
                          Index batch_axis);

/// Replaces `axis` of x by the shape of the indices, less the first `batch_axes` axes, which x and
/// the indices share.
ValueId gather(Builder& b, ValueId x, ValueId indices, Index axis, Index batch_axes = 0);

/// The last axis of the indices holds coordinates along the axes of x after the shared ones.
ValueId gather_nd(Builder& b, ValueId x, ValueId indices, Index batch_axes = 0);
ValueId scatter_nd(Builder& b, Scatter::Kind kind, ValueId x, ValueId indices, ValueId updates);

/// Each index stands for its own position in x, but for the coordinate along `axis`.
ValueId gather_elements(Builder& b, ValueId x, ValueId indices, Index axis);
ValueId scatter_elements(Builder& b, Scatter::Kind kind, ValueId x, ValueId indices,
                         ValueId updates, Index axis);

/// Adds an axis of `depth`, holding the scalar `on` at each index and `off` elsewhere. An index
/// outside 0 to depth - 1 selects nothing.
ValueId one_hot(Builder& b, ValueId indices, Index depth, Index axis, ValueId on, ValueId off);

/// An exclusive result leaves out each element itself.
ValueId accumulate(Builder& b, Accumulate op, ValueId x, bool exclusive, bool backwards);

struct Ranked {
  ValueId values;
  /// int64.
  ValueId positions;
};

Ranked top_k(Builder& b, ValueId x, Index axis, Index count, bool greatest = true);

/// The flat int64 positions of the elements that are not zero. Their number ends a stage.
ValueId nonzero_positions(Builder& b, ValueId x);

/// The same as coordinates, [count, rank].
ValueId nonzero(Builder& b, ValueId x);

}  // namespace isobit
