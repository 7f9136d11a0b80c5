#include "import/onnx/message.h"
#include "import/onnx/model.h"
#include "import/onnx/tensors.h"

namespace isobit::onnx {
namespace {

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

struct OpName {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;

  std::string joined() const {
    std::string result = is_standard(domain) ? std::string(name) : text("{}.{}", domain, name);
    return overload.empty() ? result : text("{}:{}", result, overload);
  }
};

/// Sets `opset` if the entry is that of the standard domain.
void read_opset(std::string_view bytes, Index& opset) {
  using Field = wire::OperatorSetIdProto;
  std::string_view domain;
  Index version = 0;
  for (Message<Field> m(bytes); m.next();) {
    if (m.is(Field::Domain)) domain = m.bytes();
    if (m.is(Field::Version)) version = m.integer();
  }
  if (is_standard(domain)) opset = version;
}

Shape read_shape(std::string_view bytes) {
  Shape shape;
  for (Message<wire::TensorShapeProto> m(bytes); m.next();) {
    if (!m.is(wire::TensorShapeProto::Dim)) continue;
    shape.push_back(kOpen);
    for (Message<wire::Dimension> dim(m.bytes()); dim.next();) {
      // Some exporters write -1 for an open dimension.
      if (dim.is(wire::Dimension::DimValue)) shape.back() = std::max(dim.integer(), kOpen);
    }
  }
  return shape;
}

void read_type(std::string_view bytes, FilePort& port) {
  using Field = wire::TypeProto;
  for (Message<Field> m(bytes); m.next();) {
    if (m.is(Field::SequenceType) || m.is(Field::MapType) || m.is(Field::OpaqueType) ||
        m.is(Field::SparseTensorType) || m.is(Field::OptionalType)) {
      port.is_tensor = false;
    }
    if (!m.is(Field::TensorType)) continue;
    for (Message<wire::Tensor> tensor(m.bytes()); tensor.next();) {
      if (tensor.is(wire::Tensor::ElemType)) port.type = static_cast<DataType>(tensor.integer());
      if (tensor.is(wire::Tensor::Shape)) port.shape = read_shape(tensor.bytes());
    }
  }
}

FilePort read_port(std::string_view bytes) {
  using Field = wire::ValueInfoProto;
  FilePort port;
  for (Message<Field> m(bytes); m.next();) {
    if (m.is(Field::Name)) port.name = m.bytes();
    if (m.is(Field::Type)) read_type(m.bytes(), port);
  }
  return port;
}

class Reader {
 public:
  Reader(const SharedBytes& file, const ImportSettings& settings)
      : file_(file), tensors_(file, settings, model_) {}

  FileModel read() && {
    using Field = wire::ModelProto;
    std::optional<std::string_view> graph;
    bool has_opsets = false;
    for (Message<Field> m({reinterpret_cast<const char*>(file_.data()), file_.size()}); m.next();) {
      if (m.is(Field::Graph)) graph = m.bytes();
      if (m.is(Field::Functions)) read_function(m.bytes());
      if (m.is(Field::OpsetImport)) {
        read_opset(m.bytes(), model_.main.opset);
        has_opsets = true;
      }
      if (m.is(Field::MetadataProps)) {
        const auto [key, value] = read_entry(m.bytes());
        model_.metadata.emplace(key, file_.part(std::as_bytes(std::span(value))));
      }
    }
    require(graph.has_value(),
            "it has no ONNX graph: it is cut short, or is another kind of protobuf file");
    require(has_opsets, "it names no ONNX opset: it is cut short, or is no ONNX model");
    model_.main.graph = read_graph(*graph, 0);
    link(model_.main);
    return std::move(model_);
  }

 private:
  void read_function(std::string_view bytes) {
    using Field = wire::FunctionProto;
    Function function;
    OpName op;
    for (Message<Field> m(bytes); m.next();) {
      if (m.is(Field::Name)) op.name = m.bytes();
      if (m.is(Field::Domain)) op.domain = m.bytes();
      if (m.is(Field::Overload)) op.overload = m.bytes();
      if (m.is(Field::Input)) function.graph.inputs.push_back({{m.bytes()}});
      if (m.is(Field::Output)) function.graph.outputs.push_back({{m.bytes()}});
      if (m.is(Field::Node)) function.graph.nodes.push_back(read_node(m.bytes(), 0));
      if (m.is(Field::AttributeProto)) function.defaults.push_back(read_attribute(m.bytes(), 0));
      if (m.is(Field::OpsetImport)) read_opset(m.bytes(), function.opset);
    }
    in_context([&] { return text("function '{}'", op.joined()); }, [&] { link(function); });
    model_.functions[op.joined()] = std::move(function);
  }

