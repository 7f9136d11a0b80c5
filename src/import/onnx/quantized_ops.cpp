#include "import/onnx/converters.h"
#include "import/onnx/scaling.h"
#include "import/onnx/tensors.h"
#include "import/onnx/window_ops.h"

// An op on quantised tensors is its float twin between dequantising and quantising, which
// `fold_quantization` then turns into integer ops, just as it does for a QDQ model.

namespace isobit::onnx {
namespace {

/// The scale in input `first`, and the zero point after it.
Scaling scaling_at(const OpContext& c, Index first, Index axis = 1) {
  return {c.input(first), c.optional_input(first + 1), axis};
}

/// Input `i`, by the parameters that follow it.
ValueId real_input(const OpContext& c, Index i, Index axis = 1) {
  return dequantize_linear(c.b, c.input(i), scaling_at(c, i + 1, axis));
}

ValueId float_twin(const OpContext& c, std::string_view op, Operands inputs) {
  return converters().at(op)(c.with_inputs(std::move(inputs))).values[0];
}

/// Quantises by the parameters from input `first`. Without a zero point, the type is that of
/// input `like`.
ValueId stored_output(const OpContext& c, ValueId y, Index first, Index like = 0, Index axis = 1) {
  const DType dtype = c.b.dtype(c.optional_input(first + 1).value_or(c.input(like)));
  return quantize_linear(c.b, y, scaling_at(c, first, axis), dtype);
}

Scaling own_scaling(const OpContext& c) {
  return {c.input(1), c.optional_input(2), c.attribute<Index>("axis", 1),
          c.attribute<Index>("block_size", 0)};
}

Outputs quantize_op(const OpContext& c) {
  const auto nibbles = [&](bool is_signed) {
    return quantize_linear(c.b, c.input(0), own_scaling(c), is_signed ? DType::Int8 : DType::UInt8,
                           is_signed ? Bounds{-8, 7} : Bounds{0, 15});
  };
  if (const std::optional<ValueId> zero_point = c.optional_input(2)) {
    if (c.has_4_bits(*zero_point)) return nibbles(c.b.dtype(*zero_point) == DType::Int8);
    return quantize_linear(c.b, c.input(0), own_scaling(c), c.b.dtype(*zero_point));
  }
  const DataType type = c.data_type("output_dtype", DataType::Undefined);
  if (is_4_bit(type)) return nibbles(type == DataType::Int4);
  return quantize_linear(c.b, c.input(0), own_scaling(c),
                         type == DataType::Undefined ? DType::UInt8 : dtype_of(type));
}

Outputs dequantize_op(const OpContext& c) {
  return dequantize_linear(c.b, c.input(0), own_scaling(c));
}

/// An int32 bias, in units of the product of two inputs' scales.
std::optional<ValueId> real_bias(const OpContext& c, Index bias, float factor = 1) {
  if (!c.optional_input(bias)) return {};
  const Formula unit = c.formula(1) * c.formula(4);
  return dequantize_linear(c.b, c.input(bias), {factor == 1 ? unit : unit * factor, {}, -1});
}

Outputs qlinear_conv(const OpContext& c) {
  require_supported(!c.flag("channels_last"), "channels_last is not supported");
  return stored_output(
      c, float_twin(c, "Conv", {real_input(c, 0), real_input(c, 3, 0), real_bias(c, 8)}), 6);
}

Outputs qlinear_matmul(const OpContext& c) {
  const ValueId y = float_twin(c, "MatMul", {real_input(c, 0, -2), real_input(c, 3, -1)});
  return stored_output(c, y, 6, 0, -2);
}

Outputs qgemm(const OpContext& c) {
  const ValueId y = float_twin(c, "Gemm",
                               {real_input(c, 0), real_input(c, 3, c.flag("transB") ? 0 : 1),
                                real_bias(c, 6, c.attribute<float>("alpha", 1))});
  return c.optional_input(7) ? stored_output(c, y, 7) : y;
}

/// For ops whose inputs are `count` tensors with their parameters, and then those of the output.
Converter qlinear_op(std::string_view twin, Index count) {
  return [=](const OpContext& c) {
    Operands inputs;
    for (Index i = 0; i < count; ++i) inputs.emplace_back(real_input(c, 3 * i));
    return stored_output(c, float_twin(c, twin, inputs), 3 * count);
  };
}

Converter qlinear_pool(std::string_view twin) {
  return [=](const OpContext& c) {
    const bool is_last = c.flag("channels_last");
    const ValueId x = real_input(c, 0);
    const ValueId y = float_twin(c, twin, {is_last ? channels_first(c.b, x) : x});
    return stored_output(c, is_last ? channels_last(c.b, y) : y, 3);
  };
}

Outputs qlinear_concat(const OpContext& c) {
  Operands parts;
  for (Index i = 2; i < c.input_count(); i += 3) parts.emplace_back(real_input(c, i));
  return stored_output(c, float_twin(c, "Concat", parts), 0, 2);
}

Outputs qlinear_where(const OpContext& c) {
  return stored_output(c, float_twin(c, "Where", {c.input(0), real_input(c, 1), real_input(c, 4)}),
                       7, 1);
}

Outputs dynamic_quantize(const OpContext& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const auto extreme = [&](Reduce::Kind kind, const Bounds& bounds) {
    const ValueId found = reduce(b, kind, x, axis_range(0, b.rank(x)), {});
    return Formula(b, reshape(b, found, {})).clamped(bounds);
  };
  const Formula least = extreme(Reduce::Kind::Min, {.high = 0});
  const Formula width = extreme(Reduce::Kind::Max, {.low = 0}) - least;
  const Formula scale = (width / 255.0).where(width > 0.0, 1.0);
  const Formula zero_point =
      (least.apply(Unary::Kind::Neg) / scale).apply(Unary::Kind::Round).as(DType::UInt8);
  return ValueIds{quantize_linear(b, x, {scale, zero_point}, DType::UInt8), scale, zero_point};
}

/// An operand of an integer product. A constant zero point goes into its element. Any other is
/// left as an int32 offset from the element's, for which the sums have to be corrected.
struct IntegerOperand {
  IntegerOperand(Builder& b, ValueId stored, std::optional<ValueId> zero_point, Index axis) {
    const DType dtype = b.dtype(stored);
    require(is_8_bit(dtype), "an input is {}, but must have 8 bits", b.type(stored));
    Element element(dtype, 1, 0);
    const bool is_listed =
        zero_point && b.is_constant(stored) && b.rank(*zero_point) == 1 && axis >= 0;
    if (zero_point && b.is_constant(*zero_point) && (b.uniform(*zero_point) || is_listed)) {
      const Indices zeros = b.integers(*zero_point);
      element.zero_points.assign(zeros.begin(),
                                 b.uniform(*zero_point) ? zeros.begin() + 1 : zeros.end());
      element.scales.assign(element.zero_points.size(), 1);
      element.axis = element.per_axis() ? axis : 0;
    } else if (zero_point) {
      const std::int32_t middle = dtype == DType::UInt8 ? 128 : 0;
      element.zero_points = {middle};
      offset = Formula(b, *zero_point).as(DType::Int32) - static_cast<double>(middle);
    }
    value = reinterpret(b, stored, element);
  }

