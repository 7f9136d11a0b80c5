#include "import/tflite/context.h"

namespace isobit::tflite {
namespace {

/// The most that a front end allows; compositions may use more.
constexpr Index kMaxFileRank = kMaxRank / 2;

}  // namespace

std::string Scope::name(Index index) const {
  std::string name = string_of(tensor(index).name());
  return name.empty() ? text("tensor_{}", index) : name;
}

Type Scope::declared_type(Index index) const {
  const wire::Tensor& declared = tensor(index);
  return in_context([&] { return text("tensor '{}'", name(index)); },
                    [&] {
                      Type type{element_of(declared), to_indices(declared.shape())};
                      if (type.rank() > kMaxFileRank) {
                        fail(ErrorCode::LimitExceeded, "rank {} is past the limit of {}",
                             type.rank(), kMaxFileRank);
                      }
                      check_type(type);
                      return type;
                    });
}

ValueId Scope::read(Index index) {
  const wire::Tensor& stored = tensor(index);
  std::optional<ValueId>& value = values_[index];
  if (!value) {
    Type type = declared_type(index);
    SharedBytes bytes = reader_.buffer(stored.buffer());
    require_supported(stored.sparsity() == nullptr, "tensor '{}' is sparse", name(index));
    require_supported(!stored.is_variable(), "tensor '{}' is a variable", name(index));
    require(bytes.size() > 0 || type.elements() == 0, "tensor '{}' is read before it is written",
            name(index));
    value = builder_.constant(std::move(type), std::move(bytes));
  }
  return *value;
}

void Scope::write(Index index, ValueId value) {
  const Element declared = declared_type(index).element;
  require(!values_[index], "tensor '{}' is written twice", name(index));
  require(builder_.dtype(value) == declared.dtype, "tensor '{}' is declared as {}, but gets {}",
          name(index), declared.dtype, builder_.dtype(value));
  values_[index] = reinterpret(builder_, value, declared);
}

std::optional<ValueId> OpContext::optional_input(Index i) const {
  if (i >= input_count() || at(op_.inputs(), i, "input") < 0) return {};
  return input(i);
}

ValueIds OpContext::inputs() const {
  ValueIds values;
  for (Index i = 0; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

Index OpContext::integer(Index i) const {
  const Indices values = integers(i);
  require(values.size() == 1, "input {} has {} values where one is needed", i, values.size());
  return values.front();
}

void OpContext::output(ValueId value, Index i) const { scope_.write(output_index(i), value); }

void OpContext::outputs(const ValueIds& values) const {
  require(std::ssize(values) == output_count(), "it gives {} outputs, but declares {}",
          values.size(), output_count());
  for (Index i = 0; i < output_count(); ++i) output(values[i], i);
}

void OpContext::output(ValueId value, wire::ActivationFunctionType activation) const {
  using enum wire::ActivationFunctionType;
  switch (activation) {
    case NONE:
      return output(value);
    case RELU:
      return output(clamp(b, value, {.low = 0}, kTies));
    case RELU_N1_TO_1:
      return output(clamp(b, value, {-1, 1}, kTies));
    case RELU6:
      return output(clamp(b, value, {0, 6}, kTies));
    case TANH:
      return output(unary(b, {Unary::Kind::Tanh}, value, target()));
    default:
      fail(ErrorCode::Unsupported, "fused activation {} is not supported",
           static_cast<int>(activation));
  }
}

}  // namespace isobit::tflite
