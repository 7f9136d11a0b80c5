#include "support/random_graph.h"

#include <rapidcheck.h>

#include <numeric>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"

namespace isobit::testing {
namespace {

template <class T>
T pick(std::initializer_list<T> choices) {
  return choices.begin()[draw(0, std::ssize(choices) - 1)];
}

Index channel_count() {
  return one_in(3) ? draw(1, 70) : pick<Index>({1, 3, 8, 16, 24, 32, 64, 96, 144, 300});
}

}  // namespace

Index draw(Index low, Index high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

RandomGraph::RandomGraph(DType dtype) : dtype_(dtype), bulk_(draw(0, 1 << 30)) {
  b.begin_source({"random", "layer"});
}

Element RandomGraph::element(double spread) {
  if (!is_quantized()) return dtype_;
  const DType dtype = dtype_ == DType::Int16 && one_in(5) ? DType::Int8 : dtype_;
  const Index low = lowest(dtype);
  if (dtype == DType::Int16) spread /= 256;
  // Powers of two give ties, and a scale far too fine gives sums past the range of int32.
  const double scale = one_in(25)  ? spread * 1e-12
                       : one_in(4) ? std::exp2(std::round(std::log2(spread / 64)))
                                   : spread / static_cast<double>(draw(30, 200));
  if (dtype == DType::Int16) {
    return {dtype, static_cast<float>(std::clamp(scale, 1e-18, 1e12)),
            static_cast<std::int32_t>(one_in(6) ? draw(low, -low - 1) : 0)};
  }
  return {dtype, static_cast<float>(std::clamp(scale, 1e-18, 1e12)),
          static_cast<std::int32_t>(low + (one_in(2) ? draw(0, 255) : pick<Index>({0, 128, 255})))};
}

double RandomGraph::spread_of(ValueId x) const {
  return is_quantized() ? 0.4 * static_cast<double>(highest(b.dtype(x)) - lowest(b.dtype(x))) *
                              b.element(x).scale()
                        : 1;
}

Data RandomGraph::random_data(const Type& type) {
  std::vector<double> values(type.elements());
  const bool is_extreme = one_in(5);
  const auto low = static_cast<double>(lowest(type.dtype()));
  for (double& value : values) {
    const auto byte = static_cast<double>(is_extreme ? bulk_() % 2 * 255 : bulk_() % 256);
    if (is_float(type.dtype())) {
      value = (byte + static_cast<double>(bulk_() % 1024) / 1024) / 128 - 1;
    } else {
      value = is_8_bit(type.dtype()) ? low + byte : byte * 257 - 32768;
    }
  }
  return encode(type, values);
}

ValueId RandomGraph::constant(const Type& type) {
  return b.constant(type, SharedBytes::copy_of(random_data(type)));
}

ValueId RandomGraph::input(const Shape& shape) {
  const Type type{element(1), shape};
  inputs_.push_back(random_data(type));
  return b.input("", type);
}

ValueId RandomGraph::image() {
  const Index channels = channel_count();
  const Index largest = channels > 70 ? 7 : 14;
  return input(
      {one_in(4) ? draw(2, 3) : 1, draw(1, largest), one_in(20) ? 60 : draw(1, largest), channels});
}

ValueId RandomGraph::operand(const Shape& shape) {
  return one_in(2) ? constant({element(1), shape}) : input(shape);
}

Slide RandomGraph::slide(Index input, Index taps) {
  Slide result{.stride = pick<Index>({1, 1, 2, 3}), .dilation = pick<Index>({1, 1, 1, 2, 3})};
  if (one_in(2)) return result.padded_to_same(input, taps);
  result.before = draw(0, 3);
  result.after = std::max(draw(0, 3), result.span(taps) - input - result.before);
  return result;
}

ValueId RandomGraph::maybe_clamp(ValueId x) {
  const auto limit = static_cast<float>(spread_of(x) / 2);
  return clamp(b, x, pick<Bounds>({{}, {.low = 0}, {0, limit}, {-limit, limit / 3}}));
}

ValueId RandomGraph::convolve(ValueId x, const Shape& filter, bool is_plain) {
  Conv op;
  if (is_plain) {
    op.vertical = {.before = draw(1, 2), .after = draw(1, 2)};
    op.horizontal = {.before = 1, .after = draw(1, 2)};
  } else if (filter[1] * filter[2] > 1 || one_in(5)) {
    op.vertical = slide(b.shape(x)[1], filter[1]);
    op.horizontal = one_in(4) ? slide(b.shape(x)[2], filter[2])
                              : op.vertical.padded_to_same(b.shape(x)[2], filter[2]);
  }
  const double depth =
      std::sqrt(static_cast<double>(product(filter)) / static_cast<double>(filter[0]));
  if (!is_quantized()) {
    const ValueId weights =
        binary(b, Binary::Kind::Div, constant({dtype_, filter}), b.scalar(depth, dtype_));
    return maybe_clamp(conv(b, op, x, weights, constant({dtype_, {filter[0]}}), dtype_));
  }
  Element weights(pick({DType::Int8, DType::Int8, DType::UInt8}));
  const bool is_symmetric = weights.dtype == DType::Int8 && !one_in(4);
  for (Index count = one_in(2) ? filter[0] : 1; count > 0; --count) {
    weights.scales.push_back(static_cast<float>(50 + bulk_() % 100) / 10000);
    const Index zero_point =
        lowest(weights.dtype) + (bulk_() % 2 == 0 ? bulk_() % 256 : bulk_() % 2 * 255);
    weights.zero_points.push_back(is_symmetric ? 0 : static_cast<std::int32_t>(zero_point));
  }
  const ValueId packed = constant({weights, filter});
  const ValueId bias = constant({DType::Int32, {filter[0]}});
  if (may_give_sums_ && one_in(8)) return conv(b, op, x, packed, bias, DType::Int32);
  return maybe_clamp(conv(b, op, x, packed, bias, element(spread_of(x) * depth * 2)));
}

ValueId RandomGraph::dense_conv(ValueId x) {
  const Index channels = b.shape(x)[3];
  const Index groups = one_in(5) ? std::gcd(channels, pick<Index>({2, 3, 8, 24})) : 1;
  const Index size = channels > 70 || one_in(2) ? 1 : draw(1, 5);
  const Index outputs =
      ceil_div(std::min<Index>(channel_count(), size > 1 ? 70 : 150), groups) * groups;
  return convolve(x, {outputs, size, one_in(4) ? draw(1, 4) : size, channels / groups});
}

ValueId RandomGraph::plain_3x3_conv(ValueId x) {
  return convolve(x, {pick<Index>({16, 24, 40, 64, 80}), 3, 3, b.shape(x)[3]}, true);
}

ValueId RandomGraph::depthwise_conv(ValueId x) {
  const auto size = pick<Index>({3, 3, 3, 5, 1, 2, 7});
  return convolve(x, {b.shape(x)[3], size, one_in(5) ? draw(1, 5) : size, 1});
}

ValueId RandomGraph::fully_connected(ValueId x) {
  const Index batch = b.shape(x)[0];
  const Index depth = b.type(x).elements() / batch;
  if (!is_quantized() && one_in(2)) {
    const Element weights =
        one_in(2) ? Element(DType::Int8, 1e-3F, 0) : Element(DType::UInt8, 1e-3F, 100);
    const Index columns = std::min<Index>(channel_count(), 96);
    const ValueId matrix = constant({weights, {columns, b.shape(x)[3]}});
    return maybe_clamp(linear(b, x, matrix, constant({dtype_, {columns}}), dtype_));
  }
  return convolve(reshape(b, x, {batch, 1, 1, depth}),
                  {depth > 1000 ? draw(1, 20) : channel_count(), 1, 1, depth});
}

ValueId RandomGraph::matrix_product(ValueId x) {
  const Shape& shape = b.shape(x);
  const Index columns = std::min<Index>(channel_count(), 96);
  const Index outer = one_in(3) ? 1 : shape[0];
  const Index inner = one_in(3) ? 1 : shape[1];
  const ValueId y = one_in(2)
                        ? input({outer, inner, shape[3], columns})
                        : transpose(b, input({outer, inner, columns, shape[3]}), {0, 1, 3, 2});
  if (is_quantized() && one_in(4)) return matmul(b, x, y, DType::Int32);
  return matmul(b, x, y, element(spread_of(x) * std::sqrt(shape[3]) * 2));
}

ValueId RandomGraph::pool(ValueId x) {
  using enum Pool::Kind;
  const Shape& shape = b.shape(x);
  Pool op{pick({Max, Average, AverageWithPadding}), shape[1], shape[2]};
  if (!one_in(4)) {
    op.height = draw(1, 4);
    op.width = draw(1, 4);
    op.vertical = slide(shape[1], op.height);
    op.horizontal = slide(shape[2], op.width);
  }
  const ValueId pooled =
      b.add(op, {x}, op.kind == Max || one_in(2) ? b.element(x) : element(spread_of(x)));
  // A window that lies wholly in the padding gives minus infinity.
  return clamp(b, pooled, {.low = -1e3F * static_cast<float>(spread_of(x))});
}

ValueId RandomGraph::resize(ValueId x) {
  const bool is_nearest = one_in(2);
  const auto samples = [&](Index size) {
    std::vector<Resize::Sample> result;
    for (Index i = 0, count = draw(1, 20); i < count; ++i) {
      const double at =
          (static_cast<double>(i) + 0.5) * static_cast<double>(size) / static_cast<double>(count);
      result.push_back(Resize::sample_at(is_nearest ? std::floor(at) : at - 0.5, size));
    }
    return result;
  };
  return b.add(Resize{samples(b.shape(x)[1]), samples(b.shape(x)[2])}, {x});
}

ValueId RandomGraph::arithmetic(ValueId x, ValueId y) {
  using enum Binary::Kind;
  if (one_in(2)) std::swap(x, y);
  const auto kind = pick({Add, Add, Sub, Mul, Min, Max, Prelu});
  const double spread = kind == Mul ? spread_of(x) * spread_of(y) : spread_of(x) + spread_of(y);
  return maybe_clamp(binary(b, kind, x, y, {element(spread)}));
}

ValueId RandomGraph::broadcast_arithmetic(ValueId x) {
  Shape shape = b.shape(x);
  const bool is_per_channel = one_in(3);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_per_channel ? axis + 1 < shape.size() : one_in(2)) shape[axis] = 1;
  }
  while (!shape.empty() && shape[0] == 1 && one_in(2)) shape.erase(shape.begin());
  return arithmetic(x, operand(shape));
}

