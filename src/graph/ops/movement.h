#pragma once

#include <string_view>

#include "graph/tensor.h"

// Ops that move elements without changing them.

namespace isobit {

/// The same bytes under another shape, or with another meaning: the output may be any type of the
/// same size. Devices make it an alias.
struct Reshape {
  static constexpr std::string_view kName = "Reshape";
  Shape shape;

  Type infer(Types inputs, const Element& output) const;
  static void evaluate(Tensors inputs, const Tensor& output);
};

/// output[position] = input.flat[offset + dot(position, strides)]. With zero and negative strides
/// this is every transpose, slice, tile, reverse and broadcast.
struct StridedCopy {
  static constexpr std::string_view kName = "StridedCopy";
  Shape shape;
  Indices strides;
  Index offset = 0;

  /// The same copy over as few axes as possible, and at least one.
  StridedCopy coalesced() const;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

struct Concat {
  static constexpr std::string_view kName = "Concat";
  Index axis = 0;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// (x, fill) surrounds x with copies of the scalar `fill`.
struct Pad {
  static constexpr std::string_view kName = "Pad";
  Indices before;
  Indices after;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// (x, indices) replaces `axis` of x by the shape of the indices. A negative index counts from
/// the end. One that is out of range is an error of the run.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  Index axis = 0;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

}  // namespace isobit
