#include "graph/ops/spatial.h"

#include "graph/ops/rules.h"

namespace isobit {
namespace {

/// Calls `body(flat pixel index, image, y, x)` for each pixel of an image tensor.
template <class Body>
void for_each_pixel(const Shape& shape, const Body& body) {
  Index pixel = 0;
  for (Index n = 0; n < shape[0]; ++n) {
    for (Index y = 0; y < shape[1]; ++y) {
      for (Index x = 0; x < shape[2]; ++x) body(pixel++, n, y, x);
    }
  }
}

/// The cells of one window that lie inside the image.
struct Window {
  const Shape& image;
  const Slide& vertical;
  const Slide& horizontal;
  Index height;
  Index width;

  /// Calls `body(tap, offset of the pixel's first channel)`.
  template <class Body>
  void for_each_cell(Index n, Index y, Index x, const Body& body) const {
    const auto [top, bottom] = vertical.taps_inside(y, height, image[1]);
    const auto [left, right] = horizontal.taps_inside(x, width, image[2]);
    for (Index i = top; i < bottom; ++i) {
      for (Index j = left; j < right; ++j) {
        const Index row = n * image[1] + vertical.source(y, i);
        body(i * width + j, (row * image[2] + horizontal.source(x, j)) * image[3]);
      }
    }
  }
};

/// Stores `finish(channel, sum of (x - zero point) * (weight - zero point))` for each output.
template <class Sum, class X, class W, class Finish>
void convolve(const Conv& op, Tensors inputs, const Tensor& output, const Finish& finish) {
  const ConstTensor& image = inputs[0];
  const ConstTensor& weights = inputs[1];
  const Shape& filter = weights.shape();
  const Window window{image.shape(), op.vertical, op.horizontal, filter[1], filter[2]};
  const Index channels = filter[0];
  const Index depth = filter[3];
  const Index channels_per_group = channels / (image.shape()[3] / depth);
  const auto image_zero = static_cast<Sum>(image.element().zero_point());
  for_each_pixel(output.shape(), [&](Index pixel, Index n, Index y, Index x) {
    for (Index channel = 0; channel < channels; ++channel) {
      const Index group_start = channel / channels_per_group * depth;
      const auto weight_zero = static_cast<Sum>(weights.element().zero_point(channel));
      Sum sum = 0;
      window.for_each_cell(n, y, x, [&](Index tap, Index cell) {
        const Index first_weight = (channel * filter[1] * filter[2] + tap) * depth;
        for (Index k = 0; k < depth; ++k) {
          sum += (static_cast<Sum>(image.stored<X>(cell + group_start + k)) - image_zero) *
                 (static_cast<Sum>(weights.stored<W>(first_weight + k)) - weight_zero);
        }
      });
      output.set(pixel * channels + channel, finish(channel, sum));
    }
  });
}

/// Sums are unsigned, so that they wrap.
template <class X, class W>
void convolve_quantized(const Conv& op, Tensors inputs, const Tensor& output) {
  using Sum = std::conditional_t<sizeof(X) == 1, std::uint32_t, std::uint64_t>;
  convolve<Sum, X, W>(op, inputs, output, [&](Index channel, Sum sum) {
    const float multiplier = product_multiplier(
        inputs[0].element().scale(), inputs[1].element().scale(channel), output.element().scale());
    const auto total = static_cast<std::make_signed_t<Sum>>(sum + inputs[2].get<Sum>(channel));
    return output.element().quantized() ? requantize(total, multiplier, output.element(), op.bounds)
                                        : total;
  });
}

void multiply_dynamically(const Conv& op, Tensors inputs, const Tensor& output) {
  const ConstTensor& weights = inputs[1];
  const Index depth = weights.shape()[3];
  const Index channels = weights.shape()[0];
  for (Index row = 0; row < output.shape()[0]; ++row) {
    const auto x = [&](Index k) { return inputs[0].get<float>(row * depth + k); };
    float least = 0;
    float greatest = 0;
    for (Index k = 0; k < depth; ++k) {
      least = std::isnan(x(k)) ? x(k) : std::min(least, x(k));
      greatest = std::max(greatest, x(k));
    }
    const DynamicRange range(least, greatest);
    const Bounds byte{static_cast<float>(-range.zero_point),
                      static_cast<float>(255 - range.zero_point)};
    for (Index channel = 0; channel < channels; ++channel) {
      Index sum = 0;
      for (Index k = 0; k < depth; ++k) {
        const float steps = byte.apply(to_steps(x(k), range.scale, Ties::ToEven));
        sum += (std::isnan(steps) ? 0 : static_cast<Index>(steps)) *
               (weights.get<Index>(channel * depth + k) - weights.element().zero_point(channel));
      }
      const float real = static_cast<float>(static_cast<std::int32_t>(sum)) *
                         (range.scale * weights.element().scale(channel));
      output.set(row * channels + channel, op.bounds.apply(real + inputs[2].get<float>(channel)));
    }
  }
}

}  // namespace

Index Slide::output_size(Index input, Index taps) const {
  require(std::min({stride, dilation, taps}) >= 1 && std::min(before, after) >= 0 &&
              std::max({stride, dilation, taps, before, after}) <= kMaxElements,
          "window size {}, stride {}, dilation {} or padding {}+{} is out of range", taps, stride,
          dilation, before, after);
  const Index padded = before + input + after;
  require(padded >= span(taps), "a window of {} does not fit a padded input of {}", span(taps),
          padded);
  return (padded - span(taps)) / stride + 1;
}

std::pair<Index, Index> Slide::taps_inside(Index output, Index taps, Index input) const {
  const auto first_at_or_past = [&](Index position) {
    return std::min(ceil_div(std::max<Index>(position - source(output, 0), 0), dilation), taps);
  };
  return {first_at_or_past(0), first_at_or_past(input)};
}

Slide Slide::padded_to_same(Index input, Index taps) const {
  require(
      std::min({stride, dilation, taps}) >= 1 && std::max({stride, dilation, taps}) <= kMaxElements,
      "window size {}, stride {} or dilation {} is out of range", taps, stride, dilation);
  const Index total =
      std::max<Index>((ceil_div(input, stride) - 1) * stride + span(taps) - input, 0);
  return {stride, dilation, total / 2, total - total / 2};
}

Type Conv::infer(Types inputs, const Element& output) const {
  require_operands(inputs, 3);
  const Type& image = *inputs[0];
  const Type& weights = *inputs[1];
  const Type& bias = *inputs[2];
  require_rank(image, 4, "input");
  require_rank(weights, 4, "filter");
  const Index channels = weights.shape[0];
  const Index depth = weights.shape[3];
  require(depth > 0 && image.shape[3] > 0 && image.shape[3] % depth == 0 &&
              channels % (image.shape[3] / depth) == 0,
          "the filter {} does not match the input {}", weights, image);
  require(bias.shape == Shape{channels}, "the bias {} does not match {} channels", bias, channels);
  const bool gives_sums = is_activation(image.element) && output == DType::Int32;
  if (!gives_sums) require_compatible(image.element, output);
  const bool has_int8_weights =
      weights.element.quantized() && is_8_bit(weights.dtype()) && weights.element.axis == 0;
  const bool is_quantized = image.element.quantized() && has_int8_weights &&
                            (bias.element == DType::Int32 || bias.element == DType::Int64);
  const bool is_linear = image.elements() == image.shape[0] * depth &&
                         weights.elements() == channels * depth && vertical == Slide{} &&
                         horizontal == Slide{};
  const bool is_real = output == DType::Float32 && bias.element == output &&
                       (weights.element == output || (has_int8_weights && is_linear));
  require_supported(is_quantized || is_real, "no convolution takes {} by {} with a bias of {}",
                    image.element, weights.element, bias.element);
  return {output,
          {image.shape[0], vertical.output_size(image.shape[1], weights.shape[1]),
           horizontal.output_size(image.shape[2], weights.shape[2]), channels}};
}

void Conv::evaluate(Tensors inputs, const Tensor& output) const {
  with_storage(inputs[0].type().dtype(), [&]<class X>(std::type_identity<X>) {
    if constexpr (std::is_same_v<X, float>) {
      if (inputs[1].element().quantized()) return multiply_dynamically(*this, inputs, output);
      convolve<double, float, float>(*this, inputs, output, [&](Index channel, double sum) {
        return bounds.apply(sum + inputs[2].get<double>(channel));
      });
    } else if constexpr (std::is_integral_v<X> && sizeof(X) <= 2) {
      if (inputs[1].type().dtype() == DType::Int8) {
        convolve_quantized<X, std::int8_t>(*this, inputs, output);
      } else {
        convolve_quantized<X, std::uint8_t>(*this, inputs, output);
      }
    }
  });
}

Type Pool::infer(Types inputs, const Element& output) const {
  require_operands(inputs, 1);
  const Type& image = *inputs[0];
  require_rank(image, 4, "input");
  if (kind == Kind::Max) {
    require_same(image.element, output);
  } else {
    require_supported(output.quantized() || is_float(output.dtype), "{} has no average", output);
  }
  require_compatible(image.element, output);
  return {output,
          {image.shape[0], vertical.output_size(image.shape[1], height),
           horizontal.output_size(image.shape[2], width), image.shape[3]}};
}

void Pool::evaluate(Tensors inputs, const Tensor& output) const {
  const ConstTensor& image = inputs[0];
  const Window window{image.shape(), vertical, horizontal, height, width};
  const Index channels = image.shape()[3];
  for_each_pixel(output.shape(), [&](Index pixel, Index n, Index y, Index x) {
    for (Index channel = 0; channel < channels; ++channel) {
      // Doubles hold these sums of integers exactly.
      double greatest = -std::numeric_limits<double>::infinity();
      double sum = 0;
      Index count = 0;
      window.for_each_cell(n, y, x, [&](Index /*tap*/, Index cell) {
        const auto value = image.get<double>(cell + channel);
        greatest = std::max(greatest, value);
        sum += value - image.element().zero_point();
        ++count;
      });
      if (kind == Kind::AverageWithPadding) count = height * width;
      const Index i = pixel * channels + channel;
      if (kind == Kind::Max) {
        output.set(i, greatest);
      } else if (output.element().quantized()) {
        const float multiplier = mean_multiplier(image.element(), output.element(), count);
        output.set(i, requantize(static_cast<std::int64_t>(sum), multiplier, output.element()));
      } else {
        output.set(i, sum / static_cast<double>(std::max<Index>(count, 1)));
      }
    }
  });
}

Resize::Sample Resize::sample_at(double coordinate, Index size) {
  require(size > 0 && !std::isnan(coordinate), "an empty image cannot be resized");
  const double inside = std::clamp(coordinate, 0.0, static_cast<double>(size - 1));
  const auto low = static_cast<std::int32_t>(inside);
  return {low, inside > low ? low + 1 : low, static_cast<float>(inside - low)};
}

Type Resize::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 1);
  const Type& image = *inputs[0];
  require_rank(image, 4, "input");
  require_supported(is_activation(image.element) || is_float(image.dtype()),
                    "{} cannot be interpolated", image.element);
  for (const Index axis : {1, 2}) {
    for (const Sample& sample : axis == 1 ? rows : columns) {
      require(sample.low >= 0 && sample.low <= sample.high && sample.high < image.shape[axis] &&
                  sample.fraction >= 0 && sample.fraction <= 1,
              "a sample lies outside {}", image);
    }
  }
  return {image.element, {image.shape[0], std::ssize(rows), std::ssize(columns), image.shape[3]}};
}

void Resize::evaluate(Tensors inputs, const Tensor& output) const {
  const ConstTensor& image = inputs[0];
  const Shape& shape = image.shape();
  const bool is_quantized = image.element().quantized();
  // Doubles hold the fixed-point form exactly.
  const auto blend = [&](const Sample& sample, const auto& at) {
    if (sample.low == sample.high) return at(sample.low);
    const double share = is_quantized ? std::ldexp(sample.weight(), -kWeightBits) : sample.fraction;
    return at(sample.low) * (1 - share) + at(sample.high) * share;
  };
  for_each_pixel(output.shape(), [&](Index pixel, Index n, Index y, Index x) {
    for (Index channel = 0; channel < shape[3]; ++channel) {
      const double value = blend(rows[y], [&](Index row) {
        return blend(columns[x], [&](Index column) {
          return image.get<double>(((n * shape[1] + row) * shape[2] + column) * shape[3] + channel);
        });
      });
      output.set(pixel * shape[3] + channel, is_quantized ? std::floor(value + 0.5) : value);
    }
  });
}

}  // namespace isobit
