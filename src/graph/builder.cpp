#include "graph/builder.h"

#include <algorithm>

namespace isobit {

namespace {

/// Stops a loop that unrolls for ever.
constexpr std::size_t kMostValues = std::size_t{1} << 22;

}  // namespace

Builder::Hold::Hold(Builder& builder, std::function<void(ValueIds&)> list) : builder_(builder) {
  builder.holds_.push_back(std::move(list));
}

Builder::Hold::Hold(Builder& builder, const ValueIds& values)
    : Hold(builder,
           [values](ValueIds& held) { held.insert(held.end(), values.begin(), values.end()); }) {}

Builder::Trial::Trial(Builder& builder)
    : builder_(builder), first_node_(builder.graph_.nodes.size()), sources_(builder.sources_) {
  ++builder.trials_;
}

Builder::Trial::~Trial() {
  --builder_.trials_;
  builder_.sources_ = std::move(sources_);
  while (builder_.graph_.nodes.size() > first_node_) builder_.graph_.nodes.pop_back();
}

ValueId Builder::add_value(Type type, std::shared_ptr<const Constant> constant) {
  if (graph_.values.size() >= kMostValues) {
    fail(ErrorCode::LimitExceeded, "the graph grows past the limit of {} values", kMostValues);
  }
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
  // A loop's body may be built many times.
  const auto [entry, is_new] = source_ids_.try_emplace(
      {source.name, source.op}, static_cast<SourceId>(graph_.sources->size()));
  if (is_new) graph_.sources->push_back(std::move(source));
  sources_ = {entry->second};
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
  } else if (!is_control(op) &&
             std::ranges::all_of(inputs, [&](ValueId input) { return is_constant(input); })) {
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
std::vector<Number> Builder::read(ValueId value) {
  if (!is_constant(value)) {
    require_supported(oracle_ && trials_ == 0, "an input of type {} must be a constant",
                      type(value));
    ValueIds held;
    for (const auto& list : holds_) list(held);
    SharedBytes answer = oracle_(value, held);
    graph_.values[value].constant = std::make_shared<Constant>(std::move(answer));
  }
  const SharedBytes bytes = graph_.values[value].constant->bytes();
  const ConstTensor tensor(type(value), bytes.data());
  std::vector<Number> result(tensor.size());
  for (Index i = 0; i < std::ssize(result); ++i) result[i] = tensor.get<Number>(i);
  return result;
}

Indices Builder::integers(ValueId value) {
  require(!is_float(dtype(value)), "an input is {} where integers are needed", type(value));
  return read<Index>(value);
}

std::vector<double> Builder::numbers(ValueId value) { return read<double>(value); }

std::optional<double> Builder::uniform(ValueId value) const {
  if (!is_constant(value) || element(value).per_axis() || type(value).elements() == 0) return {};
  const SharedBytes bytes = graph_.values[value].constant->bytes();
  // All elements are equal if the bytes equal themselves shifted by one element.
  const std::size_t size = size_of(dtype(value));
  if (std::memcmp(bytes.data(), bytes.data() + size, bytes.size() - size) != 0) return {};
  return ConstTensor(type(value), bytes.data()).get<double>(0);
}

}  // namespace isobit
