#include "graph/compose/sampling.h"

#include "graph/compose/formula.h"
#include "graph/compose/indexing.h"
#include "graph/compose/layout.h"
#include "graph/ops/rules.h"

namespace isobit {
namespace {

using U = Unary::Kind;
using Mode = GridSampling::Mode;
using Outside = GridSampling::Outside;

/// Every sample is held at once, and their number may come from a wild region.
constexpr Index kMostSamples = 1024;

/// A whole coordinate, as a float, and its share of a sample.
struct Tap {
  Formula place;
  Formula weight;
};

using Taps = std::vector<Tap>;

Bounds within(Index size) { return {0, static_cast<float>(size - 1)}; }

Taps taps_around(const Formula& x, Mode mode) {
  if (mode == Mode::Nearest) return {{x.apply(U::Round), x.number(1)}};
  const Formula low = x.apply(U::Floor);
  const Formula t = x - low;
  const Formula rest = t.number(1) - t;
  if (mode == Mode::Linear) return {{low, rest}, {low + 1.0, t}};
  // Keys' kernel with a = -0.75, at a distance of d, and of 1 + d.
  const auto near = [](const Formula& d) { return (d * 1.25 - 2.25) * d * d + 1.0; };
  const auto far = [](const Formula& d) { return (d - 1.0) * (d - 1.0) * d * -0.75; };
  return {{low - 1.0, far(t)}, {low, near(t)}, {low + 1.0, near(rest)}, {low + 2.0, far(rest)}};
}

/// Joins the weighted pixels at every combination of the axes' taps. Places are held within the
/// image. `image` and the taps broadcast against each other, and the result adds the channels.
Formula combine_taps(Builder& b, ValueId x, const Formula& image, const std::vector<Taps>& axes,
                     Binary::Kind join) {
  const Shape& shape = b.shape(x);
  struct Corner {
    Formula row;
    std::optional<Formula> weight;
  };
  std::vector<Corner> corners = {{image}};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const Index size = shape[axis + 1];
    std::vector<Corner> finer;
    for (const Tap& tap : axes[axis]) {
      const Formula place = tap.place.clamped(within(size)).as(DType::Int64);
      for (const auto& [row, weight] : corners) {
        finer.push_back(
            {row * static_cast<double>(size) + place, weight ? *weight * tap.weight : tap.weight});
      }
    }
    corners = std::move(finer);
  }
  const ValueId rows =
      reshape(b, x, {product(std::span(shape).first(shape.size() - 1)), shape.back()});
  std::optional<Formula> total;
  for (const auto& [row, weight] : corners) {
    const Formula term =
        Formula(b, gather(b, rows, row, 0)) * Formula(b, unsqueeze(b, *weight, {-1}));
    total = total ? total->apply(join, term) : term;
  }
  return *total;
}

Formula reflect(const Formula& x, Index size, bool align_corners) {
  const double first = align_corners ? 0 : -0.5;
  const double length = static_cast<double>(size - 1) - 2 * first;
  if (length == 0) return x;
  const Formula phase = (x - first).apply(Binary::Kind::FloorMod, 2 * length);
  return phase.number(first + length) - (phase - length).apply(U::Abs);
}

/// The samples of every bin along one axis, shaped [n, rows, samples, columns, samples].
struct Bins {
  Taps taps;
  /// Whether a region has that sample, and how many it has.
  Formula exists;
  Formula count;
};

Bins place_bins(Builder& b, const RoiAlign& op, ValueId regions, bool is_vertical, Index size) {
  const auto edge = [&](Index column) {
    const ValueId values = slice(b, regions, 1, {column + (is_vertical ? 1 : 0), 1});
    return Formula(b, reshape(b, values, {b.shape(regions)[0], 1, 1, 1, 1})) -
           (op.half_pixel ? 0.5 : 0.0);
  };
  const Formula start = edge(0);
  const Formula length = edge(2) - start;
  const Index bins = is_vertical ? op.height : op.width;
  const Formula bin =
      (op.half_pixel ? length : length.clamped({.low = 1})) / static_cast<double>(bins);
  const Formula count = op.samples > 0 ? bin.number(static_cast<double>(op.samples))
                                       : bin.apply(U::Ceil).clamped({.low = 0});
  const ValueId greatest = reduce(b, Reduce::Kind::Max, count.as(DType::Int64),
                                  b.rank(count) > 0 ? Indices{0} : Indices(), {DType::Int64});
  const auto steps = [&](Index axis, Index extent) {
    Shape shape(5, 1);
    shape[axis] = extent;
    return Formula(b, positions(b, shape, axis)).as(DType::Float32);
  };
  const Index axis = is_vertical ? 1 : 3;
  const Index samples = std::max<Index>(b.integers(greatest)[0], 1);
  if (std::max(samples, bins) > kMostSamples) {
    fail(ErrorCode::LimitExceeded, "{} bins of {} samples along an axis are past the limit of {}",
         bins, samples, kMostSamples);
  }
  const Formula sample = steps(axis + 1, samples);
  const Formula divisor = count.clamped({.low = 1});
  const Formula x = start + steps(axis, bins) * bin + (sample + 0.5) * bin / divisor;

  Bins result{taps_around(x.clamped(within(size)), Mode::Linear), sample < count, divisor};
  const Formula counts = result.exists & (x >= -1.0) & (x <= static_cast<double>(size));
  for (Tap& tap : result.taps) tap.weight = tap.weight.where(counts, 0.0);
  return result;
}

}  // namespace

