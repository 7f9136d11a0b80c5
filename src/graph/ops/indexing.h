#pragma once

#include <string_view>

#include "graph/tensor.h"

// Ops that work with positions and order.

namespace isobit {

/// (x [n, ...], indices [k], updates [k, ...]) gives x with the given rows changed, in the order of
/// the indices. These count as in `Gather`.
struct Scatter {
  enum class Kind : std::uint8_t { Replace, Min, Max, Add, Mul };

  static constexpr std::string_view kName = "Scatter";
  Kind kind = Kind::Replace;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// The running sum or product along an axis.
struct Accumulate {
  static constexpr std::string_view kName = "Accumulate";
  Index axis = 0;
  bool multiplies = false;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// The int64 positions of the `count` greatest or least elements along an axis, best first. Equal
/// elements keep their order, and NaN is greater than any number.
struct Rank {
  static constexpr std::string_view kName = "Rank";
  Index axis = 0;
  Index count = 0;
  bool greatest = true;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

}  // namespace isobit
