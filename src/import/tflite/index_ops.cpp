// Ops that read or write by position.

#include "graph/compose/indexing.h"
#include "graph/compose/normalization.h"
#include "graph/ops/rules.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

using B = Binary::Kind;

ValueId plain(Builder& b, ValueId x) { return reinterpret(b, x, b.dtype(x)); }

void output_positions(const OpContext& c, ValueId positions, Index i) {
  c.output(cast(c.b, positions, c.output_type(i).dtype()), i);
}

void gather_op(const OpContext& c) {
  const auto& options = c.options<wire::GatherOptions>();
  const ValueId indices = c.input(1);
  const Index shared = options.batch_dims() + (options.batch_dims() < 0 ? c.b.rank(indices) : 0);
  c.output(gather(c.b, c.input(0), indices, options.axis(), shared));
}

/// A quantised table stays so, and only the chosen rows are dequantised.
void embedding_lookup(const OpContext& c) {
  Builder& b = c.b;
  const ValueId table = c.weights(1);
  const Element& element = b.element(table);
  const ValueId ids = c.input(0);
  if (!element.per_axis() || !is_float(c.output_type().dtype())) {
    const bool keeps_bytes = element.dtype == c.output_type().dtype();
    const ValueId rows = gather(b, keeps_bytes ? plain(b, table) : table, ids, 0);
    return c.output(keeps_bytes ? rows : convert(b, rows, c.target()));
  }
  require_supported(element.axis == 0, "the scales of {} must follow its rows", b.type(table));
  const ValueId scales = b.constant({DType::Float32, {std::ssize(element.scales)}}, element.scales);
  const ValueId steps = cast(b, gather(b, plain(b, table), ids, 0), DType::Float32);
  c.output(
      binary(b, B::Mul, steps, gather(b, along_axis(b, scales, table, 0), ids, 0), c.target()));
}

void scatter_nd_op(const OpContext& c) {
  const ValueId updates = plain(c.b, c.input(1));
  const DType dtype = c.b.dtype(updates);
  const ValueId zeros = filled(c.b, {dtype, c.integers(2)}, 0);
  const auto kind = dtype == DType::Bool ? Scatter::Kind::Max : Scatter::Kind::Add;
  c.output(scatter_nd(c.b, kind, zeros, c.input(0), updates));
}

void sparse_to_dense(const OpContext& c) {
  const Shape shape = c.integers(1);
  const ValueId indices = reshape(c.b, c.input(0), {-1, std::ssize(shape)});
  const ValueId values = broadcast_to(c.b, plain(c.b, c.input(2)), {c.b.shape(indices)[0]});
  const ValueId background = broadcast_to(c.b, plain(c.b, c.scalar(3)), shape);
  c.output(scatter_nd(c.b, Scatter::Kind::Replace, background, indices, values));
}

/// The start is data, and moves as far as it must for the update to fit.
void dynamic_update_slice(const OpContext& c) {
  Builder& b = c.b;
  const ValueId x = plain(b, c.input(0));
  const Shape& shape = b.shape(x);
  const Shape& patch = b.shape(c.input(1));
  require(std::ranges::equal(patch, shape, std::less_equal()), "an update of {} does not fit {}",
          patch, shape);
  // The last axes, where the update is as large as x, move as rows.
  Index axes = b.rank(x);
  while (axes > 0 && patch[axes - 1] == shape[axes - 1]) --axes;
  const Shape corner(patch.begin(), patch.begin() + axes);
  const Indices strides = strides_of(std::span(shape).first(axes));
  Indices slack;
  ValueId offsets = b.scalar(0, DType::Int64);
  for (Index axis = 0; axis < axes; ++axis) {
    slack.push_back(shape[axis] - patch[axis]);
    offsets = binary(b, B::Add, offsets, positions(b, corner, axis, strides[axis]));
  }
  const Type line{DType::Int64, {axes}};
  const ValueId wanted =
      cast(b, slice(b, reshape(b, c.input(2), {b.rank(x)}), 0, {0, axes}), DType::Int64);
  const ValueId start = binary(b, B::Min, binary(b, B::Max, wanted, b.scalar(0, DType::Int64)),
                               b.constant(line, slack));
  const ValueId first =
      reduce(b, Reduce::Kind::Sum, binary(b, B::Mul, start, b.constant(line, strides)), {0},
             {DType::Int64});
  const ValueId rows = binary(b, B::Add, reshape(b, offsets, {product(corner)}), first);
  const Index width = product(std::span(shape).subspan(axes));
  const ValueId table = reshape(b, x, {product(std::span(shape).first(axes)), width});
  const ValueId update = reshape(b, plain(b, c.input(1)), {product(corner), width});
  c.output(reshape(b, b.add(Scatter{}, {table, rows, update}), shape));
}

