#pragma once

#include <unordered_map>

#include "runtime/memory_plan.h"
#include "runtime/program.h"

namespace isobit {

/// Appends tasks to a program, and works out from them when each buffer is in use.
class Recorder {
 public:
  /// A buffer in the request's arena. Until `finish`, its index is not yet an offset.
  Location activation(Index bytes);
  Location constant(const std::shared_ptr<const Constant>& constant);

  /// `buffers` are the launch's reads and writes.
  void launch(Launch launch, std::span<const Location> buffers);
  void copy(Location source, Location target, Index bytes);
  void copy_to_slot(Location source, Location target, Index bytes, Location slot, Index slots);

  /// The position of the next task, as a label.
  std::size_t here() const { return program_.tasks.size(); }
  /// Each adds a forward jump, and returns it for `land`.
  std::size_t jump();
  std::size_t jump_unless(Location condition);
  /// Makes a forward jump lead to the next task.
  void land(std::size_t jump);

  /// Between these, tasks repeat. What they use from before the loop lives to its end.
  void begin_loop();
  void end_loop();

  Program finish() &&;

 private:
  struct OpenLoop {
    std::size_t top;
    /// The activations from before the loop that it uses.
    Indices carried;
  };

  std::size_t argument(Location place);
  void touch(Index activation);

  Program program_;
  std::vector<Lifetime> lifetimes_;
  /// All launches share it, at one address, so that it stays in cache.
  std::optional<Location> scratch_;
  std::vector<OpenLoop> loops_;
  std::unordered_map<std::shared_ptr<const Constant>, Index> constants_;
};

}  // namespace isobit
