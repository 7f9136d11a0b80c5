#include "graph/ops/movement.h"

#include <algorithm>

#include "graph/ops/rules.h"

namespace isobit {
namespace {

Index element_size(const ConstTensor& tensor) {
  return static_cast<Index>(size_of(tensor.type().dtype()));
}

}  // namespace

Type Reshape::infer(Types inputs, const Element& output) const {
  require_operands(inputs, 1);
  check_shape(shape);
  Type result{output, shape};
  require(result.bytes() == inputs[0]->bytes(), "{} cannot be reshaped to {}", *inputs[0], result);
  return result;
}

void Reshape::evaluate(Tensors inputs, const Tensor& output) {
  std::copy_n(inputs[0].data(), output.type().bytes(), output.writable());
}

StridedCopy StridedCopy::coalesced() const {
  StridedCopy result{.offset = offset};
  result.shape.reserve(shape.size());
  result.strides.reserve(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!result.shape.empty() && result.strides.back() == shape[axis] * strides[axis]) {
      result.shape.back() *= shape[axis];
      result.strides.back() = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  if (result.shape.empty()) return {{1}, {1}, offset};
  return result;
}

Type StridedCopy::infer(Types inputs, const Element& output) const {
  require_operands(inputs, 1);
  require(strides.size() == shape.size(), "shape {} has strides {}", shape, strides);
  check_shape(shape);
  if (product(shape) > 0) {
    const auto is_small = [](Index n) { return n >= -kMaxElements && n <= kMaxElements; };
    require(is_small(offset) && std::ranges::all_of(strides, is_small), "strides {} are too large",
            strides);
    Index first = offset;
    Index last = offset;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      (strides[axis] < 0 ? first : last) += (shape[axis] - 1) * strides[axis];
    }
    require(first >= 0 && last < inputs[0]->elements(), "the copy reads outside {}", *inputs[0]);
  }
  // Whoever moves a per-channel tensor says where its scales went.
  const Element& input = inputs[0]->element;
  require(input.dtype == output.dtype, "a copy cannot turn {} into {}", input, output);
  return {input.per_axis() ? output : input, shape};
}

void StridedCopy::evaluate(Tensors inputs, const Tensor& output) const {
  if (output.size() == 0) return;
  const Index length = shape.empty() ? 1 : shape.back();
  const Index step = shape.empty() ? 0 : strides.back();
  Strides outer{};
  std::ranges::copy(strides, outer.begin());
  const auto outer_shape = std::span(shape).first(std::max<std::size_t>(shape.size(), 1) - 1);
  Odometer<1> row(outer_shape, {outer});
  with_storage(output.type().dtype(), [&]<class T>(std::type_identity<T>) {
    constexpr Index kSize = sizeof(T);
    std::byte* target = output.writable();
    for (Index rows = output.size() / length; rows > 0; --rows, row.advance()) {
      const std::byte* source = inputs[0].data() + (offset + row[0]) * kSize;
      for (Index i = 0; i < length; ++i, target += kSize) {
        std::memcpy(target, source + i * step * kSize, kSize);
      }
    }
  });
}

Type Concat::infer(Types inputs, const Element& /*output*/) const {
  require(!inputs.empty(), "there is nothing to concatenate");
  Type result = *inputs[0];
  require_axis(result, axis);
  require_movable(result.element);
  for (const Type* input : inputs.subspan(1)) {
    require_same(result.element, input->element);
    Shape expected = result.shape;
    if (input->rank() == result.rank()) expected[axis] = input->shape[axis];
    require(input->shape == expected, "{} and {} cannot be joined along axis {}", *inputs[0],
            *input, axis);
    result.shape[axis] += input->shape[axis];
  }
  return result;
}

void Concat::evaluate(Tensors inputs, const Tensor& output) const {
  const AxisSplit split(output.shape(), axis);
  std::byte* target = output.writable();
  for (Index outer = 0; outer < split.outer; ++outer) {
    for (const ConstTensor& input : inputs) {
      const Index bytes = input.shape()[axis] * split.inner * element_size(output);
      target = std::copy_n(input.data() + outer * bytes, bytes, target);
    }
  }
}

Type Pad::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 2);
  Type result = *inputs[0];
  require_same(result.element, inputs[1]->element);
  require_movable(result.element);
  require(inputs[1]->elements() == 1, "the padding value is {}, not a scalar", *inputs[1]);
  require(std::ssize(before) == result.rank() && std::ssize(after) == result.rank(),
          "paddings {} and {} do not match {}", before, after, result);
  for (Index axis = 0; axis < result.rank(); ++axis) {
    const auto [least, most] = std::minmax(before[axis], after[axis]);
    require(least >= 0 && most <= kMaxElements, "paddings {} and {} are out of range", before,
            after);
    result.shape[axis] += before[axis] + after[axis];
  }
  return result;
}

void Pad::evaluate(Tensors inputs, const Tensor& output) const {
  const Index size = element_size(output);
  for (Index i = 0, count = output.size(); i < count; ++i) {
    std::memcpy(output.writable() + i * size, inputs[1].data(), size);
  }
  const Strides strides = broadcast_strides(output.shape(), output.type().rank());
  Index corner = 0;
  for (std::size_t axis = 0; axis < before.size(); ++axis) corner += before[axis] * strides[axis];
  Odometer<1> target(inputs[0].shape(), {strides});
  for (Index i = 0, count = inputs[0].size(); i < count; ++i, target.advance()) {
    std::memcpy(output.writable() + (corner + target[0]) * size, inputs[0].data() + i * size, size);
  }
}

Type Gather::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 2);
  Type result = *inputs[0];
  require_axis(result, axis);
  require_movable(result.element);
  require(is_integer(inputs[1]->dtype()) && !inputs[1]->element.quantized(), "indices cannot be {}",
          inputs[1]->element);
  const Shape& indices = inputs[1]->shape;
  result.shape.insert(result.shape.erase(result.shape.begin() + axis), indices.begin(),
                      indices.end());
  return result;
}

void Gather::evaluate(Tensors inputs, const Tensor& output) const {
  const AxisSplit split(inputs[0].shape(), axis);
  const Index bytes = split.inner * element_size(output);
  const Index count = inputs[1].size();
  std::byte* target = output.writable();
  for (Index outer = 0; outer < split.outer; ++outer) {
    for (Index i = 0; i < count; ++i) {
      const Index row = outer * split.extent + resolve_index(inputs[1].get<Index>(i), split.extent);
      target = std::copy_n(inputs[0].data() + row * bytes, bytes, target);
    }
  }
}

}  // namespace isobit
