// Convolutions, pooling and matrix products.

#include <numeric>

#include "graph/compose/transposed_conv.h"
#include "graph/compose/windows.h"
#include "graph/ops/rules.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

/// The strides and dilations in an operator's options, outermost axis first.
template <class Options>
Slides slides_of(const Options& options) {
  Slides slides = {{options.stride_h()}, {options.stride_w()}};
  if constexpr (requires { options.dilation_h_factor(); }) {
    slides[0].dilation = options.dilation_h_factor();
    slides[1].dilation = options.dilation_w_factor();
  }
  if constexpr (requires { options.stride_d(); }) {
    slides.insert(slides.begin(), {options.stride_d(), options.dilation_d_factor()});
  }
  return slides;
}

/// `image` and `window` are shapes with the spatial axes from the second on.
template <class Options>
Slides padded_slides(const Options& options, const Shape& image, const Shape& window) {
  Slides slides = slides_of(options);
  require(image.size() == slides.size() + 2 && window.size() == image.size(),
          "shapes {} and {} must have rank {}", image, window, slides.size() + 2);
  for (std::size_t i = 0; i < slides.size() && options.padding() == wire::Padding::SAME; ++i) {
    slides[i] = slides[i].padded_to_same(image[i + 1], window[i + 1]);
  }
  return slides;
}

/// `order` takes the file's weights to [out channels, space..., channels per group].
template <class Options>
Converter convolution(const Indices& order) {
  return [order](const OpContext& c) {
    const auto& options = c.options<Options>();
    const ValueId x = c.input(0);
    require_rank(c.b.type(c.input(1)), std::ssize(order), "filter");
    const ValueId weights = transpose(c.b, c.weights(1), order);
    const Slides slides = padded_slides(options, c.b.shape(x), c.b.shape(weights));
    c.output(conv_nd(c.b, slides, x, weights, c.optional_input(2), c.target().element),
             options.fused_activation_function());
  };
}

/// The padding is that of the convolution which would lead from an output of `shape` back to x.
template <class Options>
std::vector<Spread> spreads_of(const Options& options, const Shape& x, const Shape& filter,
                               const Shape& shape) {
  check_shape(shape);
  std::vector<Spread> spreads;
  for (const Slide& slide : padded_slides(options, shape, filter)) {
    const std::size_t axis = spreads.size() + 1;
    require(x.size() == shape.size() && slide.output_size(shape[axis], filter[axis]) == x[axis],
            "an input of shape {} cannot give an output of shape {}", x, shape);
    spreads.push_back({slide.stride, slide.dilation, slide.before, shape[axis]});
  }
  return spreads;
}

/// The inputs are the output's shape, the weights, x and a bias.
template <class Options>
Converter transposed_convolution(const Indices& order) {
  return [order](const OpContext& c) {
    const auto& options = c.options<Options>();
    require_rank(c.b.type(c.input(1)), std::ssize(order), "filter");
    const ValueId weights = transpose(c.b, c.weights(1), order);
    const ValueId x = c.input(2);
    const auto activation = options.fused_activation_function();
    const std::optional<Bounds> bounds = bounds_of(activation);
    const TransposedConv op{spreads_of(options, c.b.shape(x), c.b.shape(weights), c.integers(0)),
                            bounds.value_or(Bounds{})};
    c.output(transposed_conv(c.b, op, x, weights, c.optional_input(3), c.target()),
             bounds ? wire::ActivationFunctionType::NONE : activation);
  };
}

/// The bytes of a C struct: the padding, counted from 1, and the two strides.
class MediaPipeOptions {
 public:
  explicit MediaPipeOptions(const flatbuffers::Vector<std::uint8_t>* bytes) {
    require(size(bytes) >= Index{sizeof fields_}, "its options are missing or damaged");
    std::memcpy(fields_.data(), bytes->data(), sizeof fields_);
  }

  wire::Padding padding() const {
    return fields_[0] == 1 ? wire::Padding::SAME : wire::Padding::VALID;
  }
  Index stride_w() const { return fields_[1]; }
  Index stride_h() const { return fields_[2]; }

 private:
  std::array<std::int32_t, 3> fields_{};
};

