#include "devices/cpu/chain.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/memory_plan.h"

namespace isobit::cpu {
namespace {

/// One recorded call of a stage.
struct Step {
  Index link = 0;
  Span units;
  Span slices;
  /// Before the call, these bytes of the scratch memory slide back to `slide_target`.
  Span slide;
  Index slide_target = 0;
  /// In `Part::addresses`: the stage's scratch memory, its output, then its inputs.
  std::size_t first_address = 0;
};

/// What one thread does.
struct Part {
  std::vector<Step> steps;
  std::vector<Address> addresses;
};

/// Each part has its own scratch memory, which addresses name as the buffer after the output.
class ChainKernel final : public Kernel {
 public:
  ChainKernel(Chain chain, std::vector<Part> parts, std::shared_ptr<ThreadPool> pool)
      : parts_(std::move(parts)), pool_(std::move(pool)) {
    for (const Link& link : chain) stages_.push_back(link.stage);
  }

  void run(const LaunchArguments& arguments) const override {
    if (parts_.size() == 1) return run_part(0, arguments);
    pool_->run(static_cast<int>(parts_.size()), [&](int part) { run_part(part, arguments); });
  }

 private:
  void run_part(int index, const LaunchArguments& arguments) const {
    using Clock = std::chrono::steady_clock;
    const Part& part = parts_[index];
    const bool is_timed = index == 0 && !arguments.layer_seconds.empty();
    std::byte* const* buffers = arguments.buffers.data();
    Clock::time_point last = is_timed ? Clock::now() : Clock::time_point();
    for (const Step& step : part.steps) {
      if (!step.slide.empty()) {
        std::memmove(arguments.scratch() + step.slide_target,
                     arguments.scratch() + step.slide.begin, step.slide.size());
      }
      const Address* at = &part.addresses[step.first_address];
      stages_[step.link]->run({.units = step.units,
                               .slices = step.slices,
                               .output = buffers[at[1].buffer] + at[1].offset,
                               .scratch = buffers[at[0].buffer] + at[0].offset,
                               .buffers = buffers,
                               .inputs = at + 2});
      if (is_timed) {
        const Clock::time_point start = std::exchange(last, Clock::now());
        arguments.layer_seconds[step.link] += std::chrono::duration<double>(last - start).count();
      }
    }
  }

  std::vector<std::shared_ptr<const Stage>> stages_;
  std::vector<Part> parts_;
  std::shared_ptr<ThreadPool> pool_;
};

/// The link in `chain` that writes an input of link `reader`, or -1.
Index writer_of(Chain chain, Index reader, std::size_t input) {
  const Index distance = chain[reader].distances[input];
  return distance > 0 && distance <= reader ? reader - distance : -1;
}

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
    for (Index start = granules.begin; start < granules.end; start += band_size) {
      trace_needs(chain, Span{start, std::min(start + band_size, granules.end)} * step, needs);
      for (Index i = 0; i <= last_; ++i) {
        needs[i] = {std::max(needs[i].begin, done[i]), std::max(needs[i].end, done[i])};
        done[i] = needs[i].end;
      }
      computed_.push_back(needs);
    }
    find_windows();
  }

  /// `scratch` is where the part's own memory starts. Returns where it ends.
  Index record(Part& part, Span slices, Address scratch,
               const std::vector<Indices>& buffers) const {
    const MemoryPlan plan = plan_memory(lifetimes_);
    const auto in_scratch = [&](Index lifetime, Index offset) {
      return Address{scratch.buffer, scratch.offset + plan.offsets[lifetime] + offset};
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
    return scratch.offset + plan.bytes;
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
};

}  // namespace

Index granule(Chain chain) {
  const auto by_rows = [](const Link& link) { return link.stage->works_by_rows; };
  return std::ranges::any_of(chain, by_rows) ? chain.back().row_units : 1;
}

void trace_needs(Chain chain, Span last_units, std::vector<Span>& needs) {
  needs.assign(chain.size(), {});
  needs.back() = last_units;
  for (Index i = std::ssize(chain) - 1; i > 0; --i) {
    if (needs[i].empty()) continue;
    for (std::size_t input = 0; input < chain[i].distances.size(); ++input) {
      const Index writer = writer_of(chain, i, input);
      if (writer < 0) continue;
      const Span read = chain[i].stage->reads(input, needs[i]);
      if (read.empty()) continue;
      const Index unit = chain[writer].unit_bytes;
      const Span units = {read.begin / unit, ceil_div(read.end, unit)};
      Span& need = needs[writer];
      need = need.empty() ? units
                          : Span{std::min(need.begin, units.begin), std::max(need.end, units.end)};
    }
  }
}

Launch make_launch(const Graph& graph, Chain chain, const Division& division,
                   std::shared_ptr<ThreadPool> pool) {
  Launch launch{.writes = {chain.back().node->output}};
  // For each input of each link that comes from outside the chain, its buffer.
  std::vector<Indices> buffers;
  for (Index i = 0; i < std::ssize(chain); ++i) {
    const Stage& stage = *chain[i].stage;
    launch.layers.emplace_back(graph, *chain[i].node, stage.kernel);
    Indices& own = buffers.emplace_back();
    for (std::size_t input = 0; input < stage.inputs.size(); ++input) {
      own.push_back(std::ssize(launch.reads));
      if (writer_of(chain, i, input) < 0) launch.reads.push_back(stage.inputs[input]);
    }
  }

  const Stage& last = *chain.back().stage;
  const Span granules = {0, last.units / granule(chain)};
  std::vector<Part> parts;
  for (Index i = 0; i < division.unit_parts; ++i) {
    const PartRecorder recorder(chain, granules.part(i, division.unit_parts), division.bands);
    for (Index j = 0; j < division.slice_parts; ++j) {
      launch.scratch_bytes =
          recorder.record(parts.emplace_back(), Span{0, last.slices}.part(j, division.slice_parts),
                          {std::ssize(launch.reads) + 1, launch.scratch_bytes}, buffers);
    }
  }
  launch.kernel = std::make_shared<ChainKernel>(chain, std::move(parts), std::move(pool));
  return launch;
}

}  // namespace isobit::cpu
