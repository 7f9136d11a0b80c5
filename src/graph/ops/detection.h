#pragma once

#include <string_view>

#include "graph/tensor.h"

namespace isobit {

/// Greedy non-maximum suppression, for each image and class apart. It takes float32
/// (boxes [images, n, 4], scores [images, classes, n], limits [3]). A box is two opposite corners.
/// The limits are the overlap (intersection over union) past which a better box suppresses another,
/// the score that a box must exceed, and the sigma of soft suppression, or 0.
///
/// It gives int32 [images, classes, n, 2]: the position of each chosen box and the bits of its
/// score, best first and the earlier of equals first, and then (-1, 0). The whole length is given
/// so that it can serve as the queue of candidates.
struct Suppress {
  static constexpr std::string_view kName = "Suppress";
  /// How many boxes a class may have.
  Index most = 0;
  /// Whether an overlap equal to the limit suppresses.
  bool inclusive = false;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

}  // namespace isobit