ValueId grid_sample(Builder& b, const GridSampling& op, ValueId x, ValueId grid) {
  const Index spatial = b.rank(x) - 2;
  require(spatial > 0 && b.rank(grid) > 1 && b.shape(grid).back() == spatial &&
              b.shape(grid)[0] == b.shape(x)[0],
          "the grid {} does not match the input {}", b.type(grid), b.type(x));
  require_supported(spatial <= 3, "an image can be sampled along at most 3 axes");
  std::vector<Taps> axes;
  for (Index axis = 0; axis < spatial; ++axis) {
    const Index size = b.shape(x)[axis + 1];
    const auto extent = static_cast<double>(size);
    const ValueId given = squeeze(b, slice(b, grid, -1, {spatial - 1 - axis, 1}), {-1});
    const Formula shifted = Formula(b, given) + 1.0;
    const Formula place =
        op.align_corners ? shifted * 0.5 * (extent - 1) : (shifted * extent - 1.0) * 0.5;
    for (Tap& tap : axes.emplace_back(taps_around(place, op.mode))) {
      if (op.outside == Outside::Reflection) tap.place = reflect(tap.place, size, op.align_corners);
      if (op.outside == Outside::Zeros) {
        tap.weight = tap.weight.where((tap.place >= 0.0) & (tap.place < extent), 0.0);
      }
    }
  }
  const Shape places(b.shape(grid).begin(), b.shape(grid).end() - 1);
  return combine_taps(b, x, {b, positions(b, places, 0)}, axes, Binary::Kind::Add);
}

ValueId roi_align(Builder& b, const RoiAlign& op, ValueId x, ValueId regions, ValueId images) {
  require_rank(b.type(x), 4, "input");
  require_rank(b.type(regions), 2, "list of regions");
  const Index count = b.shape(regions)[0];
  const Bins rows = place_bins(b, op, regions, true, b.shape(x)[1]);
  const Bins columns = place_bins(b, op, regions, false, b.shape(x)[2]);
  // Looking the images up checks their range.
  const ValueId checked = gather(b, positions(b, {b.shape(x)[0]}, 0), images, 0);
  const Formula image(b, reshape(b, checked, {count, 1, 1, 1, 1}));
  const Formula samples = combine_taps(b, x, image, {rows.taps, columns.taps},
                                       op.takes_max ? Binary::Kind::Max : Binary::Kind::Add);
  const auto per_channel = [&](ValueId value) { return Formula(b, unsqueeze(b, value, {-1})); };
  const auto over_bins = [&](Reduce::Kind kind, ValueId value) {
    return Formula(b, reduce(b, kind, value, {2, 4}, {}));
  };
  if (!op.takes_max) {
    const Formula sums = over_bins(Reduce::Kind::Sum, samples);
    return squeeze(b, sums / per_channel(rows.count * columns.count), {2, 4});
  }
  constexpr double kNone = -std::numeric_limits<double>::infinity();
  const Formula best =
      over_bins(Reduce::Kind::Max, samples.where(per_channel(rows.exists & columns.exists), kNone));
  return squeeze(b, best.where(best.differs(kNone), 0.0), {2, 4});
}

}  // namespace isobit
