// Convolutions as matrix products, with the input read in place or from a padded copy.

#include "devices/cpu/stages/product.h"
#include "devices/cpu/stages/window.h"
#include "graph/text.h"

namespace isobit::cpu {
namespace {

/// The bytes of a pixel that one output channel reads.
Index group_bytes(const Lowering& lowering, const Node& node) {
  return lowering.input(node, 1).shape[3] *
         static_cast<Index>(size_of(arithmetic_of(lowering, node)));
}

/// A 1x1 convolution with no stride or padding. Its units are pixels.
class PointwiseStage final : public Stage {
 public:
  PointwiseStage(const Lowering& lowering, const Node& node)
      : kernels_(lowering.kernels),
        product_(lowering, node, {0}),
        depth_(conv_window(lowering, node).pixel_bytes),
        reads_past_pixel_(group_bytes(lowering, node) % 4 != 0),
        chunk_(round_up(ceil_div(product_.chunk_bytes(), depth_), 24)) {
    inputs = {node.inputs[0]};
    units = lowering.input(node, 0).bytes() / depth_;
    chunk_ = std::min(chunk_, units);
    product_.describe(*this, "pointwise", units, chunk_);
    tail_offset_ = scratch_bytes;
    if (reads_past_pixel_) scratch_bytes += kTailPixels * depth_ + 3;
  }

  bool absorb_addition(ValueId addend, const Bounds& bounds) override {
    if (product_.arithmetic() != DType::Float32 || inputs.size() > 1) return false;
    inputs.push_back(addend);
    sum_bounds_ = bounds;
    kernel += " +add";
    return true;
  }

  Span reads(std::size_t input, Span pixels) const override {
    return pixels * (input == 0 ? depth_ : product_.output_bytes());
  }

  void run(const Work& work) const override {
    const auto multiply = [&](const std::byte* input, Index first, Index pixels) {
      const Index offset = first * product_.output_bytes();
      product_.run({.pixels = pixels,
                    .input = input,
                    .pixel_stride = depth_,
                    .output = work.output + offset,
                    .addend = inputs.size() > 1 ? work.input(1) + offset : nullptr,
                    .sum_low = sum_bounds_.low,
                    .sum_high = sum_bounds_.high},
                   work);
    };
    const Index tail = reads_past_pixel_ ? std::min(kTailPixels, work.units.size()) : 0;
    const Index body = work.units.size() - tail;
    for (Index first = 0; first < body; first += chunk_) {
      multiply(work.input(0) + first * depth_, first, std::min(chunk_, body - first));
    }
    if (tail > 0) {
      std::byte* copy = work.scratch + tail_offset_;
      kernels_.copy_rows(work.input(0) + body * depth_, 0, copy, 0, 1, tail * depth_);
      multiply(copy, body, tail);
    }
  }

 private:
  /// A pixel's last word may take in three more bytes, which meet zero weights. The last pixels
  /// are read from a copy, so that those bytes exist.
  static constexpr Index kTailPixels = 3;

  const KernelSet& kernels_;
  Product product_;
  Index depth_;
  bool reads_past_pixel_;
  Index chunk_;
  Index tail_offset_ = 0;
  Bounds sum_bounds_;
};

/// Any other convolution. It copies strips of the input with their padding, so that every pixel's
/// window is the same runs at the same offsets.
class StripStage final : public WindowStage {
 public:
  StripStage(const Lowering& lowering, const Node& node, const Window& geometry)
      : WindowStage(node, geometry, lowering.output(node).shape[0]),
        kernels_(lowering.kernels),
        padded_row_(padded_row_bytes(window)),
        product_(lowering, node, run_offsets(group_bytes(lowering, node))),
        padding_(static_cast<std::byte>(lowering.input(node, 0).element.zero_point())) {
    const Index budget = product_.chunk_bytes() / padded_row_ / window.vertical.stride;
    strip_rows_ = std::clamp<Index>(budget, 1, window.output_height);
    for (Index y = 0; y < strip_rows_; ++y) {
      for (Index x = 0; x < window.output_width; ++x) {
        pixel_offsets_.push_back(
            static_cast<std::int32_t>(y * window.vertical.stride * padded_row_ +
                                      x * window.horizontal.stride * window.pixel_bytes));
      }
    }
    product_.describe(*this,
                      text("{}{}x{}", sweeps_depthwise(lowering, node) ? "depthwise" : "conv",
                           window.height, window.width),
                      units * window.output_width, std::ssize(pixel_offsets_));
    strip_offset_ = scratch_bytes;
    scratch_bytes += window.rows_under(strip_rows_) * padded_row_ + lowering.vector_bytes();
  }

