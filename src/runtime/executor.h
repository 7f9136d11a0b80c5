#pragma once

#include <vector>

#include "isobit/report.h"
#include "runtime/interrupt.h"
#include "runtime/program.h"

namespace isobit {

/// Replays a program for one caller, and allocates nothing to do so. The program must outlive it.
class Executor {
 public:
  /// `activations` has room for the program's. Nothing in it lasts from one run to the next.
  Executor(const Program& program, std::byte* activations);

  const Program& program() const { return *program_; }

  /// Every input and output needs an address before a run. It is patched into the argument list.
  void bind_input(std::size_t index, const std::byte* memory);
  void bind_output(std::size_t index, std::byte* memory);

  void run(Interrupt& interrupt);
  /// Lists the kernels that ran, each with its total time.
  std::vector<LayerProfile> profile(Interrupt& interrupt);

 private:
  /// Returns the position of the next task.
  std::size_t execute(std::size_t position, std::span<double> layer_seconds) const;
  void copy(const CopyTask& task) const;

  const Program* program_;
  std::vector<std::byte*> arguments_;
  /// For each input and output, the arguments that hold its address.
  std::vector<std::vector<std::size_t>> input_sites_;
  std::vector<std::vector<std::size_t>> output_sites_;
};

}  // namespace isobit