ValueId RandomGraph::activation(ValueId x) {
  using enum Unary::Kind;
  if (one_in(6)) return maybe_clamp(x);
  const Unary op{pick({Sigmoid, Tanh, HardSwish, HardSigmoid, LeakyRelu, Swish, Gelu, GeluTanh, Erf,
                       Abs, Neg, Elu}),
                 0.2F, 0.5F};
  const ValueId y = unary(b, op, x, {element(spread_of(x))});
  return one_in(4) ? arithmetic(x, y) : y;
}

ValueId RandomGraph::conversion(ValueId x) {
  const Element target = element(spread_of(x));
  if (one_in(3)) return convert(b, x, {target});
  const ValueId offset = constant({DType::Float32, {b.shape(x).back()}});
  const ValueId real = dequantize(b, x);
  return convert(b, one_in(2) ? real : binary(b, Binary::Kind::Add, real, offset),
                 {target, pick({Ties::ToEven, Ties::AwayFromZero})});
}

ValueId RandomGraph::reduction(ValueId x) {
  using enum Reduce::Kind;
  Indices axes = {1, 2};
  if (one_in(2)) axes = {draw(0, 3), draw(0, 3)};
  return reduce(b, pick({Mean, Mean, Sum, Max, Min}), x, axes,
                {one_in(2) ? b.element(x) : element(spread_of(x))});
}

