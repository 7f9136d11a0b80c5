#include "import/tflite/tflite_file.h"

#include <set>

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
  explicit TfliteFile(const SharedBytes& bytes)
      : reader_(bytes), main_(*at(reader_.model().subgraphs(), 0, "subgraph")) {
    std::set<std::string> missing;
    for (Index i = 0; i < size(main_.operators()); ++i) {
      std::string name = reader_.op_name(*at(main_.operators(), i, "operator"));
      if (!converters().contains(name)) missing.insert(std::move(name));
    }
    require_supported(missing.empty(), "unsupported ops: {}",
                      join(std::vector(missing.begin(), missing.end()), ", "));
  }

  std::string_view format() const override { return "tflite"; }
  Ties ties() const override { return kTies; }

  std::map<std::string, SharedBytes, std::less<>> metadata() const override {
    std::map<std::string, SharedBytes, std::less<>> entries;
    for (Index i = 0; i < size(reader_.model().metadata()); ++i) {
      const wire::Metadata& entry = *at(reader_.model().metadata(), i, "metadata entry");
      entries.emplace(string_of(entry.name()), reader_.buffer(entry.buffer()));
    }
    return entries;
  }

  Graph build_graph() const override {
    Graph graph;
    Builder builder(graph);
    Scope scope(builder, reader_, main_);
    for (const Index input : to_indices(main_.inputs())) {
      scope.write(input, builder.input(scope.name(input), scope.declared_type(input)));
    }
    for (Index i = 0; i < size(main_.operators()); ++i) {
      const wire::Operator& op = *at(main_.operators(), i, "operator");
      const std::string op_name = reader_.op_name(op);
      const std::string name = scope.name(at(op.outputs(), 0, "output"));
      builder.begin_source({name, op_name});
      in_context([&] { return text("node '{}' ({})", name, op_name); },
                 [&] { converters().at(op_name)(OpContext(scope, op)); });
    }
    for (const Index output : to_indices(main_.outputs())) {
      builder.output(scope.name(output), scope.read(output));
    }
    return graph;
  }

 private:
  Reader reader_;
  const wire::SubGraph& main_;
};

}  // namespace

bool has_identifier(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && wire::ModelBufferHasIdentifier(bytes.data());
}

std::unique_ptr<const ModelFile> open(const SharedBytes& bytes) {
  return std::make_unique<TfliteFile>(bytes);
}

}  // namespace isobit::tflite
