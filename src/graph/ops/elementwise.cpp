#include "graph/ops/elementwise.h"

#include "graph/ops/rules.h"

namespace isobit {
namespace {

/// Which of a tensor's scales an element uses.
class ChannelOf {
 public:
  explicit ChannelOf(const Type& type)
      : count_(std::ssize(type.element.scales)),
        inner_(count_ > 1 ? AxisSplit(type.shape, type.element.axis).inner : 1) {}

  Index operator()(Index i) const { return count_ > 1 ? i / inner_ % count_ : 0; }

 private:
  Index count_;
  Index inner_;
};

void copy_element(const ConstTensor& from, Index source, const Tensor& to, Index target) {
  const std::size_t size = size_of(to.type().dtype());
  std::memcpy(to.writable() + target * size, from.data() + source * size, size);
}

}  // namespace

Type Clamp::infer(Types inputs, const Element& /*output*/) {
  require_operands(inputs, 1);
  const Element& element = inputs[0]->element;
  require_supported(is_float(element.dtype) || is_activation(element),
                    "a clamp is not defined on {}", element);
  return *inputs[0];
}

void Clamp::evaluate(Tensors inputs, const Tensor& output) const {
  for (Index i = 0, size = output.size(); i < size; ++i) {
    if (output.element().quantized()) {
      const auto steps = static_cast<double>(inputs[0].centred(i));
      output.set(i, saturate(bounds.apply(steps), output.element()));
    } else {
      output.set(i, bounds.apply(inputs[0].get<float>(i)));
    }
  }
}

Type Select::infer(Types inputs, const Element& /*output*/) {
  require_operands(inputs, 3);
  require_same(inputs[0]->element, DType::Bool);
  require_same(inputs[1]->element, inputs[2]->element);
  require_movable(inputs[1]->element);
  return {inputs[1]->element,
          broadcast(inputs[0]->shape, broadcast(inputs[1]->shape, inputs[2]->shape))};
}

void Select::evaluate(Tensors inputs, const Tensor& output) {
  const auto strides = [&](int i) {
    return broadcast_strides(inputs[i].shape(), output.type().rank());
  };
  Odometer<3> at(output.shape(), {strides(0), strides(1), strides(2)});
  for (Index i = 0, size = output.size(); i < size; ++i, at.advance()) {
    const int chosen = inputs[0].get<int>(at[0]) != 0 ? 1 : 2;
    copy_element(inputs[chosen], at[chosen], output, i);
  }
}

Type Cast::infer(Types inputs, const Element& output) {
  require_operands(inputs, 1);
  require(!inputs[0]->element.quantized() && !output.quantized(), "a cast from {} to {} has scales",
          inputs[0]->element, output);
  return {output, inputs[0]->shape};
}

void Cast::evaluate(Tensors inputs, const Tensor& output) {
  with_widest(inputs[0].type().dtype(), [&]<class Number>(std::type_identity<Number>) {
    for (Index i = 0, size = output.size(); i < size; ++i) output.set(i, inputs[0].get<Number>(i));
  });
}

Type Convert::infer(Types inputs, const Element& output) {
  require_operands(inputs, 1);
  const Element& input = inputs[0]->element;
  const auto is_real = [](const Element& e) { return e.quantized() || is_float(e.dtype); };
  require(is_real(input) && is_real(output) && (input.quantized() || output.quantized()),
          "{} cannot be quantised or dequantised to {}", input, output);
  return {output, inputs[0]->shape};
}

void Convert::evaluate(Tensors inputs, const Tensor& output) const {
  const ConstTensor& input = inputs[0];
  const Element& from = input.element();
  const Element& to = output.element();
  const ChannelOf source_channel(input.type());
  const ChannelOf target_channel(output.type());
  for (Index i = 0, size = output.size(); i < size; ++i) {
    const Index source = source_channel(i);
    const Index target = target_channel(i);
    if (!from.quantized()) {
      output.set(i, saturate(to_steps(input.get<float>(i), to.scale(target), ties), to, target));
      continue;
    }
    const auto steps = static_cast<float>(input.get<std::int64_t>(i) - from.zero_point(source));
    if (to.quantized()) {
      const float multiplier = finite(from.scale(source) / to.scale(target));
      output.set(i, saturate(std::rint(steps * multiplier), to, target));
    } else {
      output.set(i, steps * from.scale(source));
    }
  }
}

Type Table::infer(Types inputs, const Element& /*output*/) {
  require_operands(inputs, 2);
  const DType key = inputs[0]->dtype();
  require(is_integer(key) && size_of(key) <= 2 && inputs[1]->shape == Shape{size_for(key)},
          "{} is no table for {}", *inputs[1], key);
  require_movable(inputs[1]->element);
  return {inputs[1]->element, inputs[0]->shape};
}

void Table::evaluate(Tensors inputs, const Tensor& output) {
  const Index first = lowest(inputs[0].type().dtype());
  for (Index i = 0, size = output.size(); i < size; ++i) {
    copy_element(inputs[1], inputs[0].get<Index>(i) - first, output, i);
  }
}

}  // namespace isobit
