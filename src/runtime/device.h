#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace isobit {

struct LaunchArguments {
  /// The addresses of the launch's reads, of its writes, and last of its scratch memory.
  std::span<std::byte* const> buffers;
  /// Empty, unless a profile is being taken of a launch with several layers. The kernel then adds
  /// the time of each, which may be that of one thread only.
  std::span<double> layer_seconds;

  /// As many bytes as the launch asked for, on a cache line. Nothing in it outlasts the launch.
  std::byte* scratch() const { return buffers.back(); }
};

/// Compiled work. It never changes, and may run for several requests at once.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const LaunchArguments& arguments) const = 0;
};

/// One line of a profile.
struct Layer {
  Layer(const Graph& graph, const Node& node, std::string chosen_kernel)
      : sources(node.sources),
        kernel(std::move(chosen_kernel)),
        output(graph.type(node.output)),
        multiply_adds(isobit::multiply_adds(node.op, graph.types(node.inputs), output)) {}

  std::vector<SourceId> sources;
  std::string kernel;
  Type output;
  Index multiply_adds;
};

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  ValueIds reads;
  ValueIds writes;
  Index scratch_bytes = 0;
  std::vector<Layer> layers;
};

/// What a device makes of a graph.
struct Schedule {
  std::vector<Launch> launches;
  /// For each value, the value whose memory it shares: itself, unless it is a view of another.
  ValueIds storage;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  /// For people: what it is and how it is set up.
  virtual std::string description() const = 0;
  /// The most host threads that one run uses.
  virtual int threads() const { return 1; }

  /// Why the device cannot run a node, or nothing if it can.
  virtual std::optional<std::string> refusal(const Graph& graph, const Node& node) const = 0;

  /// Compiles a graph of nodes that it did not refuse. It may rewrite the graph first, keeping the
  /// types of its inputs and outputs and every rounding. The kernels do not refer to the graph.
  virtual Schedule compile(Graph& graph) const = 0;
};

}  // namespace isobit
