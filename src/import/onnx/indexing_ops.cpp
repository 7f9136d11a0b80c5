#include <algorithm>

#include "graph/compose/detection.h"
#include "graph/compose/indexing.h"
#include "graph/compose/normalization.h"
#include "graph/ops/rules.h"
#include "import/onnx/converters.h"
#include "import/onnx/tensors.h"

namespace isobit::onnx {
namespace {

Scatter::Kind scatter_kind(const OpContext& c) {
  using Kind = Scatter::Kind;
  return c.choice<Kind>("reduction", {{"none", Kind::Replace},
                                      {"add", Kind::Add},
                                      {"mul", Kind::Mul},
                                      {"min", Kind::Min},
                                      {"max", Kind::Max}});
}

Outputs gather_nd_op(const OpContext& c) {
  return gather_nd(c.b, c.input(0), c.input(1), c.attribute<Index>("batch_dims", 0));
}

Outputs scatter_nd_op(const OpContext& c) {
  return scatter_nd(c.b, scatter_kind(c), c.input(0), c.input(1), c.input(2));
}

Outputs scatter_elements_op(const OpContext& c) {
  return scatter_elements(c.b, scatter_kind(c), c.input(0), c.input(1), c.input(2), c.axis(0));
}

/// Writes a run of positions into a cache, from a place that each entry of the batch has.
Outputs tensor_scatter(const OpContext& c) {
  Builder& b = c.b;
  const Index axis = c.axis(-2);
  const ValueId update = c.input(1);
  require_rank(b.type(update), b.rank(c.input(0)), "update");
  Formula places(b, positions(b, b.shape(update), axis));
  if (c.optional_input(2)) places = places + Formula(b, along_axis(b, c.input(2), update, 0));
  if (c.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    places = places.apply(Binary::Kind::FloorMod, static_cast<double>(b.shape(c.input(0))[axis]));
  }
  return scatter_elements(b, Scatter::Kind::Replace, c.input(0),
                          broadcast_to(b, places, b.shape(update)), update, axis);
}

Outputs one_hot_op(const OpContext& c) {
  const double depth = std::trunc(c.number(1));
  require(depth >= 0 && depth <= kMaxElements, "its depth is {}", depth);
  const Formula index = c.formula(0).as(DType::Int64);
  const ValueIds values = split(c.b, c.input(2), 0, {1, 1});
  return one_hot(c.b, index.where(index >= 0.0, index + depth), static_cast<Index>(depth),
                 c.attribute<Index>("axis", -1), values[1], values[0]);
}

/// The column less the row, for each element of the last two axes.
Formula diagonals(Builder& b, ValueId x) {
  const Formula rows(b, positions(b, b.shape(x), resolve_axis(-2, b.rank(x))));
  return Formula(b, positions(b, b.shape(x), b.rank(x) - 1)) - rows;
}

Outputs triangle(const OpContext& c) {
  const Formula diagonal = diagonals(c.b, c.input(0));
  const Formula k =
      c.optional_input(1) ? Formula(c.b, reshape(c.b, c.input(1), {})) : diagonal.number(0);
  return c.formula(0).where(c.flag("upper", true) ? diagonal >= k : diagonal <= k, 0.0);
}

Outputs eye_like(const OpContext& c) {
  const DataType type = c.data_type("dtype", DataType::Undefined);
  return diagonals(c.b, c.input(0))
      .equals(static_cast<double>(c.attribute<Index>("k", 0)))
      .as(type == DataType::Undefined ? c.b.dtype(c.input(0)) : working_dtype(type));
}

Outputs reverse_sequence(const OpContext& c) {
  return reverse_sequences(c.b, c.input(0), c.input(1), c.attribute<Index>("time_axis", 0),
                           c.attribute<Index>("batch_axis", 1));
}

Outputs compress(const OpContext& c) {
  const ValueId kept = nonzero_positions(c.b, c.input(1));
  if (c.find<Index>("axis") != nullptr) return gather(c.b, c.input(0), kept, c.axis(0));
  return gather(c.b, reshape(c.b, c.input(0), {c.b.type(c.input(0)).elements()}), kept, 0);
}

/// Gives a row of (image, class, box) for each box that is kept.
Outputs non_max_suppression(const OpContext& c) {
  Builder& b = c.b;
  ValueId boxes = c.input(0);
  if (c.flag("center_point_box")) {
    const ValueIds halves = split(b, boxes, -1, {2, 2});
    const Formula centre(b, halves[0]);
    const Formula reach = Formula(b, halves[1]) * 0.5;
    boxes = concat(b, {centre - reach, centre + reach}, -1);
  }
  const Index most = c.optional_input(2) ? std::clamp<Index>(c.integer(2), 0, kMaxElements) : 0;
  const ValueId overlap = c.optional_input(3).value_or(b.scalar(0, DType::Float32));
  const ValueId chosen =
      suppress(b, {most}, boxes, c.input(1), {overlap, c.optional_input(4)}).positions;
  const Builder::Hold hold(b, ValueIds{chosen});
  const ValueId places = nonzero(b, Formula(b, chosen) >= 0.0);
  const ValueId box = cast(b, unsqueeze(b, gather_nd(b, chosen, places), {1}), DType::Int64);
  return concat(b, {slice(b, places, 1, {0, 2}), box}, 1);
}

}  // namespace

Converters indexing_converters() {
  using C = const OpContext&;
  return {
      {"Compress", compress},
      {"EyeLike", eye_like},
      {"GatherElements",
       [](C c) { return gather_elements(c.b, c.input(0), c.input(1), c.axis(0)); }},
      {"GatherND", gather_nd_op},
      {"NonMaxSuppression", non_max_suppression},
      {"NonZero", [](C c) { return transpose(c.b, nonzero(c.b, c.input(0)), {1, 0}); }},
      {"OneHot", one_hot_op},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements_op},
      {"ScatterElements", scatter_elements_op},
      {"ScatterND", scatter_nd_op},
      {"TensorScatter", tensor_scatter},
      {"Trilu", triangle},
  };
}

}  // namespace isobit::onnx
