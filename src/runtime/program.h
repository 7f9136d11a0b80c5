#pragma once

#include <optional>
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

// Tasks name their buffers by position in `Program::arguments`.

struct LaunchTask {
  std::shared_ptr<const Kernel> kernel;
  /// A run of arguments: the kernel's buffers, then its scratch memory.
  std::size_t first_argument = 0;
  std::size_t argument_count = 0;
  std::vector<Layer> layers;
};

struct CopyTask {
  std::size_t source = 0;
  std::size_t target = 0;
  Index bytes = 0;
  /// If given, the target is `slots` places of `bytes` each, and this int64 says which to write.
  std::optional<std::size_t> slot;
  Index slots = 1;
};

/// A label is the position of a task, or the end of the list.
struct JumpTask {
  std::size_t label = 0;
};

/// Jumps if a bool is false.
struct BranchTask {
  std::size_t condition = 0;
  std::size_t label = 0;
};

using Task = std::variant<LaunchTask, CopyTask, JumpTask, BranchTask>;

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
Program build_program(const Graph& graph, const Device& device);

}  // namespace isobit
