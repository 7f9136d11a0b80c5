#include "graph/op.h"

#include <algorithm>

#include "graph/text.h"

namespace isobit {

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& known) { return known.kName; }, op);
}

Type infer(const Op& op, Types inputs, const Element& output) {
  Type type = std::visit([&](const auto& known) { return known.infer(inputs, output); }, op);
  check_type(type);
  return type;
}

void evaluate(const Op& op, Tensors inputs, const Tensor& output) {
  if (output.size() == 0) return;
  std::visit(
      [&](const auto& known) {
        if constexpr (requires { known.evaluate(inputs, output); }) {
          known.evaluate(inputs, output);
        } else {
          fail(ErrorCode::Unsupported, "{} runs only as part of a program", known.kName);
        }
      },
      op);
}

bool is_exact(const Op& op, Types inputs) {
  if (is_control(op) || std::ranges::none_of(inputs, is_float, &Type::dtype)) return true;
  if (const auto* unary = std::get_if<Unary>(&op)) {
    return unary->kind <= Unary::Kind::Reciprocal || unary->kind == Unary::Kind::LeakyRelu;
  }
  if (const auto* binary = std::get_if<Binary>(&op)) {
    return binary->kind != Binary::Kind::Pow && binary->kind != Binary::Kind::Atan2;
  }
  if (const auto* scatter = std::get_if<Scatter>(&op)) return scatter->kind <= Scatter::Kind::Max;
  if (is_one_of<Accumulate>(op)) return false;
  if (const auto* pool = std::get_if<Pool>(&op)) return pool->kind == Pool::Kind::Max;
  if (const auto* reduce = std::get_if<Reduce>(&op)) return reduce->kind >= Reduce::Kind::Min;
  if (is_one_of<Normalize>(op)) return inputs[0]->element.quantized();
  return !is_one_of<Conv, MatMul, Resize, Softmax, Fourier>(op);
}

Index multiply_adds(const Op& op, Types inputs, const Type& output) {
  if (is_one_of<MatMul>(op)) return output.elements() * inputs[0]->shape.back();
  if (!is_one_of<Conv>(op)) return 0;
  return output.elements() * product(std::span(inputs[1]->shape).subspan(1));
}

}  // namespace isobit
