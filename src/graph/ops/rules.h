#pragma once

#include "graph/tensor.h"
#include "graph/text.h"

// Checks that the shape rules share.

namespace isobit {

inline void require_operands(Types inputs, std::size_t count) {
  require(inputs.size() == count, "{} inputs given where {} are needed", inputs.size(), count);
}

inline void require_rank(const Type& type, Index rank, std::string_view role) {
  require(type.rank() == rank, "the {} is {}, but must have rank {}", role, type, rank);
}

inline void require_axis(const Type& type, Index axis) {
  require(axis >= 0 && axis < type.rank(), "{} has no axis {}", type, axis);
}

/// Counts a negative index from the end. Indices are data, so one out of range is the caller's
/// error.
inline Index resolve_index(Index index, Index size) {
  if (index < -size || index >= size) {
    fail(ErrorCode::InvalidArgument, "index {} is out of range for an axis of {}", index, size);
  }
  return index < 0 ? index + size : index;
}

inline void require_same(const Element& a, const Element& b) {
  require(a == b, "the types {} and {} differ", a, b);
}

/// An activation: 8 or 16 bits, with one scale.
inline bool is_activation(const Element& element) {
  return element.per_tensor() && size_of(element.dtype) <= 2;
}

/// For ops that compute: both are quantised activations, or both are the same plain type.
inline void require_compatible(const Element& input, const Element& output) {
  require_supported(
      input.quantized() ? is_activation(input) && is_activation(output) : input == output,
      "{} cannot give {}", input, output);
}

/// For ops that move elements about, which a scale for each channel would not follow.
inline void require_movable(const Element& element) {
  require_supported(!element.per_axis(), "a tensor with per-channel scales cannot be rearranged");
}

}  // namespace isobit
