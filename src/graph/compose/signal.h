#pragma once

#include "graph/builder.h"

// Signals are float32 [..., 1] if real, and [..., 2] if complex.

namespace isobit {

struct Transform {
  /// Counts the last axis, and cannot be it.
  Index axis = -2;
  /// The signal is first cut, or padded with zeros, to this length.
  Index length = 0;
  /// The inverse divides by the length.
  bool inverse = false;
  /// The spectrum is only the first length / 2 + 1 bins. An inverse then gives a real signal.
  bool one_sided = false;
};

/// The discrete Fourier transform along one axis.
ValueId fourier(Builder& b, ValueId x, const Transform& transform);

/// The absolute values of a complex signal, without its last axis.
ValueId magnitude(Builder& b, ValueId x);

}  // namespace isobit
