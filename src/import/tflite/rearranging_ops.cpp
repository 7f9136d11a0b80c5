// Padding, reversing, and moves between space, depth and batch.

#include <algorithm>

#include "graph/compose/indexing.h"
#include "graph/compose/rearrange.h"
#include "graph/ops/rules.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

/// From the amounts before and after each axis in turn, starting at `first_axis`.
Pad pad_of(const Indices& pairs, Index rank, Index first_axis = 0) {
  require(pairs.size() % 2 == 0 && first_axis + std::ssize(pairs) / 2 <= rank,
          "paddings {} do not match rank {}", pairs, rank);
  Pad op{Indices(rank), Indices(rank)};
  for (Index i = 0; i < std::ssize(pairs); ++i) {
    (i % 2 == 0 ? op.before : op.after)[first_axis + i / 2] = pairs[i];
  }
  return op;
}

/// Removes the amounts from x.
ValueId crop(Builder& b, ValueId x, const Pad& amounts) {
  std::vector<Range> ranges;
  for (Index axis = 0; axis < b.rank(x); ++axis) {
    check_shape(Shape{amounts.before[axis]});
    check_shape(Shape{amounts.after[axis]});
    const Index size = b.shape(x)[axis] - amounts.before[axis] - amounts.after[axis];
    ranges.push_back({amounts.before[axis], size});
  }
  return slice(b, x, ranges);
}

ValueId fill_value(const OpContext& c, Index i) {
  const Element& element = c.b.element(c.input(0));
  const std::optional<ValueId> given = c.optional_input(i);
  return given ? reinterpret(c.b, *given, element) : c.b.scalar(0, element);
}

void pad(const OpContext& c) {
  const ValueId x = c.input(0);
  c.output(c.b.add(pad_of(c.integers(1), c.b.rank(x)), {x, fill_value(c, 2)}));
}

void mirror_pad(const OpContext& c) {
  const ValueId x = c.input(0);
  const bool reflects = c.options<wire::MirrorPadOptions>().mode() == wire::MirrorPadMode::REFLECT;
  c.output(pad_border(c.b, x, pad_of(c.integers(1), c.b.rank(x)),
                      reflects ? Border::Reflect : Border::Symmetric));
}

/// Puts `gaps[axis] + extra` copies of `fill` between neighbours.
ValueId space_out(Builder& b, ValueId x, const Indices& gaps, Index extra, ValueId fill) {
  require(std::ssize(gaps) == b.rank(x), "the spacings {} do not match {}", gaps, b.type(x));
  Shape split;
  Shape merged;
  Pad between{Indices(2 * gaps.size()), {}};
  Pad surplus{Indices(gaps.size()), {}};
  for (Index axis = 0; axis < b.rank(x); ++axis) {
    const Index size = b.shape(x)[axis];
    check_shape(Shape{gaps[axis]});
    const Index gap = size > 0 ? gaps[axis] + extra : 0;
    split.insert(split.end(), {size, 1});
    between.after.insert(between.after.end(), {0, gap});
    merged.push_back(size * (gap + 1));
    surplus.after.push_back(gap);
  }
  return crop(b, reshape(b, b.add(between, {reshape(b, x, split), fill}), merged), surplus);
}

void dilate(const OpContext& c) {
  const Indices factors = c.integers(1);
  c.output(space_out(c.b, c.input(0), factors, -1, fill_value(c, 2)));
}

/// Negative amounts crop.
void stablehlo_pad(const OpContext& c) {
  const auto& options = c.options<wire::StablehloPadOptions>();
  const ValueId fill = fill_value(c, 1);
  const ValueId spaced =
      space_out(c.b, c.input(0), to_indices(options.interior_padding()), 0, fill);
  Pad added{to_indices(options.edge_padding_low()), to_indices(options.edge_padding_high())};
  Pad removed = added;
  for (const auto side : {&Pad::before, &Pad::after}) {
    for (Index& amount : added.*side) amount = std::max<Index>(amount, 0);
    for (Index& amount : removed.*side) amount = -std::clamp<Index>(amount, -kMaxElements, 0);
  }
  c.output(crop(c.b, c.b.add(added, {spaced, fill}), removed));
}

void space_to_depth_op(const OpContext& c) {
  const Indices block(2, c.options<wire::SpaceToDepthOptions>().block_size());
  c.output(space_to_depth(c.b, c.input(0), block));
}

void depth_to_space_op(const OpContext& c) {
  const Indices block(2, c.options<wire::DepthToSpaceOptions>().block_size());
  c.output(depth_to_space(c.b, c.input(0), block));
}

void space_to_batch_op(const OpContext& c) {
  const ValueId x = c.input(0);
  const Indices block = c.integers(1);
  const ValueId padded =
      c.b.add(pad_of(c.integers(2), c.b.rank(x), 1), {x, c.b.scalar(0, c.b.element(x))});
  c.output(space_to_batch(c.b, padded, block));
}

void batch_to_space_op(const OpContext& c) {
  const ValueId spread = batch_to_space(c.b, c.input(0), c.integers(1));
  c.output(crop(c.b, spread, pad_of(c.integers(2), c.b.rank(spread), 1)));
}

void reverse_op(const OpContext& c) {
  ValueId x = c.input(0);
  for (const Index axis : c.integers(1)) x = reverse(c.b, x, axis);
  c.output(x);
}

void reverse_sequence(const OpContext& c) {
  const auto& options = c.options<wire::ReverseSequenceOptions>();
  c.output(reverse_sequences(c.b, c.input(0), c.input(1), options.seq_dim(), options.batch_dim()));
}

/// The matrices `others`, with the lines of `diagonals` on their diagonals.
ValueId with_diagonals(Builder& b, ValueId others, ValueId diagonals) {
  require_axis(b.type(others), 1);
  const Shape matrix(b.shape(others).end() - 2, b.shape(others).end());
  const ValueId rows = positions(b, matrix, 0);
  const ValueId is_diagonal = binary(b, Binary::Kind::Equal, rows, positions(b, matrix, 1));
  const ValueId column = unsqueeze(b, fit_axis(b, diagonals, -1, matrix[0]), {-1});
  return b.add(Select{}, {is_diagonal, reinterpret(b, column, b.element(others)), others});
}

void matrix_diagonal(const OpContext& c) {
  const ValueId x = c.input(0);
  require_axis(c.b.type(x), 0);
  const Shape matrix(2, c.b.shape(x).back());
  c.output(with_diagonals(c.b, filled(c.b, {c.b.element(x), matrix}, 0), x));
}

}  // namespace

Converters rearranging_converters() {
  return {
      {"PAD", pad},
      {"PADV2", pad},
      {"MIRROR_PAD", mirror_pad},
      {"STABLEHLO_PAD", stablehlo_pad},
      {"DILATE", dilate},
      {"SPACE_TO_DEPTH", space_to_depth_op},
      {"DEPTH_TO_SPACE", depth_to_space_op},
      {"SPACE_TO_BATCH_ND", space_to_batch_op},
      {"BATCH_TO_SPACE_ND", batch_to_space_op},
      {"REVERSE_V2", reverse_op},
      {"REVERSE_SEQUENCE", reverse_sequence},
      {"MATRIX_DIAG", matrix_diagonal},
      {"MATRIX_SET_DIAG",
       [](const OpContext& c) { c.output(with_diagonals(c.b, c.input(0), c.input(1))); }},
  };
}

}  // namespace isobit::tflite
