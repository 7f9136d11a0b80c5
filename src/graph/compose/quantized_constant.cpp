#include "graph/compose/quantized_constant.h"

#include "graph/compose/arithmetic.h"

namespace isobit {
namespace {

ValueId add_operand(Builder& b, const Constant::Operand& operand) {
  const ValueId value = b.placeholder(operand.type);
  b.graph().values[value].constant = operand.constant;
  return value;
}

std::optional<ValueId> replay(Builder& b, const Constant& constant) {
  const Constant::Recipe* recipe = constant.dequantization();
  if (recipe == nullptr) return {};
  if (is_one_of<Convert>(recipe->op)) return add_operand(b, recipe->operands[0]);
  const std::optional<ValueId> inner = replay(b, *recipe->operands[0].constant);
  if (!inner || recipe->type.element != recipe->operands[0].type.element) return {};
  Element element = b.element(*inner);
  if (element.per_axis()) {
    const std::optional<Index> axis = follow_axis(recipe->op, b.shape(*inner), element.axis);
    if (!axis) return {};
    element.axis = *axis;
  }
  if (!is_one_of<Pad>(recipe->op)) return b.add(recipe->op, {*inner}, element);
  const std::optional<ValueId> fill = exact_scalar(b, add_operand(b, recipe->operands[1]), element);
  return fill ? std::optional(b.add(recipe->op, {*inner, *fill})) : std::nullopt;
}

std::optional<Index> follow_through_copy(const StridedCopy& copy, const AxisSplit& wanted) {
  std::optional<Index> found;
  // The other axes must step over the whole of the wanted one, or stay within one of its entries.
  const Index period = wanted.extent * wanted.inner;
  Index reach = copy.offset % period;
  for (Index axis = 0; axis < std::ssize(copy.shape); ++axis) {
    const Index stride = copy.strides[axis];
    if (!found && copy.shape[axis] == wanted.extent && stride == wanted.inner) {
      found = axis;
    } else if (stride % period != 0) {
      reach += (copy.shape[axis] - 1) * (stride > 0 ? stride : period);
    }
  }
  return reach < wanted.inner ? found : std::nullopt;
}

}  // namespace

std::optional<ValueId> quantized_constant(Builder& b, ValueId x) {
  return b.is_constant(x) ? replay(b, *b.graph().values[x].constant) : std::nullopt;
}

std::optional<Index> follow_axis(const Op& move, const Shape& from, Index axis) {
  if (product(from) == 0) return {};
  const AxisSplit wanted(from, axis);
  if (const auto* copy = std::get_if<StridedCopy>(&move)) return follow_through_copy(*copy, wanted);
  const auto* view = std::get_if<Reshape>(&move);
  for (Index to = 0; view != nullptr && to < std::ssize(view->shape); ++to) {
    const AxisSplit found(view->shape, to);
    if (found.outer == wanted.outer && found.extent == wanted.extent) return to;
  }
  return {};
}

std::optional<ValueId> exact_scalar(Builder& b, ValueId x, const Element& element) {
  const std::optional<double> real = b.uniform(x);
  if (!real) return {};
  const ValueId stored = b.scalar(*real, element);
  return b.uniform(dequantize(b, stored)) == real ? std::optional(stored) : std::nullopt;
}

}  // namespace isobit