  ValueId value = 0;
  std::optional<ValueId> offset;
};

ValueId ones(Builder& b, const Shape& shape) { return filled(b, {{DType::Int8, 1, 0}, shape}, 1); }

/// The sum of (x - a)(w - b) is that of xw, less a times that of w, less b times that of (x - a).
/// `sums` takes the bare sums, and the shapes are the least that it takes in place of x and w.
template <class Sums>
ValueId corrected_sums(Builder& b, const IntegerOperand& x, const IntegerOperand& w,
                       const Shape& least_x, const Shape& least_w, const Sums& sums) {
  const auto with_centred_x = [&](ValueId right) {
    const Formula bare(b, sums(x.value, right));
    if (!x.offset) return bare;
    return bare - Formula(b, sums(ones(b, least_x), right)) * Formula(b, *x.offset);
  };
  const Formula total = with_centred_x(w.value);
  return w.offset ? total - with_centred_x(ones(b, least_w)) * Formula(b, *w.offset) : total;
}

Outputs matmul_integer(const OpContext& c) {
  Builder& b = c.b;
  const Shape& left = b.shape(c.input(0));
  const Shape& right = b.shape(c.input(1));
  require(!left.empty() && !right.empty(), "a scalar is no matrix");
  IntegerOperand x(b, c.input(0), c.optional_input(2), -1);
  const IntegerOperand w(b, c.input(1), c.optional_input(3), right.size() == 2 ? 1 : -1);
  // A list of zero points has one for each row.
  if (x.offset && b.rank(*x.offset) == 1 && left.size() > 1 && right.size() > 1) {
    x.offset = unsqueeze(b, *x.offset, {1});
  }
  const Index depth = left.back();
  return corrected_sums(b, x, w, left.size() > 1 ? Shape{1, depth} : left,
                        right.size() > 1 ? Shape{depth, 1} : right,
                        [&](ValueId p, ValueId q) { return matmul(b, p, q, DType::Int32); });
}

Outputs conv_integer(const OpContext& c) {
  Builder& b = c.b;
  ValueId image = channels_last(b, c.input(0));
  const ValueId weights = channels_last(b, c.input(1));
  check_groups(c, image, weights);
  const Indices taps = spatial_sizes(b.type(weights));
  Slides slides = read_slides(c, spatial_sizes(b.type(image)), taps);
  const std::optional<ValueId> zero_point = c.optional_input(2);
  if (zero_point && !b.is_constant(*zero_point))
    image = apply_padding(b, image, slides, *zero_point);
  require(!zero_point || b.type(*zero_point).elements() == 1, "the input has several zero points");
  const IntegerOperand x(b, image, zero_point, -1);
  const IntegerOperand w(b, weights, c.optional_input(3), 0);
  Shape window = {1};
  for (std::size_t i = 0; i < taps.size(); ++i) window.push_back(slides[i].span(taps[i]));
  window.push_back(b.shape(image).back());
  return channels_first(
      b, corrected_sums(b, x, w, window, b.shape(weights), [&](ValueId p, ValueId q) {
        return conv_nd(b, slides, p, q, {}, DType::Int32);
      }));
}

/// ONNX Runtime's block-wise weights: [columns, blocks, bytes of a block], with a scale and an
/// optional zero point for each block.
Outputs matmul_n_bits(const OpContext& c) {
  Builder& b = c.b;
  const auto bits = c.attribute<Index>("bits", 4);
  require_supported(bits == 4 || bits == 8, "weights of {} bits are not supported", bits);
  require_supported(!c.optional_input(4), "g_idx is not supported");
  const auto columns = c.attribute<Index>("N");
  const auto depth = c.attribute<Index>("K");
  const auto block = c.attribute<Index>("block_size");
  check_shape(Shape{columns, depth});
  require(block > 0 && block <= kMaxElements, "a block cannot be {} long", block);
  const Index blocks = ceil_div(depth, block);
  const auto unpacked = [&](ValueId x) {
    return bits == 4 && !is_float(b.dtype(x)) ? unpack_nibbles(b, x, DType::UInt8) : x;
  };
  const auto by_block = [&](ValueId x) {
    return Formula(b, slice(b, reshape(b, x, {columns, -1, 1}), 1, {0, blocks})).as(DType::Float32);
  };
  const Formula stored =
      Formula(b, reshape(b, unpacked(c.input(1)), {columns, blocks, block})).as(DType::Float32);
  const Formula centred = c.optional_input(3) ? stored - by_block(unpacked(c.input(3)))
                                              : stored - (bits == 4 ? 8.0 : 128.0);
  const ValueId rows = reshape(b, centred * by_block(c.input(2)), {columns, blocks * block});
  return linear(b, c.input(0), slice(b, rows, 1, {0, depth}), c.optional_input(5), {});
}

}  // namespace

Converters quantized_converters() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize_op},
      {"DynamicQuantizeLinear", dynamic_quantize},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize_op},
      {"com.microsoft.DequantizeLinear", dequantize_op},
      {"com.microsoft.MatMulNBits", matmul_n_bits},
      {"com.microsoft.QGemm", qgemm},
      {"com.microsoft.QLinearAdd", qlinear_op("Add", 2)},
      {"com.microsoft.QLinearAveragePool", qlinear_pool("AveragePool")},
      {"com.microsoft.QLinearConcat", qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", qlinear_pool("GlobalAveragePool")},
      {"com.microsoft.QLinearLeakyRelu", qlinear_op("LeakyRelu", 1)},
      {"com.microsoft.QLinearMul", qlinear_op("Mul", 2)},
      {"com.microsoft.QLinearSigmoid", qlinear_op("Sigmoid", 1)},
      {"com.microsoft.QLinearSoftmax", qlinear_op("Softmax", 1)},
      {"com.microsoft.QLinearWhere", qlinear_where},
      {"com.microsoft.QuantizeLinear", quantize_op},
  };
}

}  // namespace isobit::onnx
