#include "import/onnx/context.h"

#include <algorithm>
#include <numeric>

#include "import/onnx/converters.h"
#include "import/onnx/tensors.h"

namespace isobit::onnx {
namespace {

const Attribute* find_in(const std::vector<Attribute>& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

template <class Number>
Number only(const std::vector<Number>& values, Index input) {
  require(values.size() == 1, "input {} has {} values, but must have one", input, values.size());
  return values[0];
}

Indices channels_last_order(const Type& type) {
  require(type.rank() >= 2, "{} has no channels", type);
  Indices order = axis_range(0, type.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

}  // namespace

Frame::Frame(Build& build, const Function& function, const OpContext* call)
    : build_(build), function_(function), call_(call), values_(function.slots) {
  if (call != nullptr) prefix_ = text("{}{}/", call->frame_.prefix_, call->node_.name);
}

ValueId Frame::add_constant(const FileTensor& tensor) {
  const ValueId value = in_context([&] { return text("tensor '{}'", tensor.name); },
                                   [&] { return add_tensor(build_.builder, tensor); });
  if (is_4_bit(tensor.type)) build_.four_bit.insert(value);
  return value;
}

ValueIds Frame::add_graph(const FileGraph& graph, const Operands& inputs) {
  require(inputs.size() == graph.inputs.size(), "a graph with {} inputs is given {}",
          graph.inputs.size(), inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) values_[graph.inputs[i].slot] = inputs[i];
  for (const auto& [slot, tensor] : graph.initializers) values_[slot] = add_constant(tensor);

  Index next = 0;
  const Builder::Hold hold(build_.builder, [&](ValueIds& held) {
    for (const auto& [slot, written, last_read] : graph.lifetimes) {
      const std::optional<ValueId> value = values_[slot];
      if (written < next && next <= last_read && value) held.push_back(*value);
    }
  });
  for (; next < std::ssize(graph.nodes); ++next) {
    const FileNode& node = graph.nodes[next];
    in_context([&] { return text("node '{}' ({})", node.name, node.op); }, [&] { add_node(node); });
  }

  ValueIds outputs;
  for (const FilePort& output : graph.outputs) {
    const std::optional<ValueId> value = values_[output.slot];
    if (!value) fail(ErrorCode::InvalidModel, "output '{}' has no value", output.name);
    outputs.push_back(*value);
  }
  return outputs;
}

void Frame::add_node(const FileNode& node) {
  Operands operands;
  operands.reserve(node.inputs.size());
  for (const Named& input : node.inputs) {
    operands.push_back(input.slot != kAbsent ? values_[input.slot] : std::nullopt);
  }
  build_.builder.begin_source({prefix_ + std::string(node.name), node.op});
  const OpContext context(*this, node, operands);

  ValueIds results;
  if (const auto callee = build_.model.functions.find(node.op);
      callee != build_.model.functions.end()) {
    const FileGraph& body = callee->second.graph;
    operands.resize(std::max(operands.size(), body.inputs.size()));
    results = Frame(build_, callee->second, &context).add_graph(body, operands);
  } else {
    results = converters().at(node.op)(context).values;
  }
  for (Index i = 0; i < context.output_count(); ++i) {
    if (!context.wants_output(i)) continue;
    require_supported(i < std::ssize(results), "its output {} is not supported", i);
    values_[node.outputs[i].slot] = results[i];
  }
}

ValueId OpContext::input(Index i) const {
  const std::optional<ValueId> value = optional_input(i);
  if (!value) fail(ErrorCode::InvalidModel, "input {} is missing", i);
  return *value;
}

ValueIds OpContext::inputs(Index first) const {
  ValueIds values;
  for (Index i = first; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

Index OpContext::integer(Index i) const { return only(integers(i), i); }
double OpContext::number(Index i) const { return only(b.numbers(input(i)), i); }

std::optional<Indices> OpContext::list(Index i, std::string_view attribute) const {
  if (optional_input(i)) return integers(i);
  const auto* given = find<Indices>(attribute);
  return given != nullptr ? std::optional(*given) : std::nullopt;
}

const Attribute* OpContext::find_attribute(std::string_view name) const {
  const Attribute* own = find_in(node_.attributes, name);
  if (own == nullptr || own->reference.empty()) return own;
  require(frame_.call_ != nullptr, "attribute '{}' is a reference outside any function", name);
  const Attribute* passed = frame_.call_->find_attribute(own->reference);
  return passed != nullptr ? passed : find_in(frame_.function_.defaults, own->reference);
}

ValueIds OpContext::add_graph(std::string_view name, const ValueIds& inputs) const {
  const FileGraph& nested = graph(name);
  require_supported(find_in(node_.attributes, name)->reference.empty(),
                    "a graph cannot be passed to a function");
  const std::vector<SourceId> sources = b.sources();
  ValueIds outputs = frame_.add_graph(nested, {inputs.begin(), inputs.end()});
  b.attribute_to(sources);
  return outputs;
}

ValueId integer_list(Builder& b, const Indices& values) {
  return b.constant({DType::Int64, {std::ssize(values)}}, values);
}

Indices axis_range(Index first, Index end) {
  Indices axes(std::max<Index>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

ValueId channels_last(Builder& b, ValueId x) {
  return transpose(b, x, channels_last_order(b.type(x)));
}

ValueId channels_first(Builder& b, ValueId x) {
  return transpose(b, x, inverse(channels_last_order(b.type(x))));
}

}  // namespace isobit::onnx
