#pragma once

#include <cstddef>
#include <cstdint>

// The border between the code that plans, which is compiled once, and the SIMD kernels, which are
// compiled once for each instruction set. Only plain data crosses it. An inline function shared by
// the two sides could be emitted with wide instructions and then be chosen by the linker for both.
//
// No kernel reads or writes past the elements that it is given, unless its contract says so.

namespace isobit::cpu {

using Index = std::int64_t;

/// How the kernels store quantised 8-bit activations. x86 multiplies unsigned by signed bytes, and
/// Arm signed by signed.
#ifdef __aarch64__
using Activation = std::int8_t;
#else
using Activation = std::uint8_t;
#endif

/// The last steps of a quantised op: add the zero point, saturate, clamp.
struct Saturation {
  std::int32_t zero_point = 0;
  /// Stored values.
  std::int32_t low = 0;
  std::int32_t high = 0;
  /// Whether `low` and `high` are narrower than the type.
  bool clamps = false;
  /// Whether a scaled sum can pass the range of int32, which takes a multiplier of 1 or more.
  bool may_overflow = false;
};

/// Up to four vectors of output channels of a convolution, whose weights are packed together.
struct Panel {
  /// Vectors of 32-bit lanes, one lane for each channel: the biases, for 8-bit filters the
  /// multipliers, and then the weights of each step. A lane of weights is one float or four int8.
  const std::byte* packed = nullptr;
  std::int32_t vectors = 0;
  std::int32_t channels = 0;
  /// In bytes, from the start of a pixel.
  Index input_offset = 0;
  Index output_offset = 0;
};

/// One pass of some panels over some pixels. The input of an output pixel is `runs` runs of
/// `steps` 32-bit words. In a dense sweep each word feeds all channels. In a depthwise sweep a run
/// is one word for each channel, and is read in whole vectors.
struct Sweep {
  const Panel* panels = nullptr;
  Index panel_count = 0;
  Index pixels = 0;

  const std::byte* input = nullptr;
  /// In bytes. Pixel i starts at `pixel_offsets[i]`, or without those at i * `pixel_stride`.
  const std::int32_t* pixel_offsets = nullptr;
  Index pixel_stride = 0;
  const std::int32_t* run_offsets = nullptr;
  Index runs = 0;
  Index steps = 0;
  /// If not null, a term to add to all the sums of each pixel.
  const std::int32_t* pixel_terms = nullptr;

  std::byte* output = nullptr;
  Index output_stride = 0;
  Saturation saturation;

  /// For floats: the bounds of the result, and whether the sums start from the output, not the
  /// bias.
  float low = 0;
  float high = 0;
  bool accumulates = false;
  /// For floats: if not null, laid out as the output. It is added last, within bounds of its own.
  const std::byte* addend = nullptr;
  float sum_low = 0;
  float sum_high = 0;
  /// Whether the weights are too many to be in cache, so that those after a panel are worth
  /// fetching while it is in use.
  bool prefetches = false;
};

/// Four rows of an image, to be woven so that each 32-bit word holds one column of one channel.
struct Weave {
  const std::byte* rows[4] = {};  // NOLINT(modernize-avoid-c-arrays)
  /// Each row is `segments` runs of `length` bytes, `stride` apart.
  Index segments = 0;
  Index length = 0;
  Index stride = 0;
  /// Words of `padding` to write before and after.
  Index before = 0;
  Index after = 0;
  Activation padding = 0;
  /// Needs four vectors to spare at its end.
  std::byte* output = nullptr;
};

inline constexpr Index kSmallestSegment = 16;

/// One pass of a depthwise filter along some rows. For 8 bits, a vector is `segments` equal runs of
/// channels, each from its own rows, so that it is full even when channels are few.
struct Sliding {
  /// For each block of floats: a vector of biases, then one for each tap.
  ///
  /// For each block of 8 bits, in groups of four vectors: biases, multipliers, then for each pass
  /// and output row the weights of three columns. Word i of the j-th vector of a group is for the
  /// channel at byte 16 * (i / 4) + 4 * j + i % 4.
  const std::byte* packed = nullptr;
  /// Successive vectors of channels.
  Index blocks = 0;
  Index passes = 1;
  /// 3, or for floats also 5.
  Index size = 3;
  /// 1 or 2. A 3x3 filter with no stride can give a second output row from a fourth input row.
  Index stride = 1;
  Index segments = 1;

  /// By row, then by segment.
  const std::byte* inputs[5][4] = {};  // NOLINT(modernize-avoid-c-arrays)
  std::byte* outputs[2][4] = {};       // NOLINT(modernize-avoid-c-arrays)
  bool has_second_row = false;

