#include "devices/cpu/chain_recorder.h"

#include <algorithm>

#include "devices/cpu/chain_kernel.h"
#include "runtime/memory_plan.h"

namespace isobit::cpu {
namespace {

/// More would push out what was fetched first, and the hardware streams that much by itself.
constexpr Index kMostForeignBytes = Index{32} << 10;

/// Works out one part: what each link computes in each band, and the window that holds it.
class PartRecorder {
 public:
  PartRecorder(Chain chain, Span granules, Index bands)
      : chain_(chain), last_(std::ssize(chain) - 1) {
    // A link may be ahead of what a band needs, but it never has to go back.
    const Index step = granule(chain);
    const Index pairs = ceil_div(granules.size(), 2);
    const Index band_size = bands > pairs ? 1 : 2 * ceil_div(pairs, bands);
    Indices done(chain.size());
    std::vector<Span> needs;
    const Span units = granules * step;
    for (Index start = units.begin; start < units.end; start = done[last_]) {
      const Index end = std::min(start + band_size * step, units.end);
      trace_needs(chain, {start, std::min(chain.back().stage->convenient_end(end), units.end)},
                  needs);
      for (Index i = 0; i <= last_; ++i) {
        needs[i] = {std::max(needs[i].begin, done[i]), std::max(needs[i].end, done[i])};
        done[i] = needs[i].end;
      }
      computed_.push_back(needs);
    }
    find_windows();
    plan_ = plan_memory(lifetimes_);
  }

  Index scratch_bytes() const { return plan_.bytes; }

  /// What part `index` of `count` reads of earlier links' outputs, beyond its own share of them.
  std::vector<std::pair<Index, Span>> foreign_reads(Index index, Index count,
                                                    const std::vector<Indices>& buffers) const {
    std::vector<std::pair<Index, Span>> foreign;
    for (Index i = 0; i <= last_; ++i) {
      const Stage& stage = *chain_[i].stage;
      const Span units = {computed_.front()[i].begin, computed_.back()[i].end};
      for (std::size_t input = 0; input < stage.inputs.size() && !units.empty(); ++input) {
        if (chain_[i].distances[input] <= i) continue;
        const Span read = stage.reads(input, units);
        const Span own = count > 1 ? stage.reads(input, {0, stage.units}).part(index, count)
                                   : Span{read.end, read.end};
        for (const Span other : {Span{read.begin, own.begin}, Span{own.end, read.end}}) {
          if (!other.empty() && other.size() <= kMostForeignBytes)
            foreign.emplace_back(buffers[i][input], other);
        }
      }
    }
    return foreign;
  }

  /// `scratch` is where the part's own memory starts, in the buffer after the output.
  Part record(Span slices, Address scratch, const std::vector<Indices>& buffers) const {
    Part part;
    const auto in_scratch = [&](Index lifetime, Index offset) {
      return Address{scratch.buffer, scratch.offset + plan_.offsets[lifetime] + offset};
    };
    // The byte of each link's output that is at the start of its window.
    Indices origins(chain_.size());
    for (std::size_t band = 0; band < computed_.size(); ++band) {
      for (Index i = 0; i <= last_; ++i) {
        const Span units = computed_[band][i];
        if (units.empty()) continue;
        const Stage& stage = *chain_[i].stage;
        const Index first_byte = units.begin * chain_[i].unit_bytes;
        Step& step = part.steps.emplace_back(Step{
            i, units, i == last_ ? slices : Span{0, stage.slices}, {}, 0, part.addresses.size()});
        part.addresses.push_back(in_scratch(last_ + i, 0));
        if (i == last_) {
          part.addresses.push_back({scratch.buffer - 1, first_byte});
        } else {
          const Index origin = window_origin(band, i);
          step.slide_target = in_scratch(i, 0).offset;
          if (origin > origins[i]) {
            step.slide = {step.slide_target + origin - origins[i],
                          step.slide_target + first_byte - origins[i]};
          }
          origins[i] = origin;
          part.addresses.push_back(in_scratch(i, first_byte - origin));
        }
        for (std::size_t input = 0; input < stage.inputs.size(); ++input) {
          const Span read = stage.reads(input, units);
          const Index writer = writer_of(chain_, i, input);
          part.addresses.push_back(
              writer < 0 ? Address{buffers[i][input], read.begin}
                         : in_scratch(writer, read.empty() ? 0 : read.begin - origins[writer]));
        }
      }
    }
    return part;
  }

 private:
  Index window_origin(std::size_t band, Index link) const {
    return std::min(wanted_from_[band][link],
                    computed_[band][link].begin * chain_[link].unit_bytes);
  }

