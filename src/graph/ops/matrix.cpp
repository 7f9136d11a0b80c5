#include "graph/ops/matrix.h"

#include "graph/ops/rules.h"

namespace isobit {
namespace {

std::span<const Index> leading(const Shape& shape) {
  return std::span(shape).first(shape.size() - 2);
}

/// Stores `finish(sum of term(index into a, index into b))` for each output.
template <class Sum, class Term, class Finish>
void multiply(Tensors inputs, const Tensor& output, const Term& term, const Finish& finish) {
  const auto batch = leading(output.shape());
  const Index rows = output.shape()[batch.size()];
  const Index columns = output.shape().back();
  const Index depth = inputs[0].shape().back();
  Odometer<2> matrix(batch, {broadcast_strides(leading(inputs[0].shape()), std::ssize(batch)),
                             broadcast_strides(leading(inputs[1].shape()), std::ssize(batch))});
  for (Index i = 0, size = output.size(); i < size; matrix.advance()) {
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column) {
        Sum sum = 0;
        for (Index k = 0; k < depth; ++k) {
          sum += term((matrix[0] * rows + row) * depth + k,
                      (matrix[1] * depth + k) * columns + column);
        }
        output.set(i++, finish(sum));
      }
    }
  }
}

}  // namespace

Type MatMul::infer(Types inputs, const Element& output) {
  require_operands(inputs, 2);
  const Type& a = *inputs[0];
  const Type& b = *inputs[1];
  require(a.rank() >= 2 && b.rank() >= 2 && a.shape.back() == b.shape[b.rank() - 2],
          "{} cannot be multiplied by {}", a, b);
  if (a.element.quantized()) {
    require_compatible(a.element, b.element);
    if (output != DType::Int32) require_compatible(a.element, output);
  } else {
    require_same(a.element, b.element);
    require_same(a.element, output);
  }
  Shape shape =
      broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  shape.insert(shape.end(), {a.shape[a.rank() - 2], b.shape.back()});
  return {output, std::move(shape)};
}

void MatMul::evaluate(Tensors inputs, const Tensor& output) {
  const ConstTensor& a = inputs[0];
  const ConstTensor& b = inputs[1];
  if (is_float(a.type().dtype())) {
    return multiply<double>(
        inputs, output, [&](Index i, Index j) { return a.get<double>(i) * b.get<double>(j); },
        [](double sum) { return sum; });
  }
  const Element& result = output.element();
  const bool is_narrow = is_8_bit(a.type().dtype()) && is_8_bit(b.type().dtype());
  const float multiplier =
      product_multiplier(a.element().scale(), b.element().scale(), result.scale());
  multiply<std::uint64_t>(
      inputs, output,
      [&](Index i, Index j) {
        return static_cast<std::uint64_t>(a.centred(i)) * static_cast<std::uint64_t>(b.centred(j));
      },
      [&](std::uint64_t sum) {
        const auto total =
            is_narrow ? static_cast<std::int32_t>(sum) : static_cast<std::int64_t>(sum);
        return result.quantized() ? requantize(total, multiplier, result) : total;
      });
}

}  // namespace isobit