  static Index padded_row_bytes(const Window& window) {
    return (window.horizontal.before + window.input_width + window.horizontal.after) *
           window.pixel_bytes;
  }

  void run(const Work& work) const override {
    std::byte* copy = work.scratch + strip_offset_;
    const Index left = window.horizontal.before * window.pixel_bytes;
    // The columns of padding are never overwritten, so they are filled once.
    const Index most_rows = window.rows_under(std::min(strip_rows_, work.units.size()));
    const Index margin = padded_row_ - window.row_bytes();
    for (Index row = 0; row <= most_rows && margin > 0; ++row) {
      const Index end = row * padded_row_ + (row < most_rows ? left : 0);
      std::fill(copy + std::max<Index>(row * padded_row_ + left - margin, 0), copy + end, padding_);
    }
    window.for_each_strip(work.units, strip_rows_, [&](const Window::Strip& strip) {
      const Index top = window.vertical.source(strip.y, 0);
      const Index rows = window.rows_under(strip.rows);
      const Index first = std::clamp<Index>(-top, 0, rows);
      const Index last = std::clamp<Index>(window.input_height - top, first, rows);
      std::fill(copy, copy + first * padded_row_, padding_);
      std::fill(copy + last * padded_row_, copy + rows * padded_row_, padding_);
      if (last > first) {
        kernels_.copy_rows(
            work.input(0) + (strip.image_offset + (top + first) * window.row_bytes()),
            window.row_bytes(), copy + first * padded_row_ + left, padded_row_, last - first,
            window.row_bytes());
      }
      product_.run(
          {.pixels = strip.rows * window.output_width,
           .input = copy,
           .pixel_offsets = pixel_offsets_.data(),
           .output = work.output + strip.index * window.output_width * product_.output_bytes()},
          work);
    });
  }

 private:
  /// A row of the window is one run, unless dilation or groups leave gaps in it.
  std::vector<std::int32_t> run_offsets(Index group_bytes) const {
    const bool is_unbroken = window.horizontal.dilation == 1 && group_bytes == window.pixel_bytes;
    std::vector<std::int32_t> offsets;
    for (Index i = 0; i < window.height; ++i) {
      for (Index j = 0; j < (is_unbroken ? 1 : window.width); ++j) {
        offsets.push_back(
            static_cast<std::int32_t>(i * window.vertical.dilation * padded_row_ +
                                      j * window.horizontal.dilation * window.pixel_bytes));
      }
    }
    return offsets;
  }

  const KernelSet& kernels_;
  Index padded_row_;
  Product product_;
  std::byte padding_;
  Index strip_rows_ = 1;
  std::vector<std::int32_t> pixel_offsets_;
  Index strip_offset_ = 0;
};

}  // namespace

StagePointer lower_dense_conv(const Lowering& lowering, const Node& node) {
  // Padding is filled a byte at a time, so int16 needs the zero point that its formats prescribe.
  const bool is_wide =
      lowering.input(node, 0).element.zero_point() == 0 && is_wide_conv(lowering, node);
  if (!is_wide && !is_float_conv(lowering, node) && !is_q8_conv(lowering, node)) return nullptr;
  const Conv& conv = *node.as<Conv>();
  const Shape& filter = lowering.input(node, 1).shape;
  const auto is_plain = [](const Slide& slide) {
    return slide == Slide{.dilation = slide.dilation};
  };
  if (!sweeps_depthwise(lowering, node) && filter[1] * filter[2] == 1 && is_plain(conv.vertical) &&
      is_plain(conv.horizontal)) {
    return std::make_unique<PointwiseStage>(lowering, node);
  }
  const Window window = conv_window(lowering, node);
  // Offsets into a strip have 32 bits.
  if (StripStage::padded_row_bytes(window) > kMaxElements / 2 / window.rows_under(1))
    return nullptr;
  return std::make_unique<StripStage>(lowering, node, window);
}

}  // namespace isobit::cpu
