#include "graph/compose/indexing.h"
#include "graph/compose/normalization.h"
#include "graph/ops/rules.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

/// Where the outputs of a resize fall along one axis.
struct Sampling {
  Index input;
  Index output;
  bool align_corners;
  bool half_pixel_centers;

  Index skipped() const { return align_corners && output > 1 ? 1 : 0; }
  float step() const {
    return static_cast<float>(input - skipped()) / static_cast<float>(output - skipped());
  }

  double nearest(Index i) const {
    const float position = (static_cast<float>(i) + (half_pixel_centers ? 0.5F : 0)) * step();
    return align_corners ? std::round(position) : std::floor(position);
  }

  double bilinear(Index i) const {
    const auto position = static_cast<float>(i);
    return half_pixel_centers ? (position + 0.5F) * step() - 0.5F : position * step();
  }

  /// For int8 and int16, LiteRT rounds the step to 10 bits, which moves far samples visibly.
  double fixed_point_bilinear(Index i) const {
    constexpr Index kOne = 1 << 10;
    const Index intervals = output - skipped();
    const Index fixed_step = (kOne * (input - skipped()) + intervals / 2) / intervals;
    const Index position = i * fixed_step + (half_pixel_centers ? fixed_step / 2 - kOne / 2 : 0);
    return static_cast<double>(position) / kOne;
  }
};

template <class Options>
void resize(const OpContext& c) {
  const auto& options = c.options<Options>();
  const Type& image = c.b.type(c.input(0));
  const Indices size = c.integers(1);
  require_rank(image, 4, "input");
  require(size.size() == 2, "the new size {} is not a height and a width", size);
  check_shape(Shape{image.shape[0], size[0], size[1], image.shape[3]});
  auto coordinate = &Sampling::nearest;
  if (std::is_same_v<Options, wire::ResizeBilinearOptions>) {
    const bool is_signed = is_integer(image.dtype()) && lowest(image.dtype()) < 0;
    coordinate = is_signed ? &Sampling::fixed_point_bilinear : &Sampling::bilinear;
  }
  const auto samples = [&](Index axis) {
    const Sampling sampling{image.shape[axis + 1], size[axis], options.align_corners(),
                            options.half_pixel_centers()};
    std::vector<Resize::Sample> result;
    result.reserve(sampling.output);
    for (Index i = 0; i < sampling.output; ++i) {
      result.push_back(Resize::sample_at((sampling.*coordinate)(i), sampling.input));
    }
    return result;
  };
  c.output(c.b.add(Resize{samples(0), samples(1)}, {c.input(0)}));
}

Converter reduce_op(Reduce::Kind kind) {
  return [kind](const OpContext& c) {
    const ValueId x = c.input(0);
    const Indices axes = c.b.rank(x) > 0 ? c.integers(1) : Indices();
    const ValueId reduced = reduce(c.b, kind, x, axes, c.target());
    c.output(c.options<wire::ReducerOptions>().keep_dims() ? reduced : squeeze(c.b, reduced, axes));
  };
}

Converter arg_op(bool greatest) {
  return [greatest](const OpContext& c) {
    const ValueId x = c.input(0);
    const Index axis = resolve_axis(c.integer(1), c.b.rank(x));
    c.output(squeeze(c.b, c.b.add(ArgReduce{axis, greatest}, {x}, c.target().element), {axis}));
  };
}

void softmax_op(const OpContext& c) {
  c.output(softmax(c.b, c.input(0), -1, c.options<wire::SoftmaxOptions>().beta(), c.target()));
}

/// For a quantised x, every sum is of integers, so that the result is exact.
void l2_normalization(const OpContext& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const auto activation = c.options<wire::L2NormOptions>().fused_activation_function();
  if (!b.element(x).quantized()) {
    return c.output(lp_normalize(b, x, 2, {-1}, 1e-6F, c.target()), activation);
  }
  const ValueId steps = centred(b, x, DType::Int64);
  const ValueId squares = binary(b, Binary::Kind::Mul, steps, steps);
  const ValueId sum = reduce(b, Reduce::Kind::Sum, squares, {-1}, {DType::Int64});
  const ValueId norm =
      unary(b, Unary::Kind::Sqrt, clamp(b, cast(b, sum, DType::Float32), {.low = 1}));
  c.output(binary(b, Binary::Kind::Div, cast(b, steps, DType::Float32), norm, c.target()),
           activation);
}

