#include "devices/cpu/planner.h"

#include <algorithm>
#include <array>
#include <limits>

namespace isobit::cpu {
namespace {

constexpr Index kLongestChain = 12;

// Rough costs. They need only rank the plans.
constexpr double kCallCycles = 100;
/// For data that comes from the shared cache.
constexpr double kFarCyclesPerByte = 1.0 / 16;
/// For weights that a further band reads again.
constexpr double kNearCyclesPerByte = 1.0 / 128;

/// For data that another core has just written, which may be on another die.
constexpr double kForeignCyclesPerByte = 0.5;

constexpr double kNever = std::numeric_limits<double>::infinity();

class Estimator {
 public:
  explicit Estimator(const PlanningModel& model) : model_(model) {}

  /// The cycles of the slowest part. Chooses the number of bands.
  double estimate(Chain chain, Division& division) {
    const Link& last = chain.back();
    const Index step = granule(chain);
    const Span granules = {0, last.stage->units / step};
    if (division.unit_parts > granules.size() || division.slice_parts > last.stage->slices) {
      return kNever;
    }
    // The first part is a largest, and one in the middle has neighbours on both sides.
    const Index size = granules.part(0, division.unit_parts).size();
    const Index start = division.unit_parts > 2 ? size : 0;
    trace_needs(chain, Span{start, start + size} * step, needs_);
    const double share = static_cast<double>(ceil_div(last.stage->slices, division.slice_parts)) /
                         static_cast<double>(last.stage->slices);

    double cycles = 0;
    double weights = 0;
    Index window_bytes = 0;
    for (std::size_t i = 0; i < chain.size(); ++i) {
      const Stage& stage = *chain[i].stage;
      cycles += stage.cycles * share * static_cast<double>(needs_[i].size()) /
                static_cast<double>(stage.units);
      weights += static_cast<double>(stage.weight_bytes) * share;
      cycles += foreign_bytes(chain, static_cast<Index>(i), division) * kForeignCyclesPerByte;
      if (i + 1 < chain.size()) window_bytes += needs_[i].size() * chain[i].unit_bytes;
    }
    division.bands = std::clamp<Index>(ceil_div(window_bytes, band_bytes()), 1, size);
    const auto bands = static_cast<double>(division.bands);
    const bool weights_stay = weights < static_cast<double>(model_.cache_bytes) / 2;
    cycles += bands * kCallCycles * static_cast<double>(chain.size());
    // The first reading of the weights overlaps with the arithmetic on them.
    cycles = std::max(cycles, weights * kFarCyclesPerByte / 2) + weights * kNearCyclesPerByte;
    cycles += (bands - 1) * weights * (weights_stay ? kNearCyclesPerByte : kFarCyclesPerByte);

    const Index output_bytes = needs_.back().size() * last.unit_bytes;
    if (division.bands > 1) cycles += window_cycles(chain, start, division.bands, size);
    cycles += traffic_cycles(output_bytes);
    // Whoever comes next reads from every slice.
    if (division.slice_parts > 1)
      cycles += static_cast<double>(output_bytes) * kForeignCyclesPerByte / 2;
    return cycles + (division.parts() > 1 ? model_.sync_cycles : 0);
  }

 private:
  Index band_bytes() const { return model_.cache_bytes / 4; }

  /// What a link reads from before the chain beyond this part's share, which other cores wrote.
  double foreign_bytes(Chain chain, Index link, const Division& division) const {
    if (division.parts() == 1 || needs_[link].empty()) return 0;
    const Stage& stage = *chain[link].stage;
    Index bytes = 0;
    for (std::size_t input = 0; input < stage.inputs.size(); ++input) {
      if (chain[link].distances[input] <= link) continue;
      const Index share = stage.reads(input, {0, stage.units}).size() / division.parts();
      bytes += std::max<Index>(stage.reads(input, needs_[link]).size() - share, 0);
    }
    return static_cast<double>(bytes);
  }

  /// The cost of writing a tensor and reading it back.
  double traffic_cycles(Index bytes) const {
    return static_cast<double>(bytes) *
           (bytes > band_bytes() ? kFarCyclesPerByte : kNearCyclesPerByte);
  }

  /// Windows are no smaller than what one band needs, and what two bands share has to slide.
  double window_cycles(Chain chain, Index start, Index bands, Index size) {
    const Index step = granule(chain);
    const Index middle = start + size / 2;
    trace_needs(chain, Span{middle - 1, middle} * step, needs_);
    double cycles = 0;
    for (std::size_t i = 0; i + 1 < chain.size(); ++i) {
      const Index bytes = needs_[i].size() * chain[i].unit_bytes;
      cycles += bytes > band_bytes() ? traffic_cycles(bytes)
                                     : static_cast<double>(bands) * traffic_cycles(bytes);
    }
    return cycles;
  }

  const PlanningModel& model_;
  std::vector<Span> needs_;
};

std::vector<Division> divisions_to_try(int threads) {
  std::vector<Division> divisions;
  for (Index parts = threads; parts > 1; parts /= 2) {
    for (Index slice_parts = 1; slice_parts <= parts; ++slice_parts) {
      if (parts % slice_parts == 0) divisions.push_back({parts / slice_parts, slice_parts});
    }
  }
  divisions.emplace_back();
  return divisions;
}

}  // namespace

std::vector<PlannedChain> plan_chains(std::span<const Link> links, const PlanningModel& model) {
  // best[n][p]: the fastest plan for the first n links whose last chain is parallel or not, as
  // data that was written in one way and is read in the other has to cross between cores.
  struct Choice {
    double cycles = kNever;
    PlannedChain last;
    bool follows_parallel = false;
  };
  std::vector<std::array<Choice, 2>> best(links.size() + 1);
  best[0][0].cycles = best[0][1].cycles = 0;

  Estimator estimator(model);
  const std::vector<Division> divisions = divisions_to_try(model.threads);
  for (Index end = 1; end <= std::ssize(links); ++end) {
    for (Index start = end - 1; start >= std::max<Index>(end - kLongestChain, 0); --start) {
      if (start < end - 1 && links[start].reach >= end - start) break;
      const Chain chain = links.subspan(start, end - start);
      const double crossing =
          start > 0 ? static_cast<double>(links[start - 1].bytes()) * kForeignCyclesPerByte / 2 : 0;
      for (Division division : divisions) {
        if (division.slice_parts > 1 && chain.size() > 1) continue;
        const double cycles = estimator.estimate(chain, division);
        const bool is_parallel = division.parts() > 1;
        for (const bool before : {false, true}) {
          const double total =
              best[start][before ? 1 : 0].cycles + cycles + (before != is_parallel ? crossing : 0);
          Choice& choice = best[end][is_parallel ? 1 : 0];
          if (total < choice.cycles) choice = {total, {chain, division}, before};
        }
      }
    }
  }

  std::vector<PlannedChain> plan;
  bool is_parallel = best.back()[1].cycles < best.back()[0].cycles;
  for (std::size_t end = links.size(); end > 0; end -= plan.back().chain.size()) {
    const Choice& choice = best[end][is_parallel ? 1 : 0];
    plan.push_back(choice.last);
    is_parallel = choice.follows_parallel;
  }
  std::ranges::reverse(plan);
  return plan;
}

}  // namespace isobit::cpu
