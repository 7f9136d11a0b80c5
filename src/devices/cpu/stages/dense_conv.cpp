// Convolutions as matrix products, with the input read in place or from a padded copy.

#include "devices/cpu/stages/filter.h"
#include "devices/cpu/stages/window.h"
#include "graph/text.h"

namespace isobit::cpu {
namespace {

/// Each panel passes over a chunk of pixels. With few weights, the chunk stays in the first-level
/// cache. With many, reading them is the greater cost, and the chunk stays in the second.
Index chunk_bytes(const PackedFilter& filter) {
  constexpr Index kSmall = Index{16} << 10;
  return std::clamp<Index>(std::ssize(filter.memory), kSmall, 16 * kSmall);
}

/// A packed filter and the runs of input that it meets.
class Product {
 public:
  /// `run_offsets` are those of one pass.
  Product(const Lowering& lowering, const Node& node, std::vector<std::int32_t> run_offsets)
      : kernels_(lowering.kernels),
        filter_(pack_dense(lowering, node, std::ssize(run_offsets))),
        channels_(lowering.output(node).shape[3]),
        run_bytes_(lowering.input(node, 1).elements() / channels_ / std::ssize(run_offsets)) {
    for (Index pass = 0; pass < filter_->passes; ++pass) {
      run_offsets_.insert(run_offsets_.end(), run_offsets.begin(), run_offsets.end());
    }
  }

  const PackedFilter& filter() const { return *filter_; }
  Index channels() const { return channels_; }
  Index tile_pixels() const { return kernels_.tile_pixels[filter_->panels[0].vectors - 1]; }

  /// Fills in what the planner needs to know, for chunks of up to `chunk` pixels.
  void describe(Stage& stage, std::string_view kind, Index pixels, Index chunk) const {
    Index vectors = 0;
    for (const Panel& panel : filter_->panels) vectors += panel.vectors;
    const auto steps = static_cast<double>(std::ssize(run_offsets_) * ceil_div(run_bytes_, 4));
    stage.kernel =
        text("{} int8 {}x{}{}", kind, tile_pixels(), filter_->panels[0].vectors * kernels_.lanes,
             filter_->weight_offset != 0 ? " +sums" : "");
    stage.cycles = static_cast<double>(pixels * vectors) * (steps * kernels_.dot_cycles + 1);
    stage.weight_bytes = std::ssize(filter_->memory);
    stage.slices = std::ssize(filter_->panels);
    stage.scratch_bytes = filter_->weight_offset != 0 ? round_up(4 * (chunk + 3), 64) : 0;
  }

  /// `sweep` says where the pixels are. Uses the scratch memory that `describe` asked for.
  void run(Sweep sweep, const Work& work) const {
    sweep.panels = &filter_->panels[work.slices.begin];
    sweep.panel_count = work.slices.size();
    sweep.run_offsets = run_offsets_.data();
    sweep.runs = std::ssize(run_offsets_);
    sweep.steps = ceil_div(run_bytes_, 4);
    sweep.output_stride = channels_;
    sweep.saturation = filter_->saturation;
    if (filter_->weight_offset != 0) {
      auto* terms = reinterpret_cast<std::int32_t*>(work.scratch);
      kernels_.quantized.sum_pixels(sweep, run_bytes_, filter_->weight_offset, terms);
      sweep.pixel_terms = terms;
    }
    kernels_.quantized.dense(sweep);
  }

 private:
  const KernelSet& kernels_;
  SharedFilter filter_;
  Index channels_;
  Index run_bytes_;
  std::vector<std::int32_t> run_offsets_;
};

/// A 1x1 convolution with no stride or padding. Its units are pixels.
class PointwiseStage final : public Stage {
 public:
  PointwiseStage(const Lowering& lowering, const Node& node)
      : kernels_(lowering.kernels),
        product_(lowering, node, {0}),
        depth_(lowering.input(node, 0).shape[3]),
        reads_past_pixel_(lowering.input(node, 1).shape[3] % 4 != 0),
        chunk_(round_up(ceil_div(chunk_bytes(product_.filter()), depth_), 24)) {
    inputs = {node.inputs[0]};
    units = lowering.input(node, 0).elements() / depth_;
    product_.describe(*this, "pointwise", units, chunk_);
    tail_offset_ = scratch_bytes;
    if (reads_past_pixel_) scratch_bytes += kTailPixels * depth_ + 3;
  }

  Span reads(std::size_t /*input*/, Span pixels) const override { return pixels * depth_; }

  void run(const Work& work) const override {
    const auto multiply = [&](const std::byte* input, Index first, Index pixels) {
      product_.run({.pixels = pixels,
                    .input = input,
                    .pixel_stride = depth_,
                    .output = work.output + first * product_.channels()},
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
};

/// Any other convolution. It copies strips of the input with their padding, so that every pixel's
/// window is the same runs at the same offsets.
class StripStage final : public WindowStage {
 public:
  StripStage(const Lowering& lowering, const Node& node, const Window& geometry)
      : WindowStage(node, geometry, lowering.output(node).shape[0]),
        kernels_(lowering.kernels),
        padded_row_(padded_row_bytes(window)),
        product_(lowering, node, run_offsets(lowering.input(node, 1).shape[3])),
        padding_(static_cast<std::byte>(lowering.input(node, 0).element.zero_point())) {
    const Index budget = chunk_bytes(product_.filter()) / padded_row_ / window.vertical.stride;
    strip_rows_ = std::clamp<Index>(budget, 1, window.output_height);
    for (Index y = 0; y < strip_rows_; ++y) {
      for (Index x = 0; x < window.output_width; ++x) {
        pixel_offsets_.push_back(
            static_cast<std::int32_t>(y * window.vertical.stride * padded_row_ +
                                      x * window.horizontal.stride * window.pixel_bytes));
      }
    }
    product_.describe(*this, text("conv{}x{}", window.height, window.width),
                      units * window.output_width, std::ssize(pixel_offsets_));
    strip_offset_ = scratch_bytes;
    scratch_bytes += window.rows_under(strip_rows_) * padded_row_ + 3;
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
    if (padded_row_ > window.row_bytes()) std::fill_n(copy, most_rows * padded_row_, padding_);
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
           .output = work.output + strip.index * window.output_width * product_.channels()},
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
  if (!is_q8_conv(lowering, node)) return nullptr;
  const Conv& conv = *node.as<Conv>();
  const Shape& filter = lowering.input(node, 1).shape;
  const auto is_plain = [](const Slide& slide) {
    return slide == Slide{.dilation = slide.dilation};
  };
  if (filter[1] * filter[2] == 1 && is_plain(conv.vertical) && is_plain(conv.horizontal)) {
    return std::make_unique<PointwiseStage>(lowering, node);
  }
  const Window window = conv_window(lowering, node);
  // Offsets into a strip have 32 bits.
  if (StripStage::padded_row_bytes(window) > kMaxElements / 2 / window.rows_under(1))
    return nullptr;
  return std::make_unique<StripStage>(lowering, node, window);
}

}  // namespace isobit::cpu
