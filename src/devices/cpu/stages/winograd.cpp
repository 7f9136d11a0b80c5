// Float 3x3 convolutions by Winograd's method: each tile of the input is transformed, multiplied
// point by point with the transformed filter as a matrix product over channels, and transformed
// back.

#include "devices/cpu/stages/filter.h"
#include "graph/text.h"

namespace isobit::cpu {
namespace {

/// The transformed tiles in flight should stay in the second-level cache.
constexpr Index kChunkBytes = Index{600} << 10;

/// An estimate for one image, with tiles of `tile` outputs a side, or directly for a tile of 1.
/// It must not depend on threads or caches, as the choice that it makes changes roundings.
double image_cycles(const Window& window, Index channels, Index tile, Index lanes) {
  constexpr double kMemoryCyclesPerByte = 0.2;
  const auto tiles = static_cast<double>(ceil_div(window.output_height, tile) *
                                         ceil_div(window.output_width, tile));
  const auto points = static_cast<double>((tile + 2) * (tile + 2));
  const Index depth = window.pixel_bytes / 4;
  const auto vectors = static_cast<double>(ceil_div(channels, lanes));
  const double products =
      tiles * points * vectors * (static_cast<double>(depth) / 2 + (tile > 1 ? 2 : 0));
  const double transforms =
      tile > 1 ? tiles * (40 + points * 3 * (vectors + static_cast<double>(ceil_div(depth, lanes))))
               : 0;
  const double weight_bytes = points * static_cast<double>(window.pixel_bytes * channels);
  return std::max(products, weight_bytes * kMemoryCyclesPerByte) + transforms;
}

/// The tiles lie on a grid that is fixed in the image, so no division of the rows changes a result.
class WinogradStage final : public Stage {
 public:
  WinogradStage(const Lowering& lowering, const Node& node, Index tile)
      : kernels_(lowering.kernels),
        window_(conv_window(lowering, node)),
        tile_(tile),
        side_(tile + 2),
        across_(ceil_div(window_.output_width, tile)),
        output_bytes_(4 * lowering.output(node).shape[3]),
        bounds_(node.as<Conv>()->bounds),
        filter_(pack_winograd(lowering, node, tile)),
        bias_(lowering.graph.values[node.inputs[2]].constant->resident_bytes()),
        zeros_(window_.pixel_bytes),
        panel_bytes_(filter_->panels[0].vectors * lowering.vector_bytes()) {
    const Index batch = lowering.output(node).shape[0];
    kernel = text("winograd {0}x{0} float32", tile);
    inputs = {node.inputs[0]};
    units = batch * window_.output_height;
    works_by_rows = true;
    weight_bytes = std::ssize(filter_->memory);
    cycles =
        static_cast<double>(batch) * image_cycles(window_, output_bytes_ / 4, tile, kernels_.lanes);
    slices = std::ssize(filter_->panels);

    const Index points = side_ * side_;
    chunk_ = std::clamp<Index>(
        kChunkBytes / (points * (window_.pixel_bytes + panel_bytes_)) / 6 * 6, 18, 48);
    chunk_ = std::min(chunk_, across_ * ceil_div(window_.output_height, tile));
    // An odd number of lines between points spreads a tile's stores over the cache's sets.
    input_stride_ = round_up(chunk_ * window_.pixel_bytes, 128) + 64;
    product_stride_ = round_up(chunk_ * panel_bytes_, 128) + 64;
    scratch_bytes = points * (input_stride_ + product_stride_) + panel_bytes_;
  }

  Index convenient_end(Index row) const override {
    const Index y = row % window_.output_height;
    return row - y + std::min(round_up(y, tile_), window_.output_height);
  }

  Span reads(std::size_t /*input*/, Span rows) const override {
    const Index first = rows.begin - rows.begin % window_.output_height % tile_;
    const Span whole = window_.input_rows({first, convenient_end(rows.end)});
    return whole * window_.row_bytes();
  }

  void run(const Work& work) const override {
    const Index origin = reads(0, work.units).begin;
    const Index height = window_.output_height;
    for (Index image = work.units.begin / height; image * height < work.units.end; ++image) {
      const Span rows = {std::max<Index>(work.units.begin - image * height, 0),
                         std::min(work.units.end - image * height, height)};
      const Image place{rows, image * window_.input_height * window_.row_bytes() - origin,
                        (image * height - work.units.begin) * window_.output_width * output_bytes_};
      const Span tiles = Span{rows.begin / tile_, ceil_div(rows.end, tile_)} * across_;
      // Equal chunks, in whole tiles of the sweep where they can be.
      const Index size =
          std::min(round_up(ceil_div(tiles.size(), ceil_div(tiles.size(), chunk_)), 6), chunk_);
      for (Index first = tiles.begin; first < tiles.end; first += size) {
        run_chunk(work, place, {first, std::min(first + size, tiles.end)});
      }
    }
  }

 private:
  struct Image {
    /// The output rows that are wanted.
    Span rows;
    /// From the call's input and output to the image's top row.
    Index input_offset;
    Index output_offset;
  };

  static constexpr std::int32_t kOneRun = 0;

