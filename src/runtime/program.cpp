#include "runtime/program.h"

#include <unordered_map>

#include "graph/extract.h"
#include "graph/text.h"
#include "runtime/recorder.h"

namespace isobit {
namespace {

using Locations = std::vector<Location>;

/// Where the values of one graph are.
class Places {
 public:
  Places(Recorder& recorder, const Graph& graph) : recorder_(recorder), graph_(graph) {}

  void assign(const ValueIds& values, std::span<const Location> places) {
    for (std::size_t i = 0; i < values.size(); ++i) places_.emplace(values[i], places[i]);
  }

  /// Has outputs written in place, except those whose bytes are also something else.
  void deliver(const ValueIds& values, std::span<const Location> targets) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (graph_.is_constant(values[i]) || !places_.emplace(values[i], targets[i]).second) {
        copies_.emplace_back(values[i], targets[i]);
      }
    }
  }

  /// Copies those exceptions.
  void finish() {
    for (const auto& [value, target] : copies_) {
      recorder_.copy((*this)[value], target, graph_.type(value).bytes());
    }
  }

  Location operator[](ValueId value) {
    const auto [entry, is_new] = places_.try_emplace(value);
    if (is_new) {
      entry->second = graph_.is_constant(value) ? recorder_.constant(graph_.values[value].constant)
                                                : recorder_.activation(graph_.type(value).bytes());
    }
    return entry->second;
  }

  Locations operator[](std::span<const ValueId> values) {
    Locations places;
    for (const ValueId value : values) places.push_back((*this)[value]);
    return places;
  }

 private:
  Recorder& recorder_;
  const Graph& graph_;
  std::unordered_map<ValueId, Location> places_;
  std::vector<std::pair<ValueId, Location>> copies_;
};

/// Gives the stretches of a graph between its control nodes to the device, and turns the control
/// nodes into jumps.
class Lowering {
 public:
  Lowering(Recorder& recorder, const Device& device) : recorder_(recorder), device_(device) {}

  void graph(const Graph& graph, std::span<const Location> inputs,
             std::span<const Location> outputs) {
    Places places(recorder_, graph);
    places.assign(values_of(graph.inputs), inputs);
    places.deliver(values_of(graph.outputs), outputs);

    std::vector<std::size_t> last_reader(graph.values.size());
    std::unordered_multimap<ValueId, const Node*> results;
    for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      for (const ValueId input : node.inputs) last_reader[input] = i;
      if (node.as<Result>() != nullptr) results.emplace(node.inputs[0], &node);
    }
    for (const Port& output : graph.outputs) last_reader[output.value] = graph.nodes.size();

