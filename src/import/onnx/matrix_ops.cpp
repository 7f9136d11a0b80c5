#include "graph/compose/einsum.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

ValueId swap_last_axes(Builder& b, ValueId x) {
  Indices order = axis_range(0, b.rank(x));
  if (order.size() >= 2) std::swap(order.back(), order[order.size() - 2]);
  return transpose(b, x, order);
}

Formula scaled(const Formula& x, float factor) { return factor == 1 ? x : x * factor; }

Outputs gemm(const OpContext& c) {
  Builder& b = c.b;
  const ValueId x = c.flag("transA") ? swap_last_axes(b, c.input(0)) : c.input(0);
  const ValueId y = c.input(1);
  const auto alpha = c.attribute<float>("alpha", 1);
  const auto beta = c.attribute<float>("beta", 1);
  require_supported(
      is_float(b.dtype(x)) || (alpha == std::floor(alpha) && beta == std::floor(beta)),
      "integers cannot be scaled by a fraction");
  std::optional<ValueId> offset;
  if (c.optional_input(2) && beta != 0) offset = scaled(c.formula(2), beta);

  if (b.is_constant(y) && b.rank(y) == 2 && b.type(y).elements() > 0 && is_float(b.dtype(x)) &&
      alpha == 1) {
    const ValueId weights = c.flag("transB") ? y : swap_last_axes(b, y);
    const Index columns = b.shape(weights)[0];
    if (!offset || b.shape(*offset) == Shape{columns} || b.shape(*offset) == Shape{1, columns}) {
      return linear(b, x, weights, offset, b.element(x));
    }
  }
  const ValueId right = c.flag("transB") ? swap_last_axes(b, y) : y;
  const Formula result = scaled({b, matmul(b, x, right, b.element(x))}, alpha);
  return offset ? result + Formula(b, *offset) : result;
}

}  // namespace

Converters matrix_converters() {
  using C = const OpContext&;
  return {
      {"Einsum",
       [](C c) { return einsum(c.b, c.attribute<std::string_view>("equation"), c.inputs()); }},
      {"Gemm", gemm},
      {"MatMul", [](C c) { return matmul(c.b, c.input(0), c.input(1), c.b.element(c.input(0))); }},
  };
}

}  // namespace isobit::onnx
