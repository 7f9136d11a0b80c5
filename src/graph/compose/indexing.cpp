#include "graph/compose/indexing.h"

#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"

namespace isobit {
namespace {

using Kind = Binary::Kind;

/// index * stride. Looking it up also checks its range and resolves a negative one.
ValueId offsets(Builder& b, ValueId indices, Index size, Index stride) {
  return b.add(Gather{}, {positions(b, {size}, 0, stride), indices});
}

/// x as rows, with the row that each tuple of coordinates names.
struct Rows {
  ValueId table;
  ValueId indices;
};

Rows rows_by_coordinates(Builder& b, ValueId x, ValueId indices, Index batch_axes) {
  const Shape& shape = b.shape(x);
  const Shape& given = b.shape(indices);
  require(batch_axes >= 0 && batch_axes < std::ssize(given) &&
              batch_axes + given.back() <= b.rank(x) &&
              std::equal(given.begin(), given.begin() + batch_axes, shape.begin()),
          "{} holds no coordinates in {}", b.type(indices), b.type(x));
  const auto addressed = std::span(shape).first(batch_axes + given.back());
  const Indices strides = strides_of(addressed);
  const Shape tuples(given.begin(), given.end() - 1);
  ValueId row = filled(b, {DType::Int64, tuples}, 0);
  for (Index axis = 0; axis < std::ssize(addressed); ++axis) {
    const auto coordinate = [&] {
      return reshape(b, slice(b, indices, -1, {axis - batch_axes, 1}), tuples);
    };
    row = binary(b, Kind::Add, row,
                 axis < batch_axes ? positions(b, tuples, axis, strides[axis])
                                   : offsets(b, coordinate(), shape[axis], strides[axis]));
  }
  Shape table(shape.begin() + std::ssize(addressed), shape.end());
  table.insert(table.begin(), product(addressed));
  return {reshape(b, x, table), row};
}

Rows rows_by_element(Builder& b, ValueId x, ValueId indices, Index axis) {
  const Shape& shape = b.shape(x);
  axis = resolve_axis(axis, b.rank(x));
  require(b.rank(indices) == b.rank(x), "the indices {} do not match {}", b.type(indices),
          b.type(x));
  const Indices strides = strides_of(shape);
  ValueId corner = b.scalar(0, DType::Int64);
  for (Index other = 0; other < b.rank(x); ++other) {
    if (other == axis) continue;
    require(b.shape(indices)[other] <= shape[other], "the indices {} do not fit {}",
            b.type(indices), b.type(x));
    corner = binary(b, Kind::Add, corner, positions(b, b.shape(indices), other, strides[other]));
  }
  return {reshape(b, x, {product(shape)}),
          binary(b, Kind::Add, offsets(b, indices, shape[axis], strides[axis]), corner)};
}

ValueId scatter_rows(Builder& b, Scatter::Kind kind, const Rows& rows, ValueId updates) {
  Shape shape = b.shape(rows.table);
  shape[0] = b.type(rows.indices).elements();
  return b.add(Scatter{kind},
               {rows.table, reshape(b, rows.indices, {shape[0]}), reshape(b, updates, shape)});
}

}  // namespace

ValueId positions(Builder& b, const Shape& shape, Index axis, Index step) {
  check_shape(shape);
  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  Indices values(shape[axis]);
  for (Index i = 0; i < shape[axis]; ++i) values[i] = i * step;
  return b.constant({DType::Int64, line}, values);
}

ValueId reverse(Builder& b, ValueId x, Index axis) {
  const Index size = b.shape(x)[resolve_axis(axis, b.rank(x))];
  return slice(b, x, axis, {size - 1, size, -1});
}

ValueId reverse_sequences(Builder& b, ValueId x, ValueId lengths, Index time_axis,
                          Index batch_axis) {
  time_axis = resolve_axis(time_axis, b.rank(x));
  batch_axis = resolve_axis(batch_axis, b.rank(x));
  Shape line(b.rank(x), 1);
  line[batch_axis] = b.shape(x)[batch_axis];
  const ValueId length = reshape(b, cast(b, lengths, DType::Int64), line);
  const ValueId time = positions(b, b.shape(x), time_axis);
  const ValueId last = binary(b, Kind::Sub, length, b.scalar(1, DType::Int64));
  const ValueId source = b.add(
      Select{}, {binary(b, Kind::Less, time, length), binary(b, Kind::Sub, last, time), time});
  return gather_elements(b, x, broadcast_to(b, source, b.shape(x)), time_axis);
}

ValueId gather(Builder& b, ValueId x, ValueId indices, Index axis, Index batch_axes) {
  axis = resolve_axis(axis, b.rank(x));
  if (batch_axes == 0) return b.add(Gather{axis}, {x, indices});
  const Shape& shape = b.shape(x);
  const Shape& given = b.shape(indices);
  require(batch_axes > 0 && batch_axes <= std::min(axis, b.rank(indices)) &&
              std::equal(given.begin(), given.begin() + batch_axes, shape.begin()),
          "{} and {} do not share {} axes", b.type(x), b.type(indices), batch_axes);
  // With the axes up to `axis` as a batch, each index is one coordinate.
  Shape spaced = given;
  spaced.insert(spaced.begin() + batch_axes, axis - batch_axes, 1);
  spaced.push_back(1);
  Shape repeated = spaced;
  std::copy_n(shape.begin(), axis, repeated.begin());
  return gather_nd(b, x, broadcast_to(b, reshape(b, indices, spaced), repeated), axis);
}

ValueId gather_nd(Builder& b, ValueId x, ValueId indices, Index batch_axes) {
  const Rows rows = rows_by_coordinates(b, x, indices, batch_axes);
  return b.add(Gather{}, {rows.table, rows.indices});
}

ValueId scatter_nd(Builder& b, Scatter::Kind kind, ValueId x, ValueId indices, ValueId updates) {
  return reshape(b, scatter_rows(b, kind, rows_by_coordinates(b, x, indices, 0), updates),
                 b.shape(x));
}

ValueId gather_elements(Builder& b, ValueId x, ValueId indices, Index axis) {
  const Rows rows = rows_by_element(b, x, indices, axis);
  return b.add(Gather{}, {rows.table, rows.indices});
}

ValueId scatter_elements(Builder& b, Scatter::Kind kind, ValueId x, ValueId indices,
                         ValueId updates, Index axis) {
  return reshape(b, scatter_rows(b, kind, rows_by_element(b, x, indices, axis), updates),
                 b.shape(x));
}

ValueId one_hot(Builder& b, ValueId indices, Index depth, Index axis, ValueId on, ValueId off) {
  axis = resolve_axis(axis, b.rank(indices) + 1);
  const ValueId chosen = unsqueeze(b, cast(b, indices, DType::Int64), {axis});
  Shape shape = b.shape(chosen);
  shape[axis] = depth;
  const ValueId is_on = binary(b, Kind::Equal, chosen, positions(b, shape, axis));
  return b.add(Select{}, {is_on, reshape(b, on, {}), reshape(b, off, {})});
}

ValueId accumulate(Builder& b, Accumulate op, ValueId x, bool exclusive, bool backwards) {
  op.axis = resolve_axis(op.axis, b.rank(x));
  if (backwards) {
    return reverse(b, accumulate(b, op, reverse(b, x, op.axis), exclusive, false), op.axis);
  }
  if (exclusive) {
    Pad shift{Indices(b.rank(x)), Indices(b.rank(x))};
    shift.before[op.axis] = 1;
    const ValueId padded = b.add(shift, {x, b.scalar(op.multiplies ? 1 : 0, b.element(x))});
    x = slice(b, padded, op.axis, {0, b.shape(x)[op.axis]});
  }
  return b.add(op, {x});
}

Ranked top_k(Builder& b, ValueId x, Index axis, Index count, bool greatest) {
  const ValueId best = b.add(Rank{resolve_axis(axis, b.rank(x)), count, greatest}, {x});
  return {gather_elements(b, x, best, axis), best};
}

ValueId nonzero_positions(Builder& b, ValueId x) {
  const ValueId flat = dequantize(b, reshape(b, x, {b.type(x).elements()}));
  const ValueId mask = cast(b, flat, DType::Bool);
  const Builder::Hold hold(b, ValueIds{mask});
  const ValueId count = b.add(Reduce{Reduce::Kind::Sum, {0}}, {cast(b, mask, DType::Int32)});
  return b.add(Rank{0, b.integers(count)[0]}, {mask});
}

ValueId nonzero(Builder& b, ValueId x) {
  const ValueId flat = unsqueeze(b, nonzero_positions(b, x), {1});
  const Type line{DType::Int64, {b.rank(x)}};
  return binary(b, Kind::FloorMod,
                binary(b, Kind::Div, flat, b.constant(line, strides_of(b.shape(x)))),
                b.constant(line, b.shape(x)));
}

}  // namespace isobit