/// log(sum(exp(x - top))) along the last axis of a quantised x, from tables and integer sums.
ValueId exact_log_sum(Builder& b, ValueId x, ValueId top) {
  const Element unit(DType::Int32, 0x1p-23F, 0);
  const ValueId distances = cast(b, positions(b, {Table::size_for(b.dtype(x))}, 0), DType::Float32);
  const ValueId exponents =
      binary(b, Binary::Kind::Mul, distances, b.scalar(-b.element(x).scale(), DType::Float32));
  const ValueId table = cast(b, unary(b, {Unary::Kind::Exp}, exponents, {unit}), DType::Int64);
  const ValueId below =
      binary(b, Binary::Kind::Sub, cast(b, top, DType::Int32), cast(b, x, DType::Int32));
  const ValueId sum =
      reduce(b, Reduce::Kind::Sum, gather(b, table, below, 0), {-1}, {DType::Int64});
  // The sum's fourth root spans little enough for 16 bits, whose logarithm is then a table.
  const ValueId real = binary(b, Binary::Kind::Mul, cast(b, sum, DType::Float32),
                              b.scalar(unit.scale(), DType::Float32));
  const float most =
      std::sqrt(std::sqrt(static_cast<float>(std::max<Index>(b.shape(x).back(), 1))));
  const ValueId root = unary(b, {Unary::Kind::Sqrt}, unary(b, Unary::Kind::Sqrt, real),
                             {{DType::Int16, most / 32767, 0}});
  const ValueId quarter = unary(b, {Unary::Kind::Log}, root, {{DType::Int16, 0x1p-12F, 0}});
  return dequantize(b, reinterpret(b, quarter, {DType::Int16, 0x1p-10F, 0}));
}

void log_softmax_op(const OpContext& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  if (!b.element(x).quantized()) return c.output(log_softmax(b, x, -1, c.target()));
  const ValueId top = reduce(b, Reduce::Kind::Max, x, {-1}, {b.element(x)});
  const ValueId offset = binary(b, Binary::Kind::Add, dequantize(b, top), exact_log_sum(b, x, top));
  c.output(binary(b, Binary::Kind::Sub, dequantize(b, x), offset, c.target()));
}

void local_response(const OpContext& c) {
  const auto& options = c.options<wire::LocalResponseNormalizationOptions>();
  const LocalResponse op{options.radius(), options.radius(), options.alpha(), options.beta(),
                         options.bias()};
  c.output(local_response_norm(c.b, c.input(0), op, c.target()));
}

}  // namespace

Converters layer_converters() {
  return {
      {"RESIZE_BILINEAR", resize<wire::ResizeBilinearOptions>},
      {"RESIZE_NEAREST_NEIGHBOR", resize<wire::ResizeNearestNeighborOptions>},
      {"MEAN", reduce_op(Reduce::Kind::Mean)},
      {"SUM", reduce_op(Reduce::Kind::Sum)},
      {"REDUCE_PROD", reduce_op(Reduce::Kind::Product)},
      {"REDUCE_MIN", reduce_op(Reduce::Kind::Min)},
      {"REDUCE_MAX", reduce_op(Reduce::Kind::Max)},
      {"REDUCE_ALL", reduce_op(Reduce::Kind::Min)},
      {"REDUCE_ANY", reduce_op(Reduce::Kind::Max)},
      {"ARG_MAX", arg_op(true)},
      {"ARG_MIN", arg_op(false)},
      {"SOFTMAX", softmax_op},
      {"LOG_SOFTMAX", log_softmax_op},
      {"L2_NORMALIZATION", l2_normalization},
      {"LOCAL_RESPONSE_NORMALIZATION", local_response},
  };
}

}  // namespace isobit::tflite
