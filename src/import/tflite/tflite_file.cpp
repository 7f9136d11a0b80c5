#include "import/tflite/tflite_file.h"

#include <algorithm>

#include "import/tflite/complex.h"
#include "import/tflite/context.h"

namespace isobit::tflite {
namespace {

/// The tensors that a caller binds, and what they are called.
struct Ports {
  Indices tensors;
  std::vector<std::string> names;
};

struct EntryPoint {
  Index subgraph = 0;
  Ports inputs;
  Ports outputs;
};

std::vector<std::string> signature_names(const wire::Model& model) {
  std::vector<std::string> names;
  names.reserve(size(model.signature_defs()));
  for (Index i = 0; i < size(model.signature_defs()); ++i) {
    names.push_back(string_of(at(model.signature_defs(), i, "signature")->signature_key()));
  }
  return names;
}

EntryPoint main_entry_point(const wire::Model& model) {
  const wire::SubGraph& subgraph = *at(model.subgraphs(), 0, "subgraph");
  const auto ports = [&](const auto* tensors) {
    Ports result{to_indices(tensors), {}};
    for (const Index index : result.tensors) result.names.push_back(tensor_name(subgraph, index));
    return result;
  };
  return {0, ports(subgraph.inputs()), ports(subgraph.outputs())};
}

EntryPoint named_entry_point(const wire::Model& model, const std::string& name) {
  const std::vector<std::string> names = signature_names(model);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(ErrorCode::InvalidArgument, "there is no signature '{}': the file has {}", name,
         names.empty() ? "none" : join(names, ", "));
  }
  const auto& signature = *at(model.signature_defs(), found - names.begin(), "signature");
  const auto ports = [](const auto* entries) {
    Ports result;
    for (Index i = 0; i < size(entries); ++i) {
      const wire::TensorMap& entry = *at(entries, i, "port");
      result.tensors.push_back(entry.tensor_index());
      result.names.push_back(string_of(entry.name()));
    }
    return result;
  };
  return {signature.subgraph_index(), ports(signature.inputs()), ports(signature.outputs())};
}

class TfliteFile final : public ModelFile {
 public:
  TfliteFile(const SharedBytes& bytes, const ImportSettings& settings)
      : reader_(bytes),
        entry_(settings.signature.empty() ? main_entry_point(reader_.model())
                                          : named_entry_point(reader_.model(), settings.signature)),
        outline_(reader_, entry_.subgraph),
        main_(outline_.subgraph(entry_.subgraph)),
        states_(outline_.assigned_by({entry_.subgraph})) {
    declarations_.ops = outline_.op_counts();
    declarations_.signatures = signature_names(reader_.model());
    for (Index i = 0; i < size(reader_.model().metadata()); ++i) {
      const wire::Metadata& entry = *at(reader_.model().metadata(), i, "metadata entry");
      declarations_.metadata.emplace(string_of(entry.name()), reader_.buffer(entry.buffer()));
    }
    declarations_.inputs = declare(entry_.inputs, true);
    declarations_.outputs = declare(entry_.outputs, false);
    initialize_variables();
  }

  const Declarations& declarations() const override { return declarations_; }

  ValueIds build(Builder& b, const ValueIds& inputs) const override {
    Translation translation(b, outline_);
    for (const auto& [variable, fixed] : unchanging_) {
      translation.assign(variable, b.constant(fixed.type, fixed.initial));
    }
    ValueIds arguments(inputs.begin(), inputs.end() - std::ssize(states_));
    for (std::size_t i = 0; i < states_.size(); ++i) {
      translation.assign(states_[i], inputs[arguments.size() + i]);
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (is_complex(entry_.inputs.tensors[i])) arguments[i] = from_pairs(b, arguments[i]);
    }
    ValueIds results =
        translation.call(entry_.subgraph, entry_.inputs.tensors, arguments, entry_.outputs.tensors);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (is_complex(entry_.outputs.tensors[i])) results[i] = to_pairs(b, results[i]);
    }
    for (const Index variable : states_) results.push_back(translation.read_variable(variable));
    return results;
  }

 private:
  bool is_complex(Index tensor) const {
    return main_.tensor(tensor).type() == wire::TensorType::COMPLEX64;
  }

  std::vector<DeclaredPort> declare(const Ports& ports, bool are_inputs) const {
    std::vector<DeclaredPort> declared;
    for (const Index index : ports.tensors) {
      const wire::Tensor& tensor = main_.tensor(index);
      Type type = main_.declared_type(index);
      Shape shape = to_indices(tensor.shape_signature());
      if (shape.size() != type.shape.size()) shape = type.shape;
      if (is_complex(index)) {
        type.element = DType::Float32;
        type.shape.push_back(2);
        shape.push_back(2);
      }
      // An empty shape is also how a file leaves out an output's.
      const bool has_shape = are_inputs || !shape.empty() || tensor.has_rank();
      declared.push_back({ports.names[declared.size()], type.element,
                          has_shape ? std::optional(shape) : std::nullopt, type.shape});
    }
    return declared;
  }

  /// Folds the CALL_ONCE subgraphs. A variable that they do not set starts as zeros.
  void initialize_variables() {
    Graph graph;
    Builder b(graph);
    Translation translation(b, outline_);
    for (const Index subgraph : outline_.initializers()) translation.call(subgraph, {});
    for (Index i = 0; i < std::ssize(outline_.variables()); ++i) {
      const auto& [name, type] = outline_.variables()[i];
      const bool is_state = std::ranges::binary_search(states_, i);
      if (is_state && type && !translation.has_value(i)) translation.assign(i, filled(b, *type, 0));
      if (!is_state && !translation.has_value(i)) continue;
      require_supported(translation.has_value(i) && b.is_constant(translation.read_variable(i)),
                        "variable '{}' has no constant first value", name);
      const ValueId value = translation.read_variable(i);
      DeclaredState state{name, b.type(value), graph.values[value].constant->bytes()};
      if (is_state) {
        declarations_.states.push_back(std::move(state));
      } else {
        unchanging_.emplace(i, std::move(state));
      }
    }
  }

  Reader reader_;
  EntryPoint entry_;
  Outline outline_;
  const Subgraph& main_;
  /// The variables that a run may change.
  Indices states_;
  /// The others, which are constants.
  std::map<Index, DeclaredState> unchanging_;
  Declarations declarations_{.format = "tflite", .ties = kTies};
};

}  // namespace

bool has_identifier(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && wire::ModelBufferHasIdentifier(bytes.data());
}

std::unique_ptr<const ModelFile> open(const SharedBytes& bytes, const ImportSettings& settings) {
  return std::make_unique<TfliteFile>(bytes, settings);
}

}  // namespace isobit::tflite
