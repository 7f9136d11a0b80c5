#include "devices/reference/reference_device.h"

#include <memory>

#include "graph/text.h"

namespace isobit {
namespace {

class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel(const Graph& graph, const Node& node)
      : op_(node.op), output_(graph.type(node.output)) {
    for (const ValueId input : node.inputs) inputs_.push_back(graph.type(input));
  }

  /// The scratch memory holds the list of input tensors.
  void run(const LaunchArguments& arguments) const override {
    auto* tensors = reinterpret_cast<ConstTensor*>(arguments.scratch());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      std::construct_at(tensors + i, inputs_[i], arguments.buffers[i]);
    }
    evaluate(op_, {tensors, inputs_.size()}, {output_, arguments.buffers[inputs_.size()]});
  }

 private:
  Op op_;
  std::vector<Type> inputs_;
  Type output_;
};

class ReferenceDevice final : public Device {
 public:
  std::string name() const override { return "reference"; }
  std::string description() const override { return "plain loops: the specification"; }

  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& /*node*/) const override {
    return {};
  }

  Schedule compile(Graph& graph) const override {
    Schedule schedule{.storage = reshape_roots(graph)};
    for (const Node& node : graph.nodes) {
      if (node.as<Reshape>() == nullptr) schedule.launches.push_back(reference_launch(graph, node));
    }
    return schedule;
  }
};

}  // namespace

Launch reference_launch(const Graph& graph, const Node& node) {
  return {.kernel = std::make_shared<ReferenceKernel>(graph, node),
          .reads = node.inputs,
          .writes = {node.output},
          .scratch_bytes = static_cast<Index>(node.inputs.size() * sizeof(ConstTensor)),
          .layers = {Layer(graph, node, text("reference {}", name_of(node.op)))}};
}

std::shared_ptr<const Device> make_reference_device() {
  return std::make_shared<ReferenceDevice>();
}

}  // namespace isobit
