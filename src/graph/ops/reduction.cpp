#include "graph/ops/reduction.h"

#include <functional>

#include "graph/ops/elementwise.h"
#include "graph/ops/rules.h"
#include "graph/ops/spatial.h"
#include "graph/portable_math.h"

namespace isobit {
namespace {

using Kind = Reduce::Kind;

/// Calls `body(line, first, step)` for each line of elements along `axis`.
template <class Body>
void for_each_line(const Shape& shape, Index axis, const Body& body) {
  const AxisSplit split(shape, axis);
  for (Index outer = 0; outer < split.outer; ++outer) {
    for (Index inner = 0; inner < split.inner; ++inner) {
      body(outer * split.inner + inner, outer * split.extent * split.inner + inner, split.inner);
    }
  }
}

/// The result of reducing nothing.
template <class Number>
Number identity(Kind kind, DType dtype) {
  if (kind != Kind::Min && kind != Kind::Max) return kind == Kind::Product ? 1 : 0;
  if constexpr (std::is_floating_point_v<Number>) {
    return (kind == Kind::Min ? 1 : -1) * std::numeric_limits<Number>::infinity();
  } else if constexpr (std::is_unsigned_v<Number>) {
    return kind == Kind::Min ? std::numeric_limits<Number>::max() : 0;
  } else {
    return kind == Kind::Min ? highest(dtype) : lowest(dtype);
  }
}

template <class Number>
Number combine(Kind kind, Number a, Number b) {
  using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
  if (kind == Kind::Min || kind == Kind::Max) {
    if (std::isnan(b)) return b;
    return kind == Kind::Min ? std::min(a, b) : std::max(a, b);
  }
  const auto x = static_cast<Wrapping>(a);
  const auto y = static_cast<Wrapping>(b);
  return static_cast<Number>(kind == Kind::Product ? x * y : x + y);
}

template <class Number>
void reduce(const Reduce& op, const ConstTensor& input, const Tensor& output) {
  const Index rank = input.type().rank();
  const Strides strides = broadcast_strides(input.shape(), rank);
  Strides reduced_shape;
  reduced_shape.fill(1);
  for (const Index axis : op.axes) reduced_shape[axis] = input.shape()[axis];
  const auto reduced = std::span(reduced_shape).first(rank);
  const Index count = product(reduced);
  const bool rescales = input.element().quantized() && op.kind <= Kind::Mean;

  Odometer<1> corner(output.shape(), {strides});
  for (Index i = 0, size = output.size(); i < size; ++i, corner.advance()) {
    auto total = identity<Number>(op.kind, input.type().dtype());
    Odometer<1> at(reduced, {strides});
    for (Index k = 0; k < count; ++k, at.advance()) {
      total = combine(op.kind, total, input.get<Number>(corner[0] + at[0]));
    }
    const Index divisor = op.kind == Kind::Mean ? count : 1;
    if (rescales) {
      const Index sum = static_cast<Index>(total) - count * input.element().zero_point();
      const float multiplier = mean_multiplier(input.element(), output.element(), divisor);
      output.set(i, requantize(sum, multiplier, output.element()));
    } else {
      const bool divides = std::is_floating_point_v<Number> || divisor > 0;
      output.set(i, divides ? total / static_cast<Number>(divisor) : total);
    }
  }
}

template <class Number>
void find_extreme(const ArgReduce& op, const ConstTensor& input, const Tensor& output) {
  for_each_line(input.shape(), op.axis, [&](Index line, Index first, Index step) {
    Index best = 0;
    for (Index k = 1; k < input.shape()[op.axis]; ++k) {
      const auto candidate = input.get<Number>(first + k * step);
      const auto leader = input.get<Number>(first + best * step);
      if (op.greatest ? candidate > leader : candidate < leader) best = k;
    }
    output.set(line, best);
  });
}

/// On bare pointers, so that the compiler can vectorise it.
template <class T>
void normalize_quantized(const Normalize& op, Tensors inputs, const Tensor& output) {
  using Square = std::conditional_t<sizeof(T) == 1, std::int32_t, std::int64_t>;
  const Index count = output.shape().back();
  const auto n = static_cast<float>(count);
  const float scale = inputs[0].element().scale();
  const std::int32_t zero_point = inputs[0].element().zero_point();
  const ConstTensor& x = inputs[0];
  const ConstTensor& gain = inputs[1];
  const ConstTensor& bias = inputs[2];
  for (Index first = 0, size = output.size(); first < size; first += count) {
    std::byte* y = output.writable() + first * sizeof(float);
    std::int64_t sum = 0;
    std::int64_t squares = 0;
    for (Index k = 0; k < count; ++k) {
      const Square d = x.stored<T>(first + k) - zero_point;
      sum += d;
      squares += Square{d * d};
    }
    if (!op.centres) sum = 0;
    const float mean = static_cast<float>(sum) / n;
    const float variance = static_cast<float>(count * squares - sum * sum) / n / n;
    const float factor = scale / std::sqrt(variance * scale * scale + op.epsilon);
    for (Index k = 0; k < count; ++k) {
      const auto d = static_cast<float>(x.stored<T>(first + k) - zero_point);
      const float value = (d - mean) * factor * gain.stored<float>(k) + bias.stored<float>(k);
      std::memcpy(y + k * sizeof(float), &value, sizeof(float));
    }
  }
}

}  // namespace

Type Reduce::infer(Types inputs, const Element& output) const {
  require_operands(inputs, 1);
  Type result{output, inputs[0]->shape};
  require(std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end(),
          "axes {} are not in increasing order", axes);
  for (const Index axis : axes) {
    require_axis(result, axis);
    result.shape[axis] = 1;
  }
  require_compatible(inputs[0]->element, output);
  if (kind > Kind::Mean) require_same(inputs[0]->element, output);
  require_supported(kind != Kind::Product || !output.quantized(), "{} has no product", output);
  return result;
}

void Reduce::evaluate(Tensors inputs, const Tensor& output) const {
  with_widest(inputs[0].type().dtype(), [&]<class Number>(std::type_identity<Number>) {
    reduce<Number>(*this, inputs[0], output);
  });
}

Type ArgReduce::infer(Types inputs, const Element& output) const {
  require_operands(inputs, 1);
  require_axis(*inputs[0], axis);
  require_movable(inputs[0]->element);
  require(inputs[0]->shape[axis] > 0, "axis {} of {} is empty", axis, *inputs[0]);
  require(output == DType::Int32 || output == DType::Int64, "a position cannot be {}", output);
  Type result{output, inputs[0]->shape};
  result.shape[axis] = 1;
  return result;
}

void ArgReduce::evaluate(Tensors inputs, const Tensor& output) const {
  with_widest(inputs[0].type().dtype(), [&]<class Number>(std::type_identity<Number>) {
    find_extreme<Number>(*this, inputs[0], output);
  });
}

Type Softmax::infer(Types inputs, const Element& output) const {
  require_operands(inputs, output.quantized() ? 2 : 1);
  require_axis(*inputs[0], axis);
  require_compatible(inputs[0]->element, output);
  if (output.quantized()) {
    require(*inputs[1] == Type{DType::Int32, {Table::size_for(inputs[0]->dtype())}},
            "{} is no table of exponentials", *inputs[1]);
  } else {
    require_supported(is_float(output.dtype), "{} has no softmax", output);
  }
  return {output, inputs[0]->shape};
}

void Softmax::evaluate(Tensors inputs, const Tensor& output) const {
  const ConstTensor& input = inputs[0];
  const Index count = input.shape()[axis];
  const Element& result = output.element();
  for_each_line(input.shape(), axis, [&](Index /*line*/, Index first, Index step) {
    double greatest = -std::numeric_limits<double>::infinity();
    for (Index k = 0; k < count; ++k) {
      greatest = std::max(greatest, input.get<double>(first + k * step));
    }
    const auto exponential = [&](Index k) {
      const double distance = greatest - input.get<double>(first + k * step);
      return result.quantized() ? inputs[1].get<double>(static_cast<Index>(distance))
                                : portable::exp(-distance);
    };
    if (result.quantized()) {
      std::int64_t sum = 0;
      for (Index k = 0; k < count; ++k) sum += static_cast<std::int64_t>(exponential(k));
      const float m = multiplier(sum, result.scale());
      for (Index k = 0; k < count; ++k) {
        output.set(first + k * step, requantize(static_cast<Index>(exponential(k)), m, result));
      }
    } else {
      double sum = 0;
      for (Index k = 0; k < count; ++k) sum += exponential(k);
      for (Index k = 0; k < count; ++k) output.set(first + k * step, exponential(k) / sum);
    }
  });
}

Type Normalize::infer(Types inputs, const Element& /*output*/) {
  require_operands(inputs, 3);
  require_axis(*inputs[0], 0);
  if (is_activation(inputs[0]->element)) {
    require_supported(inputs[0]->shape.back() <= longest_line(inputs[0]->dtype()),
                      "the lines of {} are too long to normalise", *inputs[0]);
  } else {
    require_same(inputs[0]->element, DType::Float32);
  }
  const Type line{DType::Float32, {inputs[0]->shape.back()}};
  require(*inputs[1] == line && *inputs[2] == line, "the gain {} and bias {} must be {}",
          *inputs[1], *inputs[2], line);
  return {DType::Float32, inputs[0]->shape};
}

void Normalize::evaluate(Tensors inputs, const Tensor& output) const {
  if (inputs[0].element().quantized()) {
    return with_storage(inputs[0].type().dtype(), [&]<class T>(std::type_identity<T>) {
      if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) {
        normalize_quantized<T>(*this, inputs, output);
      }
    });
  }
  const Index count = output.shape().back();
  for (Index first = 0, size = output.size(); first < size; first += count) {
    const auto x = [&](Index k) { return inputs[0].get<double>(first + k); };
    double mean = 0;
    for (Index k = 0; k < count && centres; ++k) mean += x(k);
    mean /= static_cast<double>(count);
    double squares = 0;
    for (Index k = 0; k < count; ++k) squares += (x(k) - mean) * (x(k) - mean);
    const double deviation = std::sqrt(squares / static_cast<double>(count) + epsilon);
    for (Index k = 0; k < count; ++k) {
      output.set(first + k,
                 (x(k) - mean) / deviation * inputs[1].get<double>(k) + inputs[2].get<double>(k));
    }
  }
}

}  // namespace isobit