  FileGraph read_graph(std::string_view bytes, int depth) {
    using Field = wire::GraphProto;
    if (depth > kDeepestNesting) {
      fail(ErrorCode::LimitExceeded, "graphs nest deeper than the limit of {}", kDeepestNesting);
    }
    FileGraph graph;
    for (Message<Field> m(bytes); m.next();) {
      if (m.is(Field::Node)) graph.nodes.push_back(read_node(m.bytes(), depth));
      if (m.is(Field::Input)) graph.inputs.push_back(read_port(m.bytes()));
      if (m.is(Field::Output)) graph.outputs.push_back(read_port(m.bytes()));
      if (m.is(Field::Initializer))
        graph.initializers.emplace_back(kAbsent, tensors_.read(m.bytes()));
      require_supported(!m.is(Field::SparseInitializer), "sparse weights are not supported");
    }
    return graph;
  }

  FileNode read_node(std::string_view bytes, int depth) {
    using Field = wire::NodeProto;
    FileNode node;
    OpName op;
    for (Message<Field> m(bytes); m.next();) {
      if (m.is(Field::Input)) node.inputs.push_back({m.bytes()});
      if (m.is(Field::Output)) node.outputs.push_back({m.bytes()});
      if (m.is(Field::Name)) node.name = m.bytes();
      if (m.is(Field::OpType)) op.name = m.bytes();
      if (m.is(Field::Domain)) op.domain = m.bytes();
      if (m.is(Field::Overload)) op.overload = m.bytes();
      if (m.is(Field::Attribute)) node.attributes.push_back(read_attribute(m.bytes(), depth));
    }
    for (const Named& output : node.outputs) {
      if (node.name.empty()) node.name = output.name;
    }
    node.op = op.joined();
    return node;
  }

  Attribute read_attribute(std::string_view bytes, int depth) {
    using Field = wire::AttributeProto;
    using Kind = wire::AttributeType;
    Attribute attribute;
    Kind kind{};
    // A writer may leave out a value that is zero or empty, so the declared kind decides.
    Index integer = 0;
    float real = 0;
    std::string_view content;
    Indices integers;
    std::vector<float> reals;
    std::vector<std::string_view> strings;
    for (Message<Field> m(bytes); m.next();) {
      if (m.is(Field::Name)) attribute.name = m.bytes();
      if (m.is(Field::RefAttrName)) attribute.reference = m.bytes();
      if (m.is(Field::Type)) kind = static_cast<Kind>(m.integer());
      if (m.is(Field::I)) integer = m.integer();
      if (m.is(Field::F)) real = m.real();
      if (m.is(Field::S) || m.is(Field::T) || m.is(Field::G)) content = m.bytes();
      if (m.is(Field::Ints)) m.append_to(integers);
      if (m.is(Field::Floats)) m.append_to(reals);
      if (m.is(Field::Strings)) strings.push_back(m.bytes());
    }
    auto& value = attribute.value;
    if (kind == Kind::Int) value = integer;
    if (kind == Kind::Float) value = real;
    if (kind == Kind::String) value = content;
    if (kind == Kind::Ints) value = std::move(integers);
    if (kind == Kind::Floats) value = std::move(reals);
    if (kind == Kind::Strings) value = std::move(strings);
    if (kind == Kind::Tensor) value = tensors_.read(content);
    if (kind == Kind::Graph) value = std::make_shared<FileGraph>(read_graph(content, depth + 1));
    return attribute;
  }

  const SharedBytes& file_;
  FileModel model_;
  TensorReader tensors_;
};

}  // namespace

FileModel read_model(const SharedBytes& bytes, const ImportSettings& settings) {
  try {
    return Reader(bytes, settings).read();
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::InvalidModel,
         "the ONNX file is cut short or damaged: a field runs past its end (it has {} bytes)",
         bytes.size());
  } catch (const protozero::exception&) {
    fail(ErrorCode::InvalidModel, "the file is damaged, or is no ONNX model: a field is malformed");
  }
}

}  // namespace isobit::onnx
