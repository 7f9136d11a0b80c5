#include "graph/compose/signal.h"

#include <numbers>
#include <numeric>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "graph/compose/rearrange.h"
#include "graph/portable_math.h"

namespace isobit {
namespace {

ValueId roots_of_unity(Builder& b, Index count) {
  std::vector<double> roots;
  for (Index k = 0; k < count; ++k) {
    const double angle =
        -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(count);
    roots.insert(roots.end(), {portable::cos(angle), portable::sin(angle)});
  }
  return b.constant({DType::Float32, {count, 2}}, roots);
}

ValueId conjugate(Builder& b, ValueId x, double factor = 1) {
  return binary(b, Binary::Kind::Mul, x,
                b.constant({DType::Float32, {2}}, std::vector{factor, -factor}));
}

/// These transform the axis before the last.
ValueId forward(Builder& b, ValueId x, Index length, bool one_sided) {
  if (!one_sided || length % 2 != 0) x = fit_axis(b, x, -1, 2);
  x = fit_axis(b, x, -2, length);
  const ValueId bins = b.add(Fourier{}, {x, roots_of_unity(b, length)});
  return one_sided ? fit_axis(b, bins, -2, length / 2 + 1) : bins;
}

ValueId backward(Builder& b, ValueId x, Index length, bool one_sided) {
  x = fit_axis(b, x, -1, 2);
  if (one_sided) {
    x = fit_axis(b, x, -2, length / 2 + 1);
    const Index missing = (length - 1) / 2;
    x = concat(b, {x, conjugate(b, slice(b, x, -2, {missing, missing, -1}))}, -2);
  }
  const ValueId mirrored = forward(b, conjugate(b, x), length, false);
  const ValueId signal = conjugate(b, mirrored, 1 / static_cast<double>(length));
  return one_sided ? fit_axis(b, signal, -1, 1) : signal;
}

}  // namespace

ValueId fourier(Builder& b, ValueId x, const Transform& transform) {
  const Index rank = b.rank(x);
  const Index axis = resolve_axis(transform.axis, rank);
  require(axis < rank - 1 && (b.shape(x).back() == 1 || b.shape(x).back() == 2),
          "{} is no signal along axis {}", b.type(x), axis);
  require(transform.length > 0, "a transform cannot have {} points", transform.length);
  Indices swap(rank);
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[axis], swap[rank - 2]);
  const auto run = transform.inverse ? backward : forward;
  return transpose(b, run(b, transpose(b, x, swap), transform.length, transform.one_sided), swap);
}

ValueId magnitude(Builder& b, ValueId x) {
  const ValueId squares = binary(b, Binary::Kind::Mul, x, x);
  const auto part = [&](Index i) { return squeeze(b, slice(b, squares, -1, {i, 1}), {-1}); };
  const ValueId real = part(0);
  return unary(b, Unary::Kind::Sqrt, binary(b, Binary::Kind::Add, real, part(1)));
}

}  // namespace isobit
