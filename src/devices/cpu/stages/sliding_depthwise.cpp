// The common depthwise convolutions, on kernels that slide along the input where it lies.

#include "devices/cpu/stages/filter.h"
#include "devices/cpu/stages/window.h"
#include "graph/text.h"

namespace isobit::cpu {
namespace {

/// Covers the channels with whole vectors, and what is left with narrower blocks whose vectors
/// hold several rows. The last block may overlap the one before, so that none is partial.
std::vector<ChannelBlock> cover(Index channels, Index vector_bytes, Index smallest) {
  std::vector<ChannelBlock> blocks;
  for (Index done = 0; done < channels;) {
    Index size = vector_bytes;
    while (size > channels || (size > smallest && size / 2 >= channels - done)) size /= 2;
    blocks.push_back({std::min(done, channels - size), size});
    done += size;
  }
  return blocks;
}

Index smallest_block(const Lowering& lowering, const Node& node) {
  return is_f32(lowering.output(node)) ? lowering.vector_bytes() : kSmallestSegment;
}

class SlidingStage final : public WindowStage {
 public:
  SlidingStage(const Lowering& lowering, const Node& node, const Window& geometry)
      : WindowStage(node, geometry, lowering.output(node).shape[0]),
        kernels_(lowering.kernels),
        is_float_(is_f32(lowering.output(node))),
        bounds_(node.as<Conv>()->bounds),
        blocks_(cover(window.pixel_bytes, lowering.vector_bytes(), smallest_block(lowering, node))),
        filter_((is_float_ ? pack_float_sliding : pack_sliding)(lowering, node, blocks_)),
        padding_(static_cast<Activation>(lowering.input(node, 0).element.zero_point())),
        padding_row_(window.row_bytes(), static_cast<std::byte>(padding_)),
        whole_blocks_(window.pixel_bytes / lowering.vector_bytes()),
        output_row_bytes_(window.output_width * window.pixel_bytes) {
    kernel = text("depthwise{0}x{0} {1} sliding", window.height, is_float_ ? "float32" : "int8");
    slices = std::max<Index>(whole_blocks_, 1);
    scratch_bytes = output_row_bytes_;
    weight_bytes = std::ssize(filter_->memory);
    const double vector_cycles =
        is_float_ ? static_cast<double>(window.height * window.width + 3) / 8
                  : static_cast<double>(3 * filter_->passes) * kernels_.dot_cycles + 1.5;
    cycles = lowering.cycles(
        units * window.output_width * round_up(window.pixel_bytes, kSmallestSegment),
        vector_cycles);
  }

  void run(const Work& work) const override {
    window.for_each_strip(work.units, window.output_height, [&](const Window::Strip& strip) {
      const Index whole_end = std::min(work.slices.end, whole_blocks_);
      if (work.slices.begin < whole_end) run_blocks(work, strip, {work.slices.begin, whole_end});
      for (Index i = whole_blocks_; i < std::ssize(blocks_) && work.slices.end == slices; ++i) {
        run_blocks(work, strip, {i, i + 1});
      }
    });
  }

 private:
  /// Without a stride, two output rows that are a dilation apart share their input rows.
  void run_blocks(const Work& work, const Window::Strip& strip, Span blocks) const {
    const Slide& down = window.vertical;
    const ChannelBlock& first = blocks_[blocks.begin];
    Sliding job{.packed = filter_->panels[blocks.begin].packed,
                .blocks = blocks.size(),
                .passes = filter_->passes,
                .size = window.height,
                .stride = down.stride,
                .segments = Index{4} * kernels_.lanes / first.size,
                .row_bytes = window.row_bytes(),
                .input_step = window.horizontal.dilation * window.pixel_bytes,
                .output_step = window.horizontal.dilation * window.pixel_bytes,
                .padding = padding_,
                .saturation = filter_->saturation,
                .low = bounds_.low,
                .high = bounds_.high};
    const bool pairs_rows = down.stride == 1 && window.height == 3;
    const Index row_step = (pairs_rows ? 2 : 1) * down.dilation;
    Index filled = 0;
    const auto add_segment = [&](Index row) {
      const bool is_pair = pairs_rows && row + down.dilation < strip.rows;
      for (Index r = 0; r < std::max<Index>(window.height, 4); ++r) {
        const Index y = down.source(strip.y + row, r);
        const bool exists = (r < window.height || is_pair) && y >= 0 && y < window.input_height;
        job.inputs[r][filled] = exists
                                    ? work.input(0) + (strip.image_offset + y * window.row_bytes())
                                    : padding_row_.data();
      }
      std::byte* output = work.output + (strip.index + row) * output_row_bytes_;
      job.outputs[0][filled] = output;
      job.outputs[1][filled] = is_pair ? output + down.dilation * output_row_bytes_ : work.scratch;
      job.has_second_row = is_pair || (filled > 0 && job.has_second_row);
      if (++filled < job.segments) return;
      filled = 0;
      run_columns(job, first.first);
    };
    for (Index phase = 0; phase < std::min(down.dilation, strip.rows); ++phase) {
      for (Index row = phase; row < strip.rows; row += row_step) add_segment(row);
    }
    // Spare segments compute a row again.
    while (filled > 0) add_segment(strip.rows - 1);
  }

  /// A dilated row is several interleaved ones.
  void run_columns(Sliding& job, Index channel) const {
    const Slide& across = window.horizontal;
    for (Index phase = 0; phase < std::min(across.dilation, window.output_width); ++phase) {
      job.input_offset = across.source(phase, 0) * window.pixel_bytes + channel;
      job.output_offset = phase * window.pixel_bytes + channel;
      job.width = across.dilation == 1 ? window.output_width
                                       : ceil_div(window.output_width - phase, across.dilation);
      (is_float_ ? kernels_.plain.sliding_depthwise : kernels_.quantized.sliding_depthwise)(job);
    }
  }

  const KernelSet& kernels_;
  bool is_float_;
  Bounds bounds_;
  std::vector<ChannelBlock> blocks_;
  SharedFilter filter_;
  Activation padding_;
  std::vector<std::byte> padding_row_;
  Index whole_blocks_;
  Index output_row_bytes_;
};

}  // namespace

StagePointer lower_sliding_depthwise(const Lowering& lowering, const Node& node) {
  const bool is_real = is_float_conv(lowering, node);
  const bool is_narrow = is_q8_conv(lowering, node) && is_q8(lowering.output(node));
  if (!(is_real || is_narrow) || !is_depthwise(lowering, node)) return nullptr;
  const Window window = conv_window(lowering, node);
  const Slide& down = window.vertical;
  const Slide& across = window.horizontal;
  const bool has_kernel =
      down.stride == across.stride &&
      (down.stride == 1 || (down.stride == 2 && down.dilation * across.dilation == 1));
  const bool has_size =
      window.height == window.width && (window.height == 3 || (is_real && window.height == 5));
  if (!has_kernel || !has_size || window.pixel_bytes < smallest_block(lowering, node)) {
    return nullptr;
  }
  return std::make_unique<SlidingStage>(lowering, node, window);
}

}  // namespace isobit::cpu