  /// In bytes. An input column outside [0, `row_bytes`) is padding.
  Index row_bytes = 0;
  Index input_offset = 0;
  Index input_step = 0;
  Index output_offset = 0;
  Index output_step = 0;
  /// Output columns.
  Index width = 0;
  Activation padding = 0;
  Saturation saturation;
  float low = 0;
  float high = 0;
};

/// `rows` by `columns` pixels, each of `channels` elements. Strides are in bytes.
struct Patch {
  const std::byte* first = nullptr;
  Index rows = 0;
  Index row_stride = 0;
  Index columns = 0;
  Index column_stride = 0;
  Index channels = 0;
};

/// The constants of a flat elementwise op.
struct MapParameters {
  /// Zero points of the inputs.
  std::int32_t zero_points[2] = {};  // NOLINT(modernize-avoid-c-arrays)
  /// As in `LinearMix`.
  std::int32_t first = 0;
  std::int32_t second = 0;
  std::int32_t shift = 0;
  /// The multiplier of a product, or the scale of a conversion.
  float scale = 0;
  Saturation saturation;
  /// For bytes to bytes, in the order of the key's bit patterns. Otherwise from the lowest key up.
  const std::uint8_t* table = nullptr;
  /// For the wide kernels, whether each input and then the output is int16, not an activation.
  bool is_wide[3] = {};  // NOLINT(modernize-avoid-c-arrays)
  /// The constants of a float function, or the bounds of its result.
  float alpha = 0;
  float beta = 0;
};

// clang-format off
enum class UnaryFunction : std::uint8_t {
  Abs, Neg, Floor, Ceil, Round, Sqrt, Reciprocal, Rsqrt, Exp, Log, Tanh, Erf, Sigmoid, Swish, Gelu,
  GeluTanh, Elu, LeakyRelu, HardSigmoid, HardSwish, Clamp,
};
// clang-format on
inline constexpr int kUnaryFunctions = static_cast<int>(UnaryFunction::Clamp) + 1;

/// The first three are also for 32-bit integers.
enum class BinaryFunction : std::uint8_t { Add, Sub, Mul, Div, Min, Max, Prelu };
inline constexpr int kBinaryFunctions = static_cast<int>(BinaryFunction::Prelu) + 1;

/// NaN wins a Min or a Max, and is passed over by MaxOfNumbers.
enum class Reduction : std::uint8_t { Sum, Min, Max, MaxOfNumbers };

/// Applies an elementwise op to `count` elements of each input.
using MapKernel = void (*)(const MapParameters&, const std::byte* const* inputs, std::byte* output,
                           Index count);

/// An output column of a bilinear resize: two byte offsets into the blended row, and the weight of
/// the second, in fixed point and as a float.
struct ResizeColumn {
  std::int32_t low = 0;
  std::int32_t high = 0;
  std::int32_t weight = 0;
  float fraction = 0;
};

/// One output row of a bilinear resize.
struct ResizeRow {
  const std::byte* top = nullptr;
  const std::byte* bottom = nullptr;
  std::int32_t weight = 0;
  float fraction = 0;
  Index input_elements = 0;
  const ResizeColumn* columns = nullptr;
  Index width = 0;
  Index channels = 0;
  /// A 32-bit word for each input element, and four vectors to spare.
  std::byte* blended = nullptr;
  std::byte* output = nullptr;
};

inline constexpr int kResizeWeightBits = 11;

/// `lines` lines of `length` elements, as the `Normalize` op has them.
struct Normalization {
  const std::byte* input = nullptr;
  const std::byte* gain = nullptr;
  const std::byte* bias = nullptr;
  std::byte* output = nullptr;
  Index lines = 0;
  Index length = 0;
  float epsilon = 0;
  bool centres = true;
  /// Of an 8-bit input, whose lines have at most 2^15 elements.
  float scale = 1;
  std::int32_t zero_point = 0;
};

/// Turns the int32 sums for a row that was quantised on the fly back into floats:
/// (sum - zero_point * weight_sum) * (scale * weight_scale) + bias, within bounds.
struct Rescaling {
  const std::byte* sums = nullptr;
  const std::byte* weight_sums = nullptr;
  const std::byte* weight_scales = nullptr;
  const std::byte* bias = nullptr;
  std::byte* output = nullptr;
  Index count = 0;
  float scale = 0;
  std::int32_t zero_point = 0;
  float low = 0;
  float high = 0;
};

/// Packs the columns of a matrix of activations, which is known only at run time, as one panel.
struct ColumnPacking {
  const std::byte* first = nullptr;
  Index rows = 0;
  Index row_stride = 0;
  Index columns = 0;
  Index vectors = 0;
  /// Each column's bias is `bias` plus `factor` times the sum of its values as int8.
  std::int32_t bias = 0;
  std::int32_t factor = 0;
  float multiplier = 0;
  std::byte* packed = nullptr;
};

/// The smaller of the two positive points at which Winograd's 4x4 tiles interpolate.
inline constexpr float kWinogradPoint = 0.707106781F;

/// One tile, on its way to or from Winograd's domain.
struct WinogradTile {  // NOLINT(cppcoreguidelines-pro-type-member-init): `pixels` is set in full.
  /// Row by row: the inputs to read, or the outputs to write.
  std::byte* pixels[36];  // NOLINT(modernize-avoid-c-arrays)
  /// Of each pixel. At least a vector.
  Index bytes = 0;
  std::byte* transformed = nullptr;
  Index point_stride = 0;
  /// On the way out.
  const std::byte* bias = nullptr;
  float low = 0;
  float high = 0;
};

/// The kernels on float32 and on plain integers.
struct PlainKernels {
  // NOLINTBEGIN(modernize-avoid-c-arrays)
  void (*dense)(const Sweep&);
  void (*depthwise)(const Sweep&);
  void (*sliding_depthwise)(const Sliding&);
  /// For tiles of 2 and of 4 outputs a side.
  void (*winograd_spread[2])(const WinogradTile&);
  void (*winograd_gather[2])(const WinogradTile&);
  /// By `Reduction`. Multiplies the result by `factor`.
  void (*reduce[4])(const Patch&, float factor, std::byte* output);
  void (*softmax)(const std::byte* input, std::byte* output, Index lines, Index length);
  void (*normalize)(const Normalization&);
  void (*resize_row)(const ResizeRow&);
  /// Writes the least and the greatest of zero and a line. A NaN makes the least NaN.
  void (*extremes)(const std::byte* line, Index length, float* least, float* greatest);
  void (*rescale_sums)(const Rescaling&);