/// MediaPipe's segmenters have this from before TRANSPOSE_CONV took a bias.
void mediapipe_transposed_convolution(const OpContext& c) {
  const ValueId x = c.input(0);
  const ValueId weights = c.input(1);
  const MediaPipeOptions options(c.op.custom_options());
  const TransposedConv op{
      spreads_of(options, c.b.shape(x), c.b.shape(weights), c.output_type().shape), {}};
  c.output(transposed_conv(c.b, op, x, weights, c.input(2), c.target()));
}

void fully_connected(const OpContext& c) {
  const auto& options = c.options<wire::FullyConnectedOptions>();
  require_supported(options.weights_format() == 0, "shuffled weights are not supported");
  const ValueId weights = c.weights(1);
  require_rank(c.b.type(weights), 2, "weight matrix");
  ValueId x = c.input(0);
  if (!options.keep_num_dims()) x = reshape(c.b, x, {-1, c.b.shape(weights)[1]});
  c.output(linear(c.b, x, weights, c.optional_input(2), c.target().element),
           options.fused_activation_function());
}

void batch_matmul(const OpContext& c) {
  const auto& options = c.options<wire::BatchMatMulOptions>();
  const auto operand = [&](Index i, bool is_adjoint) {
    const ValueId x = c.input(i);
    require_axis(c.b.type(x), 1);
    Indices order(c.b.rank(x));
    std::iota(order.begin(), order.end(), 0);
    if (is_adjoint) std::iter_swap(order.rbegin(), order.rbegin() + 1);
    return transpose(c.b, x, order);
  };
  const ValueId x = operand(0, options.adj_x());
  ValueId y = operand(1, options.adj_y());
  const Index rank = std::max(c.b.rank(x), c.b.rank(y));
  // As a plain matrix, constant weights are packed ahead.
  const Shape matrix(c.b.shape(y).end() - 2, c.b.shape(y).end());
  if (product(matrix) == c.b.type(y).elements()) y = reshape(c.b, y, matrix);
  c.output(with_rank(c.b, matmul(c.b, x, y, c.target().element), rank));
}

ValueId pool(const OpContext& c, Pool::Kind kind, ValueId x) {
  const auto& options = c.options<wire::Pool2DOptions>();
  const Shape window = {1, options.filter_height(), options.filter_width(), 1};
  const Slides slides = padded_slides(options, c.b.shape(x), window);
  return c.b.add(Pool{kind, window[1], window[2], slides[0], slides[1]}, {x});
}

Converter pool_op(Pool::Kind kind) {
  return [kind](const OpContext& c) {
    // LiteRT pools the stored values, whatever scale the output declares.
    c.output(reinterpret(c.b, pool(c, kind, c.input(0)), c.target().element),
             c.options<wire::Pool2DOptions>().fused_activation_function());
  };
}

void l2_pool(const OpContext& c) {
  const ValueId x = dequantize(c.b, c.input(0));
  const ValueId mean = pool(c, Pool::Kind::Average, binary(c.b, Binary::Kind::Mul, x, x));
  c.output(unary(c.b, {Unary::Kind::Sqrt}, mean, c.target()),
           c.options<wire::Pool2DOptions>().fused_activation_function());
}

}  // namespace

Converters filter_converters() {
  return {
      {"CONV_2D", convolution<wire::Conv2DOptions>({0, 1, 2, 3})},
      {"DEPTHWISE_CONV_2D", convolution<wire::DepthwiseConv2DOptions>({3, 1, 2, 0})},
      {"CONV_3D", convolution<wire::Conv3DOptions>({4, 0, 1, 2, 3})},
      {"TRANSPOSE_CONV", transposed_convolution<wire::TransposeConvOptions>({0, 1, 2, 3})},
      {"CONV_3D_TRANSPOSE", transposed_convolution<wire::Conv3DOptions>({3, 0, 1, 2, 4})},
      {"custom op 'Convolution2DTransposeBias'", mediapipe_transposed_convolution},
      {"FULLY_CONNECTED", fully_connected},
      {"BATCH_MATMUL", batch_matmul},
      {"AVERAGE_POOL_2D", pool_op(Pool::Kind::Average)},
      {"MAX_POOL_2D", pool_op(Pool::Kind::Max)},
      {"L2_POOL_2D", l2_pool},
  };
}

}  // namespace isobit::tflite
