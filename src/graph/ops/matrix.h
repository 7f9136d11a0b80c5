#pragma once

#include <string_view>

#include "graph/rounding.h"
#include "graph/tensor.h"

namespace isobit {

/// (a [..., m, k], b [..., k, n]) gives [..., m, n], with the leading axes broadcast. A product
/// with constant weights is a `Conv`.
///
/// Quantised operands give a quantised result, or as int32 the bare sums of centred products.
struct MatMul {
  static constexpr std::string_view kName = "MatMul";

  static Type infer(Types inputs, const Element& output);
  static void evaluate(Tensors inputs, const Tensor& output);
};

}  // namespace isobit
