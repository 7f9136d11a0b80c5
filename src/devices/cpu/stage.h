#pragma once

#include <string>

#include "graph/graph.h"

namespace isobit::cpu {

/// The half-open range [begin, end).
struct Span {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  Span operator*(Index factor) const { return {begin * factor, end * factor}; }

  /// Part `index` of `count` nearly equal ones. The earlier parts are the larger.
  Span part(Index index, Index count) const {
    return {begin + ceil_div(size() * index, count), begin + ceil_div(size() * (index + 1), count)};
  }
};

/// A place in one of a launch's buffers.
struct Address {
  Index buffer = 0;
  Index offset = 0;
};

/// One call of a stage.
struct Work {
  Span units;
  /// Which of the stage's slices to compute, within those units.
  Span slices;
  /// Where the first of the units goes.
  std::byte* output = nullptr;
  std::byte* scratch = nullptr;

  /// The first byte of what `Stage::reads` names for these units.
  const std::byte* input(std::size_t i) const {
    return buffers[inputs[i].buffer] + inputs[i].offset;
  }

  std::byte* const* buffers = nullptr;
  const Address* inputs = nullptr;
};

/// A node, compiled so that any part of its output can be computed from a part of its inputs. The
/// output is a row of equal units, such as pixels or image rows. That is all that the planner
/// needs to split stages between threads and to chain them over bands that stay in cache.
class Stage {
 public:
  virtual ~Stage() = default;

  /// Offers the stage the node after it, which adds a tensor of the same type to its output. If it
  /// returns true it does that too, with the same roundings, and has `addend` as a further input.
  virtual bool absorb_addition(ValueId /*addend*/, const Bounds& /*bounds*/) { return false; }

  /// The bytes of an input that some units depend on. Neither end moves back as the units advance.
  virtual Span reads(std::size_t input, Span units) const = 0;
  /// The first unit, from `unit` on, at which a call can stop without work being done twice.
  virtual Index convenient_end(Index unit) const { return unit; }
  /// Neither throws nor allocates.
  virtual void run(const Work& work) const = 0;

  /// For the profile.
  std::string kernel;
  /// The values that it reads at run time.
  ValueIds inputs;

  Index units = 1;
  /// How many ways each unit divides further, by output channel.
  Index slices = 1;
  /// Whether a unit is a whole image row, so that chains through this stage should cut there.
  bool works_by_rows = false;
  Index scratch_bytes = 0;

  /// An estimate for all units, with everything in cache.
  double cycles = 0;
  /// What each call reads, however few its units.
  Index weight_bytes = 0;
};

}  // namespace isobit::cpu
