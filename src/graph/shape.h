#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "isobit/tensor.h"

namespace isobit {

/// A count of elements, a position or a stride.
using Index = std::int64_t;
using Indices = std::vector<Index>;

/// Twice what front ends allow, since tiling and shuffling split each axis in two.
inline constexpr Index kMaxRank = 16;

/// No dimension, and no tensor's element count, passes this. Products of two such numbers cannot
/// overflow an `Index`.
inline constexpr Index kMaxElements = (Index{1} << 31) - 1;

constexpr Index ceil_div(Index count, Index step) { return (count + step - 1) / step; }
constexpr Index round_up(Index count, Index step) { return ceil_div(count, step) * step; }

/// Throws unless `shape` is within the limits above. The other functions take checked shapes.
void check_shape(std::span<const Index> shape);

Index product(std::span<const Index> dimensions);

/// Row-major strides, in elements.
Indices strides_of(std::span<const Index> shape);

/// Counts a negative axis from the end, and checks the range.
Index resolve_axis(Index axis, Index rank);

/// NumPy's rule.
Shape broadcast(const Shape& a, const Shape& b);

/// The permutation that undoes `permutation`.
Indices inverse(const Indices& permutation);

/// result[i] = values[permutation[i]]
Indices permuted(const Indices& values, const Indices& permutation);

/// A shape seen as [outer, extent, inner] around one axis.
struct AxisSplit {
  AxisSplit(std::span<const Index> shape, Index axis)
      : outer(product(shape.first(axis))),
        extent(shape[axis]),
        inner(product(shape.subspan(axis + 1))) {}

  Index outer;
  Index extent;
  Index inner;
};

/// Strides that live on the stack, for code that must not allocate.
using Strides = std::array<Index, kMaxRank>;

/// The strides that read a tensor of shape `from` as if it were broadcast to rank `rank`.
Strides broadcast_strides(std::span<const Index> from, Index rank);

/// Steps through the positions of a shape in row-major order, tracking an offset into each of
/// `kTensors` strided tensors.
template <std::size_t kTensors>
class Odometer {
 public:
  Odometer(std::span<const Index> shape, const std::array<Strides, kTensors>& strides,
           Index start = 0)
      : shape_(shape), strides_(strides) {
    for (Index axis = std::ssize(shape) - 1; axis >= 0 && start > 0; --axis) {
      move(axis, start % shape[axis]);
      start /= shape[axis];
    }
  }

  Index operator[](std::size_t tensor) const { return offsets_[tensor]; }
  Index position(Index axis) const { return position_[axis]; }

  void advance() {
    for (Index axis = std::ssize(shape_) - 1; axis >= 0; --axis) {
      move(axis, 1);
      if (position_[axis] < shape_[axis]) return;
      move(axis, -shape_[axis]);
    }
  }

 private:
  void move(Index axis, Index steps) {
    position_[axis] += steps;
    for (std::size_t i = 0; i < kTensors; ++i) offsets_[i] += steps * strides_[i][axis];
  }

  std::span<const Index> shape_;
  std::array<Strides, kTensors> strides_;
  Strides position_{};
  std::array<Index, kTensors> offsets_{};
};

}  // namespace isobit
