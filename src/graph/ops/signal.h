#pragma once

#include <string_view>

#include "graph/tensor.h"

namespace isobit {

/// (x [..., n, 2], roots [n, 2]) gives the discrete Fourier transform of each signal. A complex
/// number is a pair of float32 on the last axis, and roots[k] is e^(-2 pi i k / n).
///
/// A real x [..., n, 1] of even length gives the first n / 2 + 1 bins. The time for each signal is
/// about n * (log n + m), where m is what remains of n without its factors 2, 3 and 5.
struct Fourier {
  static constexpr std::string_view kName = "Fourier";

  static Type infer(Types inputs, const Element& output);
  static void evaluate(Tensors inputs, const Tensor& output);
};

}  // namespace isobit
