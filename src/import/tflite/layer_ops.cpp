#include "graph/ops/rules.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

/// Sets the strides and padding of a `Conv` or `Pool` over the first input.
template <class Windowed, class Options>
void place_window(const OpContext& c, const Options& options, Index height, Index width,
                  Windowed& op) {
  const Type& image = c.b.type(c.input(0));
  require_rank(image, 4, "input");
  op.vertical.stride = options.stride_h();
  op.horizontal.stride = options.stride_w();
  if (options.padding() == wire::Padding::SAME) {
    op.vertical = op.vertical.padded_to_same(image.shape[1], height);
    op.horizontal = op.horizontal.padded_to_same(image.shape[2], width);
  }
}

template <class Options>
void convolution(const OpContext& c) {
  const auto& options = c.options<Options>();
  ValueId weights = c.input(1);
  require_rank(c.b.type(weights), 4, "filter");
  if (std::is_same_v<Options, wire::DepthwiseConv2DOptions>) {
    weights = transpose(c.b, weights, {3, 1, 2, 0});
  }
  Conv op{.vertical = {.dilation = options.dilation_h_factor()},
          .horizontal = {.dilation = options.dilation_w_factor()}};
  place_window(c, options, c.b.shape(weights)[1], c.b.shape(weights)[2], op);
  c.output(conv(c.b, op, c.input(0), weights, c.optional_input(2), c.target().element),
           options.fused_activation_function());
}

void fully_connected(const OpContext& c) {
  const auto& options = c.options<wire::FullyConnectedOptions>();
  require_supported(options.weights_format() == 0, "shuffled weights are not supported");
  const ValueId weights = c.input(1);
  require_rank(c.b.type(weights), 2, "weight matrix");
  ValueId x = c.input(0);
  if (!options.keep_num_dims()) x = reshape(c.b, x, {-1, c.b.shape(weights)[1]});
  c.output(linear(c.b, x, weights, c.optional_input(2), c.target().element),
           options.fused_activation_function());
}

Converter pool_op(Pool::Kind kind) {
  return [kind](const OpContext& c) {
    const auto& options = c.options<wire::Pool2DOptions>();
    Pool op{kind, options.filter_height(), options.filter_width()};
    place_window(c, options, op.height, op.width, op);
    // LiteRT pools the stored values, whatever scale the output declares.
    const ValueId pooled = c.b.add(op, {c.input(0)});
    c.output(reinterpret(c.b, pooled, c.target().element), options.fused_activation_function());
  };
}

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

}  // namespace

Converters layer_converters() {
  return {
      {"CONV_2D", convolution<wire::Conv2DOptions>},
      {"DEPTHWISE_CONV_2D", convolution<wire::DepthwiseConv2DOptions>},
      {"FULLY_CONNECTED", fully_connected},
      {"AVERAGE_POOL_2D", pool_op(Pool::Kind::Average)},
      {"MAX_POOL_2D", pool_op(Pool::Kind::Max)},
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
  };
}

}  // namespace isobit::tflite
