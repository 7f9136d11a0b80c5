#pragma once

#include <memory>
#include <vector>

#include "isobit/report.h"
#include "runtime/program.h"

namespace isobit {

/// Replays a program for one caller. It owns the activations, and allocates nothing after its
/// construction.
class Executor {
 public:
  explicit Executor(std::shared_ptr<const Program> program);

  const Program& program() const { return *program_; }

  /// Every input and output needs an address before a run. It is patched into the argument list.
  void bind_input(std::size_t index, const std::byte* memory);
  void bind_output(std::size_t index, std::byte* memory);

  void run();
  std::vector<LayerProfile> profile();

 private:
  void execute(const Task& task, std::span<double> layer_seconds) const;

  std::shared_ptr<const Program> program_;
  Buffer activations_;
  std::vector<std::byte*> arguments_;
  /// For each input and output, the arguments that hold its address.
  std::vector<std::vector<std::size_t>> input_sites_;
  std::vector<std::vector<std::size_t>> output_sites_;
};

}  // namespace isobit