  void run_chunk(const Work& work, const Image& image, Span tiles) const {
    std::byte* products = work.scratch + side_ * side_ * input_stride_;
    for (Index i = tiles.begin; i < tiles.end; ++i) spread(work, image, i, i - tiles.begin);
    for (Index slice = work.slices.begin; slice < work.slices.end; ++slice) {
      const Panel& whole = filter_->panels[slice];
      Panel panel{whole.packed, whole.vectors, whole.vectors * kernels_.lanes};
      Sweep sweep{.panels = &panel,
                  .panel_count = 1,
                  .pixels = tiles.size(),
                  .pixel_stride = window_.pixel_bytes,
                  .run_offsets = &kOneRun,
                  .runs = 1,
                  .steps = window_.pixel_bytes / 4,
                  .output_stride = panel_bytes_,
                  .low = Bounds().low,
                  .high = Bounds().high,
                  .prefetches = true};
      for (Index point = 0; point < side_ * side_; ++point) {
        sweep.input = work.scratch + point * input_stride_;
        sweep.output = products + point * product_stride_;
        kernels_.plain.dense(sweep);
        panel.packed += (1 + sweep.steps) * 4 * panel.channels;
      }
      for (Index i = tiles.begin; i < tiles.end; ++i) {
        gather(work, image, whole, i, products + (i - tiles.begin) * panel_bytes_);
      }
    }
  }

  void spread(const Work& work, const Image& image, Index index, Index slot) const {
    WinogradTile job;
    job.bytes = window_.pixel_bytes;
    job.transformed = work.scratch + slot * window_.pixel_bytes;
    job.point_stride = input_stride_;
    const Index top = window_.vertical.source(index / across_ * tile_, 0);
    const Index left = window_.horizontal.source(index % across_ * tile_, 0);
    for (Index i = 0; i < side_; ++i) {
      const bool has_row = top + i >= 0 && top + i < window_.input_height;
      for (Index j = 0; j < side_; ++j) {
        const Index offset =
            image.input_offset + (top + i) * window_.row_bytes() + (left + j) * window_.pixel_bytes;
        const bool exists = has_row && left + j >= 0 && left + j < window_.input_width;
        job.pixels[i * side_ + j] =
            const_cast<std::byte*>(exists ? work.input(0) + offset : zeros_.data());
      }
    }
    kernels_.plain.winograd_spread[tile_ / 4](job);
  }

  void gather(const Work& work, const Image& image, const Panel& panel, Index index,
              std::byte* products) const {
    WinogradTile job;
    job.bytes = Index{4} * panel.channels;
    job.transformed = products;
    job.point_stride = product_stride_;
    job.bias = bias_.data() + panel.output_offset;
    job.low = bounds_.low;
    job.high = bounds_.high;
    std::byte* unwanted = work.scratch + scratch_bytes - panel_bytes_;
    const Index top = index / across_ * tile_;
    const Index left = index % across_ * tile_;
    for (Index i = 0; i < tile_; ++i) {
      const bool has_row = top + i >= image.rows.begin && top + i < image.rows.end;
      for (Index j = 0; j < tile_; ++j) {
        const Index offset = image.output_offset +
                             ((top + i) * window_.output_width + left + j) * output_bytes_ +
                             panel.output_offset;
        job.pixels[i * tile_ + j] =
            has_row && left + j < window_.output_width ? work.output + offset : unwanted;
      }
    }
    kernels_.plain.winograd_gather[tile_ / 4](job);
  }

  const KernelSet& kernels_;
  Window window_;
  Index tile_;
  Index side_;
  /// The tiles in a row.
  Index across_;
  Index output_bytes_;
  Bounds bounds_;
  SharedFilter filter_;
  SharedBytes bias_;
  std::vector<std::byte> zeros_;
  Index panel_bytes_;
  Index chunk_ = 1;
  Index input_stride_ = 0;
  Index product_stride_ = 0;
};

}  // namespace

StagePointer lower_winograd(const Lowering& lowering, const Node& node) {
  if (!is_float_conv(lowering, node)) return nullptr;
  const Window window = conv_window(lowering, node);
  const Shape& filter = lowering.input(node, 1).shape;
  const Index lanes = lowering.kernels.lanes;
  const auto is_dense = [](const Slide& slide) { return slide.stride == 1 && slide.dilation == 1; };
  if (filter[1] != 3 || filter[2] != 3 || 4 * filter[3] != window.pixel_bytes ||
      filter[3] < lanes || !is_dense(window.vertical) || !is_dense(window.horizontal)) {
    return nullptr;
  }
  // The transforms take whole vectors, so no panel may be narrower than one.
  if (filter[0] % lanes != 0 && panel_widths(lowering.kernels, filter[0]).back() == 1)
    return nullptr;
  const Index tile = std::ranges::min({Index{1}, Index{2}, Index{4}}, {}, [&](Index size) {
    return image_cycles(window, filter[0], size, lanes);
  });
  return tile > 1 ? std::make_unique<WinogradStage>(lowering, node, tile) : nullptr;
}

}  // namespace isobit::cpu
