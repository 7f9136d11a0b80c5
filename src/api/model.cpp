#include <set>

#include "api/devices.h"
#include "api/model_impl.h"
#include "graph/text.h"
#include "passes/passes.h"

namespace isobit {
namespace {

std::vector<TensorInfo> describe_ports(const Graph& graph, const std::vector<Port>& ports,
                                       Ties ties) {
  std::vector<TensorInfo> infos;
  for (const Port& port : ports) {
    const Type& type = graph.type(port.value);
    const bool has_scale = type.element.per_tensor();
    infos.push_back({port.name, type.dtype(), type.shape, has_scale ? type.element.scale() : 0,
                     has_scale ? type.element.zero_point() : 0, ties});
  }
  return infos;
}

Summary summarize(const Graph& graph) {
  Summary summary;
  for (const Source& source : graph.sources) ++summary.ops[source.op];
  std::set<ValueId> constants;
  for (const Node& node : graph.nodes) {
    summary.multiply_adds +=
        multiply_adds(node.op, graph.types(node.inputs), graph.type(node.output));
    for (const ValueId input : node.inputs) {
      if (graph.is_constant(input) && constants.insert(input).second) {
        summary.constant_bytes += graph.type(input).bytes();
      }
    }
  }
  return summary;
}

Placement place(const Graph& graph, const Device& device) {
  Placement placement;
  for (const Source& source : graph.sources) placement.nodes.push_back({source.name, source.op});
  for (const Node& node : graph.nodes) {
    if (node.as<Reshape>() != nullptr) continue;
    for (const SourceId source : node.sources) placement.nodes[source].device = device.name();
    if (placement.exact && !is_exact(node.op, graph.types(node.inputs))) {
      placement.exact = false;
      placement.first_inexact_node = graph.sources[node.sources.front()].name;
    }
  }
  return placement;
}

}  // namespace

Model::Impl::Impl(const SharedBytes& bytes, const Options& options) {
  const std::shared_ptr<const Device> device = open_device(options);
  const std::unique_ptr<const ModelFile> file = open_model_file(bytes);
  for (const auto& [name, entry] : file->metadata()) {
    metadata.emplace(name, SharedBytes::copy_of(entry.span()));
  }
  Graph graph = file->build_graph();
  optimize(graph);
  inputs = describe_ports(graph, graph.inputs, file->ties());
  outputs = describe_ports(graph, graph.outputs, file->ties());
  placement = place(graph, *device);
  summary = summarize(graph);
  program = std::make_shared<Program>(build_program(std::move(graph), *device));
  summary.format = file->format();
  summary.activation_bytes = program->activation_bytes;
  summary.threads = device->threads();
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

const std::vector<TensorInfo>& Model::inputs() const { return impl_->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return impl_->outputs; }
const Summary& Model::summary() const { return impl_->summary; }
const Placement& Model::placement() const { return impl_->placement; }

std::span<const std::byte> Model::metadata(std::string_view name) const {
  const auto entry = impl_->metadata.find(name);
  return entry != impl_->metadata.end() ? entry->second.span() : std::span<const std::byte>();
}

Model load(const std::filesystem::path& path, const Options& options) {
  return public_call([&] {
    return in_context(
        [&] { return path.string(); },
        [&] { return Model(std::make_shared<Model::Impl>(SharedBytes::map_file(path), options)); });
  });
}

Model load(std::span<const std::byte> bytes, const Options& options) {
  return public_call(
      [&] { return Model(std::make_shared<Model::Impl>(SharedBytes::copy_of(bytes), options)); });
}

std::string_view version() { return ISOBIT_VERSION; }

}  // namespace isobit
