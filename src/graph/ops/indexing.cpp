#include "graph/ops/indexing.h"

#include <algorithm>

#include "graph/ops/rules.h"

namespace isobit {
namespace {

/// Integers wrap.
template <class Number>
Number combine(Scatter::Kind kind, Number a, Number b) {
  using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
  if (kind == Scatter::Kind::Min || kind == Scatter::Kind::Max) {
    if (std::isnan(b)) return b;
    return kind == Scatter::Kind::Min ? std::min(a, b) : std::max(a, b);
  }
  const auto x = static_cast<Wrapping>(a);
  const auto y = static_cast<Wrapping>(b);
  return static_cast<Number>(kind == Scatter::Kind::Mul ? x * y : x + y);
}

/// Ranks one line, with the line of the output as a heap whose root is the worst position so far.
template <class Number>
struct Ranking {
  const Rank& op;
  const ConstTensor& input;
  const Tensor& output;
  Index first_input;
  Index first_output;
  Index step;

  Index at(Index slot) const { return output.get<Index>(first_output + slot * step); }
  void put(Index slot, Index position) const { output.set(first_output + slot * step, position); }

  bool is_before(Index i, Index j) const {
    const auto a = input.get<Number>(first_input + i * step);
    const auto b = input.get<Number>(first_input + j * step);
    if (a == b || (std::isnan(a) && std::isnan(b))) return i < j;
    return (a > b || std::isnan(a)) == op.greatest;
  }

  void sift_down(Index slot, Index position, Index size) const {
    for (Index child = 2 * slot + 1; child < size; slot = child, child = 2 * slot + 1) {
      if (child + 1 < size && is_before(at(child), at(child + 1))) ++child;
      if (is_before(at(child), position)) break;
      put(slot, at(child));
    }
    put(slot, position);
  }

  void run() const {
    for (Index slot = op.count - 1; slot >= 0; --slot) sift_down(slot, slot, op.count);
    for (Index position = op.count; position < input.shape()[op.axis]; ++position) {
      if (is_before(position, at(0))) sift_down(0, position, op.count);
    }
    for (Index size = op.count - 1; size > 0; --size) {
      const Index worst = at(0);
      sift_down(0, at(size), size);
      put(size, worst);
    }
  }
};

}  // namespace

Type Scatter::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 3);
  const Type& x = *inputs[0];
  require_axis(x, 0);
  require_movable(x.element);
  require_rank(*inputs[1], 1, "list of indices");
  require_same(inputs[1]->element, DType::Int64);
  Type rows = x;
  rows.shape[0] = inputs[1]->shape[0];
  require(*inputs[2] == rows, "the updates are {}, but must be {}", *inputs[2], rows);
  require_supported(kind <= Kind::Max || !x.element.quantized(), "{} cannot be accumulated",
                    x.element);
  return x;
}

void Scatter::evaluate(Tensors inputs, const Tensor& output) const {
  const AxisSplit split(output.shape(), 0);
  const Index bytes = output.type().bytes() / split.extent;
  std::copy_n(inputs[0].data(), output.type().bytes(), output.writable());
  for (Index i = 0, count = inputs[1].size(); i < count; ++i) {
    const Index row = resolve_index(inputs[1].get<Index>(i), split.extent);
    if (kind == Kind::Replace) {
      std::copy_n(inputs[2].data() + i * bytes, bytes, output.writable() + row * bytes);
      continue;
    }
    with_widest(output.type().dtype(), [&]<class Number>(std::type_identity<Number>) {
      for (Index k = 0, target = row * split.inner; k < split.inner; ++k, ++target) {
        output.set(target, combine(kind, output.get<Number>(target),
                                   inputs[2].get<Number>(i * split.inner + k)));
      }
    });
  }
}

Type Accumulate::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 1);
  require_axis(*inputs[0], axis);
  require_supported(!inputs[0]->element.quantized(), "{} cannot be accumulated",
                    inputs[0]->element);
  return *inputs[0];
}

void Accumulate::evaluate(Tensors inputs, const Tensor& output) const {
  const AxisSplit split(output.shape(), axis);
  const Scatter::Kind kind = multiplies ? Scatter::Kind::Mul : Scatter::Kind::Add;
  with_widest(output.type().dtype(), [&]<class Number>(std::type_identity<Number>) {
    for (Index line = 0; line < split.outer * split.inner; ++line) {
      Index i = line / split.inner * split.extent * split.inner + line % split.inner;
      Number total = multiplies ? 1 : 0;
      for (Index k = 0; k < split.extent; ++k, i += split.inner) {
        total = combine(kind, total, inputs[0].get<Number>(i));
        output.set(i, total);
      }
    }
  });
}

Type Rank::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 1);
  require_axis(*inputs[0], axis);
  require_movable(inputs[0]->element);
  require(count >= 0 && count <= inputs[0]->shape[axis], "axis {} of {} has no {} elements", axis,
          *inputs[0], count);
  Type result{DType::Int64, inputs[0]->shape};
  result.shape[axis] = count;
  return result;
}

void Rank::evaluate(Tensors inputs, const Tensor& output) const {
  const AxisSplit split(inputs[0].shape(), axis);
  with_widest(inputs[0].type().dtype(), [&]<class Number>(std::type_identity<Number>) {
    for (Index line = 0; line < split.outer * split.inner; ++line) {
      const auto first = [&](Index extent) {
        return line / split.inner * extent * split.inner + line % split.inner;
      };
      Ranking<Number>{*this, inputs[0], output, first(split.extent), first(count), split.inner}
          .run();
    }
  });
}

}  // namespace isobit