  /// Sizes a window for each link but the last, then each stage's scratch memory.
  void find_windows() {
    wanted_from_.resize(computed_.size());
    Indices wanted(chain_.size(), std::numeric_limits<Index>::max());
    for (Index i = 0; i < last_; ++i) lifetimes_.push_back({0, i, i + chain_[i].reach});
    for (Index band = std::ssize(computed_) - 1; band >= 0; --band) {
      for (Index i = 0; i <= last_; ++i) {
        if (computed_[band][i].empty()) continue;
        for (std::size_t input = 0; input < chain_[i].distances.size(); ++input) {
          const Index writer = writer_of(chain_, i, input);
          const Span read = chain_[i].stage->reads(input, computed_[band][i]);
          if (writer >= 0 && !read.empty()) wanted[writer] = std::min(wanted[writer], read.begin);
        }
      }
      wanted_from_[band] = wanted;
      for (Index i = 0; i < last_; ++i) {
        const Span written = computed_[band][i] * chain_[i].unit_bytes;
        Lifetime& window = lifetimes_[i];
        if (!written.empty())
          window.bytes = std::max(window.bytes, written.end - window_origin(band, i));
        // What is kept from one band for the next cannot share its memory.
        if (wanted[i] < written.begin) window = {window.bytes, 0, last_};
      }
    }
    for (Index i = 0; i <= last_; ++i) lifetimes_.push_back({chain_[i].stage->scratch_bytes, i, i});
  }

  Chain chain_;
  Index last_;
  /// By band, then by link: the units computed, and the first byte that is still to be read.
  std::vector<std::vector<Span>> computed_;
  std::vector<Indices> wanted_from_;
  std::vector<Lifetime> lifetimes_;
  MemoryPlan plan_;
};

Launch record_chain(const Graph& graph, const PlannedChain& planned,
                    const std::vector<PartRecorder>& recorders, Index part_scratch,
                    std::shared_ptr<ThreadPool> pool) {
  const auto& [chain, division] = planned;
  Launch launch{.writes = {chain.back().last_node->output},
                .scratch_bytes = division.parts() * part_scratch};
  // For each input of each link that comes from outside the chain, its buffer.
  std::vector<Indices> buffers;
  for (Index i = 0; i < std::ssize(chain); ++i) {
    const Stage& stage = *chain[i].stage;
    std::vector<SourceId>& sources =
        launch.layers.emplace_back(graph, *chain[i].node, stage.kernel).sources;
    if (chain[i].last_node != chain[i].node)
      std::ranges::copy(chain[i].last_node->sources, std::back_inserter(sources));
    Indices& own = buffers.emplace_back();
    for (std::size_t input = 0; input < stage.inputs.size(); ++input) {
      own.push_back(std::ssize(launch.reads));
      if (writer_of(chain, i, input) < 0) launch.reads.push_back(stage.inputs[input]);
    }
  }

  const Span slices = {0, chain.back().stage->slices};
  std::vector<Part> parts;
  for (Index i = 0; i < division.unit_parts; ++i) {
    for (Index j = 0; j < division.slice_parts; ++j) {
      const Address scratch = {std::ssize(launch.reads) + 1, std::ssize(parts) * part_scratch};
      Part& part = parts.emplace_back(
          recorders[i].record(slices.part(j, division.slice_parts), scratch, buffers));
      if (division.parts() > 1)
        part.foreign = recorders[i].foreign_reads(i, division.unit_parts, buffers);
    }
  }
  launch.kernel = make_chain_kernel(chain, std::move(parts), std::move(pool));
  return launch;
}

}  // namespace

std::vector<Launch> record_chains(const Graph& graph, std::span<const PlannedChain> chains,
                                  const std::function<std::shared_ptr<ThreadPool>()>& pool) {
  std::vector<std::vector<PartRecorder>> recorders;
  Index part_scratch = 0;
  for (const auto& [chain, division] : chains) {
    const Span granules = {0, chain.back().stage->units / granule(chain)};
    std::vector<PartRecorder>& parts = recorders.emplace_back();
    for (Index i = 0; i < division.unit_parts; ++i) {
      parts.emplace_back(chain, granules.part(i, division.unit_parts), division.bands);
      if (division.parts() > 1) part_scratch = std::max(part_scratch, parts.back().scratch_bytes());
    }
  }
  std::vector<Launch> launches;
  for (std::size_t i = 0; i < chains.size(); ++i) {
    const bool is_parallel = chains[i].division.parts() > 1;
    launches.push_back(record_chain(graph, chains[i], recorders[i],
                                    is_parallel ? part_scratch : recorders[i][0].scratch_bytes(),
                                    is_parallel ? pool() : nullptr));
  }
  return launches;
}

}  // namespace isobit::cpu
