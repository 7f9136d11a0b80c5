// 8-bit depthwise convolutions on the dot-product instruction. Four input rows are woven so that a
// word holds one column of one channel; a 3x3 output then takes three dot products, and one weave
// serves two output rows.

#include "devices/cpu/stages/filter.h"
#include "devices/cpu/stages/window.h"
#include "graph/text.h"

namespace isobit::cpu {
namespace {

/// The woven planes should stay in the first-level cache, beside the rows that pass through it.
constexpr Index kPlaneBytes = Index{16} << 10;
constexpr Index kWidestBlock = 256;

DepthwiseLayout layout_for(const Window& window) {
  const Index planes = ceil_div(window.height, 4);
  const Index spare_rows = window.vertical.dilation == 1 ? 4 * planes - window.height : 0;
  const Index channels = window.pixel_bytes;
  return {.planes = planes,
          .shared_rows = spare_rows / window.vertical.stride + 1,
          .block = channels <= kWidestBlock ? channels : kWidestBlock / 2};
}

class DepthwiseStage final : public WindowStage {
 public:
  DepthwiseStage(const Lowering& lowering, const Node& node, const Window& geometry)
      : WindowStage(node, geometry, lowering.output(node).shape[0]),
        kernels_(lowering.kernels),
        layout_(layout_for(window)),
        filter_(pack_depthwise(lowering, node, layout_)),
        padding_(static_cast<Activation>(lowering.input(node, 0).element.zero_point())),
        padding_row_(window.row_bytes(), static_cast<std::byte>(padding_)) {
    const Index budget =
        kPlaneBytes / (4 * layout_.block * layout_.planes) / window.horizontal.stride;
    const Index chunks = ceil_div(window.output_width, std::max<Index>(budget, 24));
    chunk_ = std::min(round_up(ceil_div(window.output_width, chunks), 2), window.output_width);
    plane_bytes_ = round_up(window.columns_under(chunk_) * 4 * layout_.block, 64) +
                   4 * lowering.vector_bytes();

    const Panel* panels = filter_->panels.data();
    for (Index first = 0; first < window.pixel_bytes; first += layout_.block) {
      const Index channels = std::min(layout_.block, window.pixel_bytes - first);
      blocks_.push_back({first, channels, panels, std::ssize(panel_widths(kernels_, channels)),
                         run_offsets(channels)});
      panels += blocks_.back().panel_count * layout_.shared_rows;
    }

    kernel = text("depthwise{}x{} int8", window.height, window.width);
    slices = std::ssize(blocks_);
    scratch_bytes = layout_.planes * plane_bytes_;
    weight_bytes = std::ssize(filter_->memory);
    const double weaving = static_cast<double>(layout_.planes * window.horizontal.stride) /
                           static_cast<double>(layout_.shared_rows);
    const auto dots = static_cast<double>(blocks_[0].run_offsets.size());
    cycles =
        lowering.cycles(units * window.output_width * round_up(window.pixel_bytes, kernels_.lanes),
                        dots * kernels_.dot_cycles + 1.5 + weaving);
  }

  void run(const Work& work) const override {
    for (Index block = work.slices.begin; block < work.slices.end; ++block) {
      window.for_each_strip(work.units, layout_.shared_rows, [&](const Window::Strip& strip) {
        for (Index x = 0; x < window.output_width; x += chunk_) {
          const Span columns = {x, std::min(x + chunk_, window.output_width)};
          weave(work, blocks_[block], strip, columns);
          multiply(work, blocks_[block], strip, columns);
        }
      });
    }
  }

 private:
  struct Block {
    Index first_channel;
    Index channels;
    /// Those of the first of the rows that share planes. The others' follow.
    const Panel* panels;
    Index panel_count;
    std::vector<std::int32_t> run_offsets;
  };

  std::vector<std::int32_t> run_offsets(Index channels) const {
    std::vector<std::int32_t> offsets;
    for (Index i = 0; i < filter_->passes * layout_.planes; ++i) {
      for (Index j = 0; j < window.width; ++j) {
        offsets.push_back(static_cast<std::int32_t>(i % layout_.planes * plane_bytes_ +
                                                    j * window.horizontal.dilation * 4 * channels));
      }
    }
    return offsets;
  }

  void weave(const Work& work, const Block& block, const Window::Strip& strip, Span columns) const {
    const Index left = window.horizontal.source(columns.begin, 0);
    const Index count = window.columns_under(columns.size());
    const Index before = std::clamp<Index>(-left, 0, count);
    const Index inside = std::clamp<Index>(window.input_width - left, before, count) - before;
    const bool is_flat = block.channels == window.pixel_bytes;
    Weave job{.segments = is_flat ? 1 : inside,
              .length = block.channels * (is_flat ? inside : 1),
              .stride = window.pixel_bytes,
              .before = before * block.channels,
              .after = (count - before - inside) * block.channels,
              .padding = padding_};
    // Rows past these meet zero weights, and may not be there to read.
    const Index used_rows = (strip.rows - 1) * window.vertical.stride + window.height;
    const Index start =
        strip.image_offset + (left + before) * window.pixel_bytes + block.first_channel;
    for (Index plane = 0; plane < layout_.planes; ++plane) {
      for (Index r = 0; r < 4; ++r) {
        const Index y = window.vertical.source(strip.y, 4 * plane + r);
        const bool exists =
            4 * plane + r < used_rows && y >= 0 && y < window.input_height && inside > 0;
        job.rows[r] =
            exists ? work.input(0) + (start + y * window.row_bytes()) : padding_row_.data();
      }
      job.output = work.scratch + plane * plane_bytes_;
      kernels_.quantized.weave(job);
    }
  }

  void multiply(const Work& work, const Block& block, const Window::Strip& strip,
                Span columns) const {
    for (Index row = 0; row < strip.rows; ++row) {
      const Index pixel = (strip.index + row) * window.output_width + columns.begin;
      kernels_.quantized.depthwise({.panels = block.panels + row * block.panel_count,
                                    .panel_count = block.panel_count,
                                    .pixels = columns.size(),
                                    .input = work.scratch,
                                    .pixel_stride = window.horizontal.stride * 4 * block.channels,
                                    .run_offsets = block.run_offsets.data(),
                                    .runs = std::ssize(block.run_offsets),
                                    .output = work.output + pixel * window.pixel_bytes,
                                    .output_stride = window.pixel_bytes,
                                    .saturation = filter_->saturation});
    }
  }

  const KernelSet& kernels_;
  DepthwiseLayout layout_;
  SharedFilter filter_;
  Activation padding_;
  std::vector<std::byte> padding_row_;
  /// The output columns that one weave serves.
  Index chunk_ = 1;
  Index plane_bytes_ = 0;
  std::vector<Block> blocks_;
};

}  // namespace

StagePointer lower_depthwise_conv(const Lowering& lowering, const Node& node) {
  if (!is_q8_conv(lowering, node) || !is_q8(lowering.output(node)) || !is_depthwise(lowering, node))
    return nullptr;
  const Window window = conv_window(lowering, node);
  // Offsets into the planes have 32 bits.
  const Index columns = window.columns_under(std::min(window.output_width, kPlaneBytes));
  if (columns > kMaxElements / (8 * kWidestBlock) / window.height) return nullptr;
  return std::make_unique<DepthwiseStage>(lowering, node, window);
}

}  // namespace isobit::cpu