  MapKernel unary[kUnaryFunctions];
  MapKernel binary[kBinaryFunctions];
  MapKernel word_binary[3];
  /// For int8, uint8, int16 and int32. The first dequantises, and the second casts.
  MapKernel to_float[4];
  MapKernel from_float[4];
  // NOLINTEND(modernize-avoid-c-arrays)
};

/// The kernels on quantised 8-bit activations.
struct QuantizedKernels {
  void (*dense)(const Sweep&);
  /// Stores the sums themselves, as int32.
  void (*dense_sums)(const Sweep&);
  void (*pack_columns)(const ColumnPacking&);
  void (*depthwise)(const Sweep&);
  /// Writes `factor` times the sum of the first `run_bytes` of each run, for each pixel of a dense
  /// sweep. `terms` needs three words to spare.
  void (*sum_pixels)(const Sweep&, Index run_bytes, std::int32_t factor, std::int32_t* terms);
  void (*weave)(const Weave&);
  void (*sliding_depthwise)(const Sliding&);

  /// Requantises `bias` plus the sum over a patch, for each channel.
  void (*average)(const Patch&, std::int32_t bias, float multiplier, const Saturation&,
                  std::byte* output);
  void (*maximum)(const Patch&, std::byte* output);
  /// The position of the first greatest element of each row, of at most 2^23 elements.
  /// `positions` needs three words to spare.
  void (*arg_max)(const std::byte* input, Index rows, Index length, std::int32_t* positions);
  void (*resize_row)(const ResizeRow&);
  /// Looks up each value's distance below the line's greatest, in a table of 24-bit entries that
  /// is three planes of 256 bytes. Returns their sum. `words` needs four vectors to spare.
  std::int64_t (*exponentials)(const std::byte* line, Index length, const std::uint8_t* planes,
                               std::byte* words);
  /// To floats.
  void (*normalize)(const Normalization&);

  MapKernel add, multiply, min, max, look_up, flip_sign;
  /// From float32, with ties to even and away from zero.
  MapKernel quantize_even, quantize_away;
  /// From int32.
  MapKernel requantize;
};

/// The wide `add` needs a larger shift than this.
inline constexpr int kWideAddSplit = 10;

/// The kernels for quantised tensors of which some are int16.
struct WideKernels {
  /// From int16 to int16. A word of weights is two int16, and for depthwise one and a zero. The
  /// sums must fit 32 bits.
  void (*dense)(const Sweep&);
  void (*depthwise)(const Sweep&);
  /// From 8-bit activations and weights to int16.
  void (*widening_dense)(const Sweep&);
  void (*average)(const Patch&, std::int32_t bias, float multiplier, const Saturation&,
                  std::byte* output);
  MapKernel add, multiply, requantize;
  /// From int16 to 16 and to 8 bits, and from an activation to 16.
  MapKernel look_up, narrowing_look_up, widening_look_up;
};

struct KernelSet {
  /// As `ISOBIT_ISA` spells it.
  const char* name;
  /// The 32-bit lanes of a vector.
  int lanes;
  /// The most vectors in a panel.
  int panel_vectors;
  /// Roughly, for planning: the cycles of one vector of 8-bit dot products.
  float dot_cycles;

  QuantizedKernels quantized;
  WideKernels wide;
  PlainKernels plain;
  /// Copies `rows` runs of `bytes` each.
  void (*copy_rows)(const std::byte* source, Index source_stride, std::byte* target,
                    Index target_stride, Index rows, Index bytes);
  /// Copies the cells of a patch, of 1, 2, 4 or 8 bytes as its `channels` says, into dense rows.
  void (*gather_rows)(const Patch&, std::byte* target, Index target_stride);
  /// Writes each of `rows` consecutive elements, of 1, 2, 4 or 8 bytes, `count` times.
  void (*fill)(const std::byte* elements, Index size, std::byte* target, Index rows, Index count);
};

}  // namespace isobit::cpu
