#include "import/tflite/tflite_file.h"

#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

const Converters& converters() {
  static const Converters kAll = [] {
    Converters all = elementwise_converters();
    all.merge(layout_converters());
    all.merge(layer_converters());
    return all;
  }();
  return kAll;
}

class TfliteFile final : public ModelFile {
 public:
  TfliteFile(const SharedBytes& bytes, const ImportSettings& settings)
      : reader_(bytes), main_(*at(reader_.model().subgraphs(), 0, "subgraph")) {
    require_supported(settings.signature.empty(), "signatures are not supported");
    for (Index i = 0; i < size(main_.operators()); ++i) {
      ++declarations_.ops[reader_.op_name(*at(main_.operators(), i, "operator"))];
    }
    std::vector<std::string> missing;
    for (const auto& [name, count] : declarations_.ops) {
      if (!converters().contains(name)) missing.push_back(name);
    }
    require_supported(missing.empty(), "unsupported ops: {}", join(missing, ", "));

    for (Index i = 0; i < size(reader_.model().metadata()); ++i) {
      const wire::Metadata& entry = *at(reader_.model().metadata(), i, "metadata entry");
      declarations_.metadata.emplace(string_of(entry.name()), reader_.buffer(entry.buffer()));
    }
    declarations_.inputs = declare(main_.inputs());
    declarations_.outputs = declare(main_.outputs());
  }

  const Declarations& declarations() const override { return declarations_; }

  ValueIds build(Builder& builder, const ValueIds& inputs) const override {
    Scope scope(builder, reader_, main_);
    for (Index i = 0; i < size(main_.inputs()); ++i)
      scope.write(at(main_.inputs(), i, "input"), inputs[i]);
    for (Index i = 0; i < size(main_.operators()); ++i) {
      const wire::Operator& op = *at(main_.operators(), i, "operator");
      const std::string op_name = reader_.op_name(op);
      const std::string name = scope.name(at(op.outputs(), 0, "output"));
      builder.begin_source({name, op_name});
      in_context([&] { return text("node '{}' ({})", name, op_name); },
                 [&] { converters().at(op_name)(OpContext(scope, op)); });
    }
    ValueIds outputs;
    for (const Index output : to_indices(main_.outputs())) outputs.push_back(scope.read(output));
    return outputs;
  }

 private:
  std::vector<DeclaredPort> declare(const flatbuffers::Vector<std::int32_t>* tensors) const {
    Graph unused;
    Builder builder(unused);
    const Scope scope(builder, reader_, main_);
    std::vector<DeclaredPort> ports;
    for (const Index index : to_indices(tensors)) {
      const Type type = scope.declared_type(index);
      const Shape signature = to_indices(scope.tensor(index).shape_signature());
      ports.push_back({scope.name(index), type.element,
                       signature.size() == type.shape.size() ? signature : type.shape, type.shape});
    }
    return ports;
  }

  Reader reader_;
  const wire::SubGraph& main_;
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
