#include "import/onnx/onnx_file.h"

#include <algorithm>

#include "import/onnx/converters.h"
#include "import/onnx/tensors.h"

namespace isobit::onnx {
namespace {

/// With each call of a function replaced by its body.
constexpr Index kMostNodes = Index{1} << 20;

/// Counts the ops that the main graph can reach, and checks that its calls come to an end.
class Census {
 public:
  explicit Census(const FileModel& model) : model_(model) { measure(model.main, 0); }

  std::map<std::string, std::size_t> ops;
  std::set<Index> opsets;

 private:
  struct Extent {
    Index nodes = 0;
    int depth = 0;
  };

  static void check(const Extent& extent) {
    if (extent.depth > kDeepestNesting) {
      fail(ErrorCode::LimitExceeded,
           "a function calls itself, or functions and graphs nest deeper than the limit of {}",
           kDeepestNesting);
    }
    if (extent.nodes > kMostNodes) {
      fail(ErrorCode::LimitExceeded, "the model is past the limit of {} nodes", kMostNodes);
    }
  }

  Extent measure(const Function& function, int depth) {
    if (!measured_.contains(&function)) {
      const Extent extent = measure(function.graph, function.opset, depth);
      measured_[&function] = extent;
    }
    return measured_[&function];
  }

  Extent measure(const FileGraph& graph, Index opset, int depth) {
    check({.depth = depth});
    Extent total{.nodes = std::ssize(graph.nodes)};
    const auto include = [&](const Extent& inner) {
      total = {total.nodes + inner.nodes, std::max(total.depth, inner.depth + 1)};
      check(total);
    };
    for (const FileNode& node : graph.nodes) {
      if (const auto callee = model_.functions.find(node.op); callee != model_.functions.end()) {
        include(measure(callee->second, depth + 1));
        continue;
      }
      ++ops[node.op];
      if (node.op.find('.') == std::string::npos) opsets.insert(opset);
      for (const Attribute& attribute : node.attributes) {
        if (const auto* nested = std::get_if<std::shared_ptr<FileGraph>>(&attribute.value)) {
          include(measure(**nested, opset, depth + 1));
        }
      }
    }
    return total;
  }

  const FileModel& model_;
  std::map<const Function*, Extent> measured_;
};

/// The one value of an initializer, if that is what the node's input is.
std::optional<double> stored_scalar(const FileGraph& graph, const FileNode& node,
                                    std::size_t input) {
  if (input >= node.inputs.size()) return {};
  const auto found = std::ranges::find(graph.initializers, node.inputs[input].slot,
                                       &std::pair<Slot, FileTensor>::first);
  if (found == graph.initializers.end() || found->second.bytes.size() == 0) return {};
  Graph scratch;
  Builder b(scratch);
  return product(found->second.shape) == 1 ? b.uniform(add_tensor(b, found->second)) : std::nullopt;
}

/// An input that goes straight into a DequantizeLinear, or an output that comes from a
/// QuantizeLinear, is shown with that scale, so that callers can convert real values.
Element port_element(const FileGraph& graph, const FilePort& port) {
  require_supported(port.is_tensor,
                    "it is a sequence, a map or an optional; only tensors are taken");
  const DType dtype = dtype_of(port.type);
  if (!is_integer(dtype) || size_of(dtype) > 2) return dtype;
  for (const FileNode& node : graph.nodes) {
    if (node.op != "DequantizeLinear" && node.op != "QuantizeLinear") continue;
    const std::vector<Named>& ends = node.op == "QuantizeLinear" ? node.outputs : node.inputs;
    if (ends.empty() || ends[0].slot != port.slot) continue;
    const std::optional<double> scale = stored_scalar(graph, node, 1);
    const std::optional<double> zero = node.inputs.size() > 2 ? stored_scalar(graph, node, 2) : 0;
    if (scale && zero && std::abs(*zero) <= static_cast<double>(highest(DType::UInt16))) {
      return {dtype, static_cast<float>(*scale), static_cast<std::int32_t>(*zero)};
    }
  }
  return dtype;
}

class OnnxFile final : public ModelFile {
 public:
  OnnxFile(const SharedBytes& bytes, const ImportSettings& settings)
      : bytes_(bytes), model_(read_model(bytes, settings)) {
    if (!settings.signature.empty()) {
      fail(ErrorCode::InvalidArgument, "an ONNX model has no signatures");
    }
    Census census(model_);
    std::vector<std::string> missing;
    for (const auto& [name, count] : census.ops) {
      if (!converters().contains(name)) missing.push_back(name);
    }
    require_supported(missing.empty(), "unsupported ops: {}", join(missing, ", "));
    for (const Index opset : census.opsets) {
      require_supported(
          opset >= kOldestOpset && opset <= kNewestOpset,
          "opset {} is not supported, only {} to {}; onnx.version_converter can change it", opset,
          kOldestOpset, kNewestOpset);
    }
    declarations_.ops = std::move(census.ops);
    declarations_.metadata = model_.metadata;

    const FileGraph& graph = model_.main.graph;
    require(!graph.outputs.empty(), "the model has no outputs");
    for (const FilePort& port : graph.inputs)
      declarations_.inputs.push_back(declare("input", port));
    for (FilePort port : graph.outputs) {
      // Outputs that are added to look inside a model often have only a name.
      if (port.type == DataType::Undefined) port.type = DataType::Float;
      declarations_.outputs.push_back(declare("output", port));
    }
  }

  const Declarations& declarations() const override { return declarations_; }

  ValueIds build(Builder& b, const ValueIds& inputs) const override {
    for (const auto& [path, file] : model_.data_files) file.require_unchanged();
    const FileGraph& graph = model_.main.graph;
    Operands operands;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      operands.emplace_back(cast(b, inputs[i], working_dtype(graph.inputs[i].type)));
    }
    Build build{b, model_};
    ValueIds outputs = Frame(build, model_.main, nullptr).add_graph(graph, operands);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const FilePort& port = graph.outputs[i];
      if (port.type == DataType::Undefined) continue;
      const Element& element = declarations_.outputs[i].element;
      require(b.dtype(outputs[i]) == working_dtype(port.type),
              "output '{}' is declared as {}, but is {}", port.name, element.dtype,
              b.dtype(outputs[i]));
      outputs[i] = reinterpret(b, cast(b, outputs[i], element.dtype), element);
    }
    return outputs;
  }

 private:
  DeclaredPort declare(std::string_view role, const FilePort& port) const {
    return in_context([&] { return text("{} '{}'", role, port.name); },
                      [&] {
                        return DeclaredPort{std::string(port.name),
                                            port_element(model_.main.graph, port), port.shape};
                      });
  }

  /// Keeps the names in `model_` alive.
  SharedBytes bytes_;
  FileModel model_;
  Declarations declarations_{.format = "onnx"};
};

}  // namespace

const Converters& converters() {
  static const Converters kAll = [] {
    Converters all;
    for (const auto list :
         {attention_converters, control_converters, elementwise_converters, indexing_converters,
          layout_converters, matrix_converters, normalization_converters, quantized_converters,
          recurrent_converters, reduction_converters, resize_converters, sampling_converters,
          signal_converters, window_converters}) {
      all.merge(list());
    }
    return all;
  }();
  return kAll;
}

bool has_first_field(std::span<const std::byte> bytes) {
  return !bytes.empty() && bytes[0] == std::byte{0x08};
}

std::unique_ptr<const ModelFile> open(const SharedBytes& bytes, const ImportSettings& settings) {
  return std::make_unique<OnnxFile>(bytes, settings);
}

}  // namespace isobit::onnx