/// An empty segment is `neutral`, held within the type. A negative id belongs to no segment.
void combine_segments(const OpContext& c, Scatter::Kind kind, double neutral, Index count) {
  Builder& b = c.b;
  const ValueId data = c.input(0);
  const ValueId ids = c.input(1);
  require(b.rank(ids) <= b.rank(data), "the ids {} do not match {}", b.type(ids), b.type(data));
  check_shape(Shape{count});
  Shape shape(b.shape(data).begin() + b.rank(ids), b.shape(data).end());
  // A spare last row takes what is dropped.
  shape.insert(shape.begin(), count + 1);
  const ValueId rows = unsqueeze(b, binary(b, B::Max, ids, b.scalar(-1, b.element(ids))), {-1});
  const ValueId combined =
      scatter_nd(b, kind, filled(b, {b.element(data), shape}, neutral), rows, data);
  c.output(slice(b, combined, 0, {0, count}));
}

Converter unsorted_segments(Scatter::Kind kind, double neutral) {
  return [=](const OpContext& c) { combine_segments(c, kind, neutral, c.integer(2)); };
}

void segment_sum(const OpContext& c) {
  const ValueId ids = cast(c.b, c.input(1), DType::Int32);
  require_rank(c.b.type(ids), 1, "list of ids");
  const Index last = c.b.integers(reduce(c.b, Reduce::Kind::Max, ids, {0}, {DType::Int32}))[0];
  combine_segments(c, Scatter::Kind::Add, 0, std::max<Index>(last + 1, 0));
}

void one_hot_op(const OpContext& c) {
  const Index depth = c.integer(1);
  const Index axis = c.options<wire::OneHotOptions>().axis();
  const ValueId on = plain(c.b, c.input(2));
  c.output(one_hot(c.b, c.input(0), depth, axis, on, plain(c.b, c.input(3))));
}

void top_k_op(const OpContext& c) {
  const Ranked best = top_k(c.b, c.input(0), -1, c.integer(1));
  c.output(best.values);
  output_positions(c, best.positions, 1);
}

void cumulative_sum(const OpContext& c) {
  const auto& options = c.options<wire::CumsumOptions>();
  const ValueId x = dequantize(c.b, c.input(0));
  const ValueId sums = accumulate(c.b, {c.integer(1)}, x, options.exclusive(), options.reverse());
  c.output(convert(c.b, sums, c.target()));
}

/// Sorting brings equal values together, and the groups are then put in order of first appearance.
void unique(const OpContext& c) {
  Builder& b = c.b;
  const ValueId x = plain(b, c.input(0));
  require_rank(b.type(x), 1, "input");
  const Index count = b.shape(x)[0];
  if (count == 0) return c.outputs({x, cast(b, x, c.output_type(1).dtype())});
  const auto sorting = [&](ValueId v) { return b.add(Rank{0, b.shape(v)[0], false}, {v}); };
  const auto pick = [&](ValueId v, ValueId at) { return gather(b, v, at, 0); };
  const ValueId order = sorting(x);
  const ValueId sorted = pick(x, order);
  const ValueId later = slice(b, sorted, 0, {1, count - 1});
  const ValueId differs = binary(b, B::NotEqual, later, slice(b, sorted, 0, {0, count - 1}));
  const auto after = [&](int first) {
    return concat(b, {filled(b, {DType::Bool, {1}}, first), differs}, 0);
  };
  const ValueId firsts = pick(order, nonzero_positions(b, after(1)));
  const ValueId groups = b.add(Accumulate{}, {cast(b, after(0), DType::Int32)});
  const ValueId appearance = sorting(firsts);
  c.output(pick(x, pick(firsts, appearance)));
  const ValueId labels = pick(sorting(appearance), groups);
  output_positions(c, pick(labels, sorting(order)), 1);
}

}  // namespace

Converters index_converters() {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return {
      {"GATHER", gather_op},
      {"GATHER_ND", [](const OpContext& c) { c.output(gather_nd(c.b, c.input(0), c.input(1))); }},
      {"EMBEDDING_LOOKUP", embedding_lookup},
      {"SCATTER_ND", scatter_nd_op},
      {"SPARSE_TO_DENSE", sparse_to_dense},
      {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
      {"SEGMENT_SUM", segment_sum},
      {"UNSORTED_SEGMENT_SUM", unsorted_segments(Scatter::Kind::Add, 0)},
      {"UNSORTED_SEGMENT_PROD", unsorted_segments(Scatter::Kind::Mul, 1)},
      {"UNSORTED_SEGMENT_MIN", unsorted_segments(Scatter::Kind::Min, kLargest)},
      {"UNSORTED_SEGMENT_MAX", unsorted_segments(Scatter::Kind::Max, -kLargest)},
      {"ONE_HOT", one_hot_op},
      {"TOPK_V2", top_k_op},
      {"CUMSUM", cumulative_sum},
      {"WHERE", [](const OpContext& c) { output_positions(c, nonzero(c.b, c.input(0)), 0); }},
      {"UNIQUE", unique},
  };
}

}  // namespace isobit::tflite
