#pragma once

#include <variant>
#include <vector>

#include "runtime/device.h"

namespace isobit {

/// Where a task finds a buffer.
struct Location {
  enum class Region : std::uint8_t {
    Constant,    ///< `index` is a position in `Program::constants`.
    Activation,  ///< `index` is an offset into the request's arena.
    Input,       ///< `index` is the position of the input, whose address comes with the binding.
    Output,
  };

  Region region = Region::Activation;
  Index index = 0;
};

struct LaunchTask {
  std::shared_ptr<const Kernel> kernel;
  /// A run of `Program::arguments`: the kernel's buffers, then its scratch memory.
  std::size_t first_argument = 0;
  std::size_t argument_count = 0;
  std::vector<Layer> layers;
};

struct CopyTask {
  /// The source in `Program::arguments`. The destination follows it.
  std::size_t first_argument = 0;
  Index bytes = 0;
};

using Task = std::variant<LaunchTask, CopyTask>;

/// A compiled graph: a list of tasks, recorded once and replayed, with all memory planned.
struct Program {
  std::vector<Task> tasks;
  std::vector<Location> arguments;
  std::vector<SharedBytes> constants;
  Index activation_bytes = 0;

  std::vector<Type> inputs;
  std::vector<Type> outputs;
  std::vector<Source> sources;
};

/// Compiles a verified graph. Throws, naming each of them, if the device refuses any nodes.
Program build_program(Graph graph, const Device& device);

}  // namespace isobit
