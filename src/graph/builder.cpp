#include "graph/builder.h"

#include <algorithm>

namespace isobit {

ValueId Builder::add_value(Type type, std::shared_ptr<const Constant> constant) {
  graph_.values.push_back({std::move(type), std::move(constant)});
  return static_cast<ValueId>(graph_.values.size() - 1);
}

ValueId Builder::input(std::string name, Type type) {
  check_type(type);
  const ValueId value = add_value(std::move(type), nullptr);
  graph_.inputs.push_back({std::move(name), value});
  return value;
}

void Builder::output(std::string name, ValueId value) {
  graph_.outputs.push_back({std::move(name), value});
}

void Builder::begin_source(Source source) {
  sources_ = {static_cast<SourceId>(graph_.sources.size())};
  graph_.sources.push_back(std::move(source));
}

ValueId Builder::add(Op op, ValueIds inputs) {
  require(!inputs.empty(), "a {} node has no inputs", name_of(op));
  const Element& output = element(inputs.front());
  return add(std::move(op), std::move(inputs), output);
}

ValueId Builder::add(Op op, ValueIds inputs, const Element& output) {
  Type result = infer(op, graph_.types(inputs), output);
  std::shared_ptr<const Constant> folded;
  if (result.elements() == 0) {
    folded = std::make_shared<Constant>(SharedBytes::copy_of({}));
  } else if (std::ranges::all_of(inputs, [&](ValueId input) { return is_constant(input); })) {
    std::vector<Constant::Operand> operands;
    operands.reserve(inputs.size());
    for (const ValueId input : inputs) {
      operands.push_back({type(input), graph_.values[input].constant});
    }
    folded = std::make_shared<Constant>(op, std::move(operands), result);
  }
  const ValueId value = add_value(std::move(result), std::move(folded));
  // A folded node stays until `prune`, so that a pass can still see how a constant came about.
  graph_.nodes.push_back({std::move(op), std::move(inputs), value, sources_});
  return value;
}

ValueId Builder::constant(Type type, SharedBytes bytes) {
  check_type(type);
  require(std::ssize(bytes) == type.bytes(), "{} needs {} bytes of data, but has {}", type,
          type.bytes(), bytes.size());
  return add_value(std::move(type), std::make_shared<Constant>(std::move(bytes)));
}

ValueId Builder::scalar(double real, const Element& element) {
  if (!element.quantized()) return constant({element, {}}, std::vector{real});
  const float steps = to_steps(static_cast<float>(real), element.scale(), Ties::ToEven);
  return constant({element, {}}, std::vector{saturate(steps, element)});
}

template <class Number>
std::vector<Number> Builder::read(ValueId value) const {
  require_supported(is_constant(value), "an input of type {} must be a constant", type(value));
  const SharedBytes bytes = graph_.values[value].constant->bytes();
  const ConstTensor tensor(type(value), bytes.data());
  std::vector<Number> result(tensor.size());
  for (Index i = 0; i < std::ssize(result); ++i) result[i] = tensor.get<Number>(i);
  return result;
}

Indices Builder::integers(ValueId value) const {
  require(!is_float(dtype(value)), "an input is {} where integers are needed", type(value));
  return read<Index>(value);
}

std::vector<double> Builder::numbers(ValueId value) const { return read<double>(value); }

std::optional<double> Builder::uniform(ValueId value) const {
  if (!is_constant(value) || element(value).per_axis() || type(value).elements() == 0) return {};
  const SharedBytes bytes = graph_.values[value].constant->bytes();
  // All elements are equal if the bytes equal themselves shifted by one element.
  const std::size_t size = size_of(dtype(value));
  if (std::memcmp(bytes.data(), bytes.data() + size, bytes.size() - size) != 0) return {};
  return ConstTensor(type(value), bytes.data()).get<double>(0);
}

}  // namespace isobit
