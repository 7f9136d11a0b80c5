#include "graph/compose/normalization.h"

#include "graph/compose/formula.h"
#include "graph/compose/layout.h"

namespace isobit {
namespace {

using Kind = Binary::Kind;

ValueId real(Builder& b, ValueId x) { return convert(b, x, {DType::Float32}); }
ValueId number(Builder& b, double value) { return b.scalar(value, DType::Float32); }

ValueId sum(Builder& b, ValueId x, const Indices& axes) {
  return reduce(b, Reduce::Kind::Sum, x, axes, {b.element(x)});
}

/// The greatest value along the axes, held finite so that subtracting it makes no NaN.
ValueId peak(Builder& b, ValueId x, const Indices& axes) {
  constexpr float kMost = std::numeric_limits<float>::max();
  return clamp(b, reduce(b, Reduce::Kind::Max, x, axes, {b.element(x)}), {-kMost, kMost});
}

/// For x that is at most 0. The ones are summed apart from the other terms, which would otherwise
/// be lost beside them when one class is nearly certain.
ValueId plain_log_sum_exp(Builder& b, ValueId x, const Indices& axes) {
  const Formula terms = Formula(b, x).apply(Unary::Kind::Exp);
  const Formula ones = terms.apply(Unary::Kind::Floor).clamped({.high = 1});
  const Formula other_ones = Formula(b, sum(b, ones, axes)) - 1.0;
  return log_1_plus(b, other_ones + Formula(b, sum(b, terms - ones, axes)));
}

}  // namespace

ValueId along_axis(Builder& b, ValueId list, ValueId x, Index axis) {
  Shape shape(b.rank(x), 1);
  axis = resolve_axis(axis, b.rank(x));
  shape[axis] = b.shape(x)[axis];
  return reshape(b, list, shape);
}

ValueId batch_norm(Builder& b, ValueId x, const BatchStatistics& statistics, ValueId gain,
                   ValueId bias, const Target& target) {
  const ValueId variance =
      binary(b, Kind::Add, real(b, statistics.variance), number(b, statistics.epsilon));
  const ValueId factor = binary(b, Kind::Div, real(b, gain), unary(b, Unary::Kind::Sqrt, variance));
  const ValueId offset =
      binary(b, Kind::Sub, real(b, bias), binary(b, Kind::Mul, real(b, statistics.mean), factor));
  return convert(b, binary(b, Kind::Add, binary(b, Kind::Mul, real(b, x), factor), offset), target);
}

ValueId group_norm(Builder& b, ValueId x, Index groups, float epsilon, ValueId gain, ValueId bias,
                   const Target& target) {
  const Shape& shape = b.shape(x);
  require(b.rank(x) >= 2 && groups > 0 && shape[1] % groups == 0,
          "the channels of {} do not form {} groups", b.type(x), groups);
  const ValueId grouped =
      reshape(b, x, {shape[0], groups, shape[1] / groups, product(std::span(shape).subspan(2))});
  const auto listed = [&](ValueId list) { return reshape(b, list, {groups, -1, 1}); };
  const ValueId y = normalize(b, {epsilon}, grouped, 2, listed(gain), listed(bias), target);
  return reshape(b, y, shape);
}

ValueId lp_normalize(Builder& b, ValueId x, Index p, const Indices& axes, float least_norm,
                     const Target& target) {
  require_supported(p == 1 || p == 2, "there is no L{} normalisation", p);
  x = real(b, x);
  const ValueId norm = p == 1
                           ? sum(b, unary(b, Unary::Kind::Abs, x), axes)
                           : unary(b, Unary::Kind::Sqrt, sum(b, binary(b, Kind::Mul, x, x), axes));
  return convert(b, binary(b, Kind::Div, x, clamp(b, norm, {.low = least_norm})), target);
}

ValueId local_response_norm(Builder& b, ValueId x, const LocalResponse& op, const Target& target) {
  x = real(b, x);
  const AxisSplit split(b.shape(x), resolve_axis(-1, b.rank(x)));
  check_shape(Shape{op.before});
  check_shape(Shape{op.after});
  const Pool window{.kind = Pool::Kind::AverageWithPadding,
                    .width = op.before + 1 + op.after,
                    .horizontal = {.before = op.before, .after = op.after}};
  const ValueId squares = reshape(b, binary(b, Kind::Mul, x, x), {split.outer, 1, split.extent, 1});
  const ValueId mean = reshape(b, b.add(window, {squares}), b.shape(x));
  const ValueId scaled =
      binary(b, Kind::Mul, mean, number(b, op.alpha * static_cast<double>(window.width)));
  const ValueId base = binary(b, Kind::Add, scaled, number(b, op.bias));
  return convert(b, binary(b, Kind::Div, x, binary(b, Kind::Pow, base, number(b, op.beta))),
                 target);
}

ValueId log_1_plus(Builder& b, ValueId value) {
  const Formula x(b, value);
  const Formula rounded = x + 1.0;
  // The quotient makes up for the rounding.
  return x.where(rounded.equals(1.0) | rounded.equals(std::numeric_limits<float>::infinity()),
                 rounded.apply(Unary::Kind::Log) * (x / (rounded - 1.0)));
}

ValueId log_sum_exp(Builder& b, ValueId x, const Indices& axes) {
  const ValueId top = peak(b, x, axes);
  return binary(b, Kind::Add, plain_log_sum_exp(b, binary(b, Kind::Sub, x, top), axes), top);
}

ValueId log_softmax(Builder& b, ValueId x, Index axis, const Target& target) {
  x = real(b, x);
  const ValueId shifted = binary(b, Kind::Sub, x, peak(b, x, {axis}));
  return convert(b, binary(b, Kind::Sub, shifted, plain_log_sum_exp(b, shifted, {axis})), target);
}

}  // namespace isobit
