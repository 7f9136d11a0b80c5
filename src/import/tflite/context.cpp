#include "import/tflite/context.h"

namespace isobit::tflite {

Translation::Translation(Builder& builder, const Outline& outline)
    : builder_(builder),
      outline_(outline),
      variables_(outline.variables().size()),
      hold_(builder, [this](ValueIds& held) {
        for (const std::optional<ValueId>& value : variables_) {
          if (value) held.push_back(*value);
        }
      }) {}

ValueIds Translation::call(Index subgraph, const Indices& inputs, const ValueIds& arguments,
                           const Indices& outputs) {
  require(inputs.size() == arguments.size(), "subgraph {} takes {} inputs, but is given {}",
          subgraph, inputs.size(), arguments.size());
  const std::vector<SourceId> caller = builder_.sources();
  Scope scope(*this, outline_.subgraph(subgraph));
  for (std::size_t i = 0; i < inputs.size(); ++i) scope.write(inputs[i], arguments[i]);
  scope.run_steps();
  builder_.attribute_to(caller);
  ValueIds results;
  for (const Index output : outputs) results.push_back(scope.read(output));
  return results;
}

ValueIds Translation::call(Index subgraph, const ValueIds& arguments) {
  const wire::SubGraph& stored = *outline_.subgraph(subgraph).stored;
  return call(subgraph, to_indices(stored.inputs()), arguments, to_indices(stored.outputs()));
}

ValueId Translation::read_variable(Index variable) const {
  const std::optional<ValueId>& value = variables_[variable];
  if (!value) {
    fail(ErrorCode::InvalidModel, "variable '{}' is read before it is assigned",
         outline_.variables()[variable].name);
  }
  return *value;
}

void Translation::assign(Index variable, ValueId value) {
  std::optional<ValueId>& held = variables_[variable];
  const bool keeps_type = held && builder_.dtype(*held) == builder_.dtype(value);
  held = keeps_type ? reinterpret(builder_, value, builder_.element(*held)) : value;
}

Scope::Scope(Translation& translation, const Subgraph& subgraph)
    : translation_(translation),
      subgraph_(subgraph),
      values_(subgraph.last_use.size()),
      hold_(translation.builder(), [this](ValueIds& held) {
        for (std::size_t i = 0; i < values_.size(); ++i) {
          const std::optional<ValueId>& value = values_[i];
          if (value && subgraph_.last_use[i] >= position_) held.push_back(*value);
        }
      }) {}

void Scope::run_steps() {
  for (const Step& step : subgraph_.steps) {
    translation_.builder().begin_source(step.source);
    in_context([&] { return text("node '{}' ({})", step.source.name, step.source.op); },
               [&] { (*step.converter)(OpContext(*this, step)); });
    ++position_;
  }
}

ValueId Scope::stored_constant(Index index) const {
  const wire::Tensor& tensor = subgraph_.tensor(index);
  require_supported(tensor.external_buffer() == 0, "the data of tensor '{}' is in another file",
                    subgraph_.name(index));
  Type type = subgraph_.declared_type(index);
  const auto decompressed = subgraph_.decompressed.find(index);
  SharedBytes bytes = decompressed != subgraph_.decompressed.end()
                          ? decompressed->second
                          : translation_.outline().reader().buffer(tensor.buffer());
  require(bytes.size() > 0 || type.elements() == 0, "tensor '{}' is read before it is written",
          subgraph_.name(index));
  return translation_.builder().constant(std::move(type), std::move(bytes));
}

ValueId Scope::dequantize_blocks(ValueId stored, const wire::BlockwiseQuantization& blocks) const {
  Builder& b = translation_.builder();
  const auto per_block = [&](Index tensor) {
    return reshape(b, cast(b, stored_constant(tensor), DType::Float32), {-1, 1});
  };
  ValueId steps = reshape(b, cast(b, stored, DType::Float32), {-1, blocks.block_size()});
  if (blocks.zero_points() >= 0) {
    steps = binary(b, Binary::Kind::Sub, steps, per_block(blocks.zero_points()));
  }
  return reshape(b, binary(b, Binary::Kind::Mul, steps, per_block(blocks.scales())),
                 b.shape(stored));
}

ValueId Scope::read(Index index) {
  const wire::Tensor& tensor = subgraph_.tensor(index);
  std::optional<ValueId>& value = values_[index];
  if (value) return *value;
  if (tensor.is_variable()) return translation_.read_variable(subgraph_.variables.at(index));
  const ValueId stored = stored_constant(index);
  const auto* quantization = tensor.quantization();
  const auto* blocks =
      quantization != nullptr ? quantization->details_as_BlockwiseQuantization() : nullptr;
  return value.emplace(blocks != nullptr ? dequantize_blocks(stored, *blocks) : stored);
}

void Scope::write(Index index, ValueId value) {
  Builder& b = translation_.builder();
  const Element declared = subgraph_.declared_type(index).element;
  require(b.dtype(value) == declared.dtype, "tensor '{}' is declared as {}, but gets {}",
          subgraph_.name(index), declared.dtype, b.dtype(value));
  bind(index, reinterpret(b, value, declared));
}

void Scope::bind(Index index, ValueId value) {
  if (subgraph_.tensor(index).is_variable()) {
    return translation_.assign(subgraph_.variables.at(index), value);
  }
  require(!values_[index], "tensor '{}' is written twice", subgraph_.name(index));
  values_[index] = value;
}

std::optional<ValueId> OpContext::optional_input(Index i) const {
  if (i >= input_count() || input_index(i) < 0) return {};
  return input(i);
}

ValueIds OpContext::inputs() const {
  ValueIds values;
  for (Index i = 0; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

ValueId OpContext::weights(Index i) const {
  const ValueId stored = input(i);
  const Element& element = b.element(stored);
  const bool is_mislabelled =
      element.dtype == DType::UInt8 && element.per_tensor() && is_float(output_type().dtype());
  return is_mislabelled ? reinterpret(b, stored, {DType::Int8, element.scale(), 0}) : stored;
}

Index OpContext::integer(Index i) const {
  const Indices values = integers(i);
  require(values.size() == 1, "input {} has {} values where one is needed", i, values.size());
  return values.front();
}

void OpContext::outputs(const ValueIds& values) const {
  require(std::ssize(values) == output_count(), "it gives {} outputs, but declares {}",
          values.size(), output_count());
  for (Index i = 0; i < output_count(); ++i) output(values[i], i);
}

void OpContext::output(ValueId value, wire::ActivationFunctionType activation) const {
  output(activate(b, value, activation));
}

void OpContext::update(Index i, ValueId value) const {
  require(scope.subgraph().tensor(input_index(i)).is_variable(), "input {} must be a variable", i);
  scope.bind(input_index(i), reshape(b, value, b.shape(input(i))));
}

std::optional<Bounds> bounds_of(wire::ActivationFunctionType activation) {
  using enum wire::ActivationFunctionType;
  switch (activation) {
    case NONE:
      return Bounds{};
    case RELU:
      return Bounds{.low = 0};
    case RELU_N1_TO_1:
      return Bounds{-1, 1};
    case RELU6:
      return Bounds{0, 6};
    default:
      return {};
  }
}

ValueId activate(Builder& b, ValueId x, wire::ActivationFunctionType activation) {
  if (const std::optional<Bounds> bounds = bounds_of(activation))
    return clamp(b, x, *bounds, kTies);
  require_supported(activation == wire::ActivationFunctionType::TANH,
                    "fused activation {} is not supported", static_cast<int>(activation));
  return unary(b, {Unary::Kind::Tanh}, x, {b.element(x), kTies});
}

ValueId centred(Builder& b, ValueId x, DType dtype) {
  const std::int32_t zero_point = b.element(x).zero_point();
  const ValueId stored = cast(b, x, dtype);
  return zero_point == 0 ? stored
                         : binary(b, Binary::Kind::Sub, stored, b.scalar(zero_point, dtype));
}

}  // namespace isobit::tflite