    for (std::size_t first = 0, end = 0; first < graph.nodes.size(); first = end + 1) {
      for (end = first; end < graph.nodes.size() && !is_control(graph.nodes[end].op);) ++end;
      ValueIds read_later;
      for (std::size_t i = first; i < end; ++i) {
        if (last_reader[graph.nodes[i].output] >= end) read_later.push_back(graph.nodes[i].output);
      }
      if (!read_later.empty()) {
        Extract part = extract(graph, {first, end}, {}, read_later);
        stretch(part.graph, places[part.captures], places[read_later]);
      }
      if (end == graph.nodes.size() || graph.nodes[end].as<Result>() != nullptr) continue;

      const Node& node = graph.nodes[end];
      std::unordered_map<Index, Location> wanted;
      for (auto [entry, stop] = results.equal_range(node.output); entry != stop; ++entry) {
        wanted.emplace(entry->second->as<Result>()->index, places[entry->second->output]);
      }
      control(node, places[node.inputs], wanted);
    }
    places.finish();
  }

 private:
  void stretch(Graph& graph, const Locations& inputs, const Locations& outputs) {
    std::vector<std::string> refusals;
    for (const Node& node : graph.nodes) {
      if (const auto reason = device_.refusal(graph, node)) {
        refusals.push_back(text("{}: {}", graph.describe(node), *reason));
      }
    }
    require_supported(refusals.empty(), "device '{}' cannot run {}", device_.name(),
                      join(refusals, "; "));

    Schedule schedule = device_.compile(graph);
    const auto stored = [&](ValueIds values) {
      for (ValueId& value : values) value = schedule.storage[value];
      return values;
    };
    Places places(recorder_, graph);
    places.assign(values_of(graph.inputs), inputs);
    places.deliver(stored(values_of(graph.outputs)), outputs);
    for (Launch& launch : schedule.launches) {
      ValueIds buffers = launch.reads;
      buffers.insert(buffers.end(), launch.writes.begin(), launch.writes.end());
      recorder_.launch(std::move(launch), places[stored(std::move(buffers))]);
    }
    places.finish();
  }

  /// `wanted` has the places of the results that anything reads.
  void control(const Node& node, std::span<const Location> inputs,
               const std::unordered_map<Index, Location>& wanted) {
    const auto* branch = node.as<If>();
    Locations results;
    for (const Type& type :
         branch != nullptr ? branch->result_types() : node.as<Loop>()->result_types()) {
      const auto place = wanted.find(std::ssize(results));
      results.push_back(place != wanted.end() ? place->second : recorder_.activation(type.bytes()));
    }
    if (branch == nullptr) return loop(*node.as<Loop>(), inputs, results);

    const std::size_t to_else = recorder_.jump_unless(inputs[0]);
    graph(*branch->if_true, inputs.subspan(1), results);
    const std::size_t to_end = recorder_.jump();
    recorder_.land(to_else);
    graph(*branch->if_false, inputs.last(branch->if_false->inputs.size()), results);
    recorder_.land(to_end);
  }

  /// The carried values live in the places of their results. A turn writes the next ones apart,
  /// since it may read the old after it has written some of the new.
  void loop(const Loop& op, std::span<const Location> inputs, const Locations& results) {
    const Graph& body = *op.body;
    const auto bytes = [&](Index output) { return body.type(body.outputs[output].value).bytes(); };
    Locations state = {recorder_.activation(1)};
    state.insert(state.end(), results.begin(), results.begin() + op.carried);
    for (Index i = 0; i <= op.carried; ++i) recorder_.copy(inputs[i], state[i], bytes(i));
    Locations parameters(state.begin() + 1, state.end());
    parameters.insert(parameters.end(), inputs.begin() + 1 + op.carried, inputs.end());
    Locations next;
    for (Index i = 0; i < std::ssize(body.outputs); ++i)
      next.push_back(recorder_.activation(bytes(i)));

    recorder_.begin_loop();
    const std::size_t to_end = recorder_.jump_unless(state[0]);
    graph(body, parameters, next);
    for (Index i = op.carried + 1; i < std::ssize(next); ++i) {
      recorder_.copy_to_slot(next[i], results[i - 1], bytes(i), state[1], op.capacity);
    }
    for (Index i = 0; i <= op.carried; ++i) recorder_.copy(next[i], state[i], bytes(i));
    recorder_.end_loop();
    recorder_.land(to_end);
  }

  Recorder& recorder_;
  const Device& device_;
};

Locations bound(Location::Region region, std::size_t count) {
  Locations places;
  while (places.size() < count) places.push_back({region, std::ssize(places)});
  return places;
}

}  // namespace

Program build_program(const Graph& graph, const Device& device) {
  Recorder recorder;
  Lowering(recorder, device)
      .graph(graph, bound(Location::Region::Input, graph.inputs.size()),
             bound(Location::Region::Output, graph.outputs.size()));
  Program program = std::move(recorder).finish();
  program.inputs = graph.port_types(graph.inputs);
  program.outputs = graph.port_types(graph.outputs);
  program.sources = *graph.sources;
  return program;
}

}  // namespace isobit
