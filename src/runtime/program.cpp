#include "runtime/program.h"

#include <unordered_map>

#include "graph/text.h"
#include "runtime/memory_plan.h"

namespace isobit {
namespace {

using Region = Location::Region;

void require_accepted(const Graph& graph, const Device& device) {
  std::vector<std::string> refusals;
  for (const Node& node : graph.nodes) {
    if (const auto reason = device.refusal(graph, node)) {
      refusals.push_back(text("{}: {}", graph.describe(node), *reason));
    }
  }
  require_supported(refusals.empty(), "device '{}' cannot run {}", device.name(),
                    join(refusals, "; "));
}

/// Turns a device's schedule into tasks, and gives every buffer a place.
class Recorder {
 public:
  Recorder(const Graph& graph, const ValueIds& storage) : graph_(graph), storage_(storage) {
    for (const Port& input : graph.inputs) {
      places_[input.value] = {Region::Input, std::ssize(program_.inputs)};
      program_.inputs.push_back(graph.type(input.value));
    }
    // A kernel writes an output in place, unless its bytes are also something else.
    for (const Port& output : graph.outputs) {
      const ValueId root = storage[output.value];
      const Location place{Region::Output, std::ssize(program_.outputs)};
      program_.outputs.push_back(graph.type(output.value));
      if (graph.is_constant(root) || !places_.emplace(root, place).second) {
        copied_outputs_.emplace_back(root, place);
      }
    }
  }

  void record(Launch launch) {
    const std::size_t first = program_.arguments.size();
    for (const ValueId value : launch.reads) program_.arguments.push_back(locate(value));
    for (const ValueId value : launch.writes) program_.arguments.push_back(locate(value));
    program_.arguments.push_back(allocate(launch.scratch_bytes));
    program_.tasks.emplace_back(LaunchTask{std::move(launch.kernel), first,
                                           program_.arguments.size() - first,
                                           std::move(launch.layers)});
  }

  Program finish() && {
    for (const auto& [value, place] : copied_outputs_) {
      const std::size_t first = program_.arguments.size();
      program_.arguments.insert(program_.arguments.end(), {locate(value), place});
      program_.tasks.emplace_back(CopyTask{first, graph_.type(value).bytes()});
    }
    const MemoryPlan plan = plan_memory(lifetimes_);
    for (Location& place : program_.arguments) {
      if (place.region == Region::Activation) place.index = plan.offsets[place.index];
    }
    program_.activation_bytes = plan.bytes;
    program_.sources = graph_.sources;
    return std::move(program_);
  }

 private:
  Index step() const { return std::ssize(program_.tasks); }

  /// Until `finish`, an activation's index is that of its lifetime.
  Location allocate(Index bytes) {
    lifetimes_.push_back({bytes, step(), step()});
    return {Region::Activation, std::ssize(lifetimes_) - 1};
  }

  Location locate(ValueId value) {
    const ValueId root = storage_[value];
    const auto [entry, is_new] = places_.try_emplace(root);
    Location& place = entry->second;
    if (is_new && graph_.is_constant(root)) {
      place = {Region::Constant, std::ssize(program_.constants)};
      program_.constants.push_back(graph_.values[root].constant->resident_bytes());
    } else if (is_new) {
      place = allocate(graph_.type(root).bytes());
    } else if (place.region == Region::Activation) {
      lifetimes_[place.index].last = step();
    }
    return place;
  }

  const Graph& graph_;
  const ValueIds& storage_;
  Program program_;
  std::unordered_map<ValueId, Location> places_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::pair<ValueId, Location>> copied_outputs_;
};

}  // namespace

Program build_program(Graph graph, const Device& device) {
  require_accepted(graph, device);
  Schedule schedule = device.compile(graph);
  Recorder recorder(graph, schedule.storage);
  for (Launch& launch : schedule.launches) recorder.record(std::move(launch));
  return std::move(recorder).finish();
}

}  // namespace isobit