ValueId RandomGraph::softmax(ValueId x) {
  const Element output =
      is_quantized() ? Element(dtype_, 1.0F / 256, static_cast<std::int32_t>(lowest(dtype_)))
                     : dtype_;
  return isobit::softmax(b, x, one_in(4) ? draw(0, 3) : -1, static_cast<float>(4 / spread_of(x)),
                         {output});
}

ValueId RandomGraph::normalization(ValueId x) {
  const Type line{DType::Float32, {b.shape(x).back()}};
  const Normalize op{0.1F, !one_in(3)};
  const ValueId gain = constant(line);
  const ValueId bias = constant(line);
  return convert(b, b.add(op, {x, gain, bias}), {element(2)});
}

ValueId RandomGraph::arg_max(ValueId x) {
  const ArgReduce op{one_in(4) ? draw(0, 3) : 3, !one_in(4)};
  return b.add(op, {x}, pick({DType::Int32, DType::Int64}));
}

ValueId RandomGraph::rearrangement(ValueId x) {
  const Shape shape = b.shape(x);
  const auto shuffled = [](Index rank) {
    Indices order(rank);
    std::iota(order.begin(), order.end(), 0);
    for (Index i = rank - 1; i > 0; --i) std::swap(order[i], order[draw(0, i)]);
    return order;
  };
  const Index axis = draw(0, 3);
  switch (draw(0, 4)) {
    case 0:
      return transpose(b, x, shuffled(4));
    case 1: {
      const Index first = draw(0, shape[axis] - 1);
      const auto step = pick<Index>({1, 1, 2, -1, -3});
      const Index end = step > 0 ? draw(first + 1, shape[axis]) : -shape[axis] - 1;
      return slice(b, x, axis, Range::of_slice(first, end, step, shape[axis]));
    }
    case 2: {
      Shape split = shape;
      const Index factor = std::gcd(shape[axis], pick<Index>({2, 3, 4}));
      split[axis] /= factor;
      split.insert(split.begin() + axis, factor);
      return reshape(b, transpose(b, reshape(b, x, split), shuffled(5)), shape);
    }
    case 3: {
      Indices repeats(4, 1);
      repeats[axis] = 2;
      return tile(b, x, repeats);
    }
    default: {
      // As in a model exported channels-first.
      const ValueId moved = transpose(b, x, {0, 3, 1, 2});
      return transpose(b, one_in(2) ? broadcast_arithmetic(moved) : concatenation(moved),
                       {0, 2, 3, 1});
    }
  }
}

