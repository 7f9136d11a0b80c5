#include "api/compiler.h"

#include <algorithm>
#include <set>

#include "graph/extract.h"
#include "passes/passes.h"

namespace isobit {
namespace {

/// Adds what a graph costs and where it runs to a stage's reports.
void account(const Graph& graph, const Device& device, ModelStage& stage) {
  std::set<ValueId> constants;
  for (const Node& node : graph.nodes) {
    if (is_control(node.op)) {
      Op op = node.op;
      for (const auto* nested : nested_graphs(op)) account(**nested, device, stage);
    }
    const std::vector<const Type*> types = graph.types(node.inputs);
    stage.multiply_adds += multiply_adds(node.op, types, graph.type(node.output));
    for (const ValueId input : node.inputs) {
      if (graph.is_constant(input) && constants.insert(input).second) {
        stage.constant_bytes += graph.type(input).bytes();
      }
    }
    if (node.as<Reshape>() != nullptr) continue;
    Placement& placement = stage.placement;
    for (const SourceId source : node.sources) placement.nodes[source].device = device.name();
    if (placement.exact && !is_exact(node.op, types)) {
      placement.exact = false;
      if (!node.sources.empty())
        placement.first_inexact_node = placement.nodes[node.sources[0]].name;
    }
  }
}

std::vector<LayerOutput> expose_layers(Graph& graph) {
  std::vector<LayerOutput> layers;
  for (const Node& node : graph.nodes) {
    if (is_one_of<Reshape, If, Loop>(node.op)) continue;
    graph.outputs.push_back({.value = node.output});
    auto [nodes, op] = names_and_ops(*graph.sources, node.sources);
    TensorInfo tensor = describe_tensor(nodes.empty() ? "" : nodes.back(), graph.type(node.output));
    layers.push_back({std::move(nodes), std::move(op), std::move(tensor)});
  }
  return layers;
}

}  // namespace

TensorInfo describe_tensor(std::string name, const Type& type) {
  const bool has_scale = type.element.per_tensor();
  return {std::move(name), type.dtype(), type.shape, has_scale ? type.element.scale() : 0,
          has_scale ? type.element.zero_point() : 0};
}

/// One pass of the front end over the model. It is the builder's oracle: at each question it cuts
/// a stage from what has been built, unless the path has that stage already.
class Compiler::Trace {
 public:
  Trace(const Compiler& compiler, const Specialization& wanted, Path& path, const StageRunner& run)
      : compiler_(compiler), wanted_(wanted), path_(path), run_(run) {}

  StagePointer build() {
    Builder builder(graph_, [&](ValueId value, const ValueIds& held) { return ask(value, held); });
    const Declarations& declared = compiler_.declarations();
    for (std::size_t i = 0; i < declared.inputs.size(); ++i) {
      builder.input(declared.inputs[i].name, {declared.inputs[i].element, wanted_.shapes[i]});
    }
    for (const DeclaredState& state : declared.states) builder.input(state.name, state.type);
    ports_ = values_of(graph_.inputs);
    const ValueIds results = compiler_.file_->build(builder, ports_);
    for (std::size_t i = 0; i < declared.states.size(); ++i) {
      const Type& next = graph_.type(results[declared.outputs.size() + i]);
      require(next == declared.states[i].type, "state '{}' is {}, but is given {}",
              declared.states[i].name, declared.states[i].type, next);
    }
    return cut(results, {}, true);
  }

 private:
  SharedBytes ask(ValueId question, const ValueIds& held) {
    require_supported(wanted_.batch == 1,
                      "a shape depends on data, so it cannot be run in a batch");
    if (asked_ == path_.steps.size()) {
      std::set<ValueId> kept;
      ValueIds outputs = {question};
      for (const ValueId value : held) {
        if (graph_.is_constant(value) || is_port(value) || value == question) continue;
        if (kept.insert(value).second && !available_.contains(value)) outputs.push_back(value);
      }
      StagePointer stage = cut(outputs, {kept.begin(), kept.end()}, false);
      SharedBytes answer = run_(stage);
      path_.extend(std::move(stage), std::move(answer));
    }
    const auto& [stage, answer] = path_.steps[asked_++];
    available_ = {stage->kept.begin(), stage->kept.end()};
    return answer;
  }

  bool is_port(ValueId value) const { return value < std::ssize(ports_); }

  StagePointer cut(const ValueIds& outputs, ValueIds kept, bool is_last) {
    Extract part = extract(graph_, {0, graph_.nodes.size()}, ports_, outputs,
                           [&](ValueId value) { return available_.contains(value); });
    optimize(part.graph);
    if (wanted_.batch > 1) part.graph = add_batch(part.graph, batched_ports(), wanted_.batch);

    std::vector<LayerOutput> layers;
    if (wanted_.exposes_layers) layers = expose_layers(part.graph);

    auto stage = std::make_shared<ModelStage>(
        ModelStage{build_program(part.graph, compiler_.device()), ports_, outputs, is_last,
                   std::move(kept), std::move(layers)});
    stage->inputs.insert(stage->inputs.end(), part.captures.begin(), part.captures.end());
    for (const Source& source : *graph_.sources)
      stage->placement.nodes.push_back({source.name, source.op});
    account(part.graph, compiler_.device(), *stage);
    compiler_.remember(path_.key, stage);
    return stage;
  }

  std::vector<bool> batched_ports() const {
    std::vector<bool> is_batched;
    is_batched.reserve(ports_.size());
    for (const Shape& shape : wanted_.shapes) is_batched.push_back(!shape.empty() && shape[0] == 1);
    is_batched.resize(ports_.size(), true);
    return is_batched;
  }

  const Compiler& compiler_;
  const Specialization& wanted_;
  Path& path_;
  const StageRunner& run_;
  Graph graph_;
  ValueIds ports_;
  std::size_t asked_ = 0;
  /// What the stages so far have left for later ones. Anything else is computed again.
  std::set<ValueId> available_;
};

Compiler::Compiler(SharedBytes bytes, const ImportSettings& settings,
                   std::shared_ptr<const Device> device)
    : bytes_(std::move(bytes)),
      file_(open_model_file(bytes_, settings)),
      device_(std::move(device)) {}

StagePointer Compiler::find(const Fingerprint& key) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = std::ranges::find(cache_, key, &decltype(cache_)::value_type::first);
  if (entry == cache_.end()) return nullptr;
  cache_.splice(cache_.begin(), cache_, entry);
  return entry->second;
}

void Compiler::remember(const Fingerprint& key, const StagePointer& stage) const {
  const std::scoped_lock lock(mutex_);
  ++compiled_stages_;
  cache_.emplace_front(key, stage);
  if (cache_.size() > kCachedStages) cache_.pop_back();
}

StagePointer Compiler::build(const Specialization& wanted, Path& path,
                             const StageRunner& run) const {
  bytes_.require_unchanged();
  return Trace(*this, wanted, path, run).build();
}

}  // namespace isobit