ValueId RandomGraph::padding(ValueId x) {
  Pad op;
  const bool is_spatial = one_in(2);
  for (Index axis = 0; axis < 4; ++axis) {
    const Index most = is_spatial && axis % 3 == 0 ? 0 : 2;
    op.before.push_back(draw(0, most));
    op.after.push_back(draw(0, most));
  }
  return b.add(op, {x, b.scalar(one_in(3) ? spread_of(x) / 3 : 0, b.element(x))});
}

ValueId RandomGraph::concatenation(ValueId x) {
  const Index axis = one_in(2) ? 3 : draw(0, 3);
  ValueIds parts = {x};
  for (Index more = draw(1, 2); more > 0; --more) {
    Shape shape = b.shape(x);
    shape[axis] = draw(1, 5);
    const ValueId part = convert(b, one_in(2) ? activation(x) : operand(shape), {b.element(x)});
    parts.insert(parts.begin() + draw(0, std::ssize(parts)), part);
  }
  return concat(b, parts, axis);
}

ValueId RandomGraph::any_layer(ValueId x) {
  using Self = RandomGraph;
  may_give_sums_ = false;
  if (b.type(x).elements() > 20000) return reduction(x);
  if (one_in(6)) {
    // A residual block, whose input has to outlive the windows of the layers inside.
    ValueId y = x;
    for (Index depth = draw(1, 2); depth > 0; --depth) {
      const Slide same = Slide().padded_to_same(8, 3);
      y = b.add(Pool{Pool::Kind::Max, 3, 3, same, same}, {activation(y)});
    }
    if (one_in(2)) y = convolve(y, {b.shape(x)[3], 1, 1, b.shape(x)[3]});
    return b.shape(y) == b.shape(x) ? arithmetic(x, y) : y;
  }
  return (this->*pick({&Self::dense_conv, &Self::dense_conv, &Self::depthwise_conv,
                       &Self::depthwise_conv, &Self::pool, &Self::resize,
                       &Self::broadcast_arithmetic, &Self::activation, &Self::rearrangement,
                       &Self::rearrangement, &Self::padding, &Self::concatenation}))(x);
}

}  // namespace isobit::testing
