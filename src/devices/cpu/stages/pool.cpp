// Pooling, and the reductions that are pooling over one run of axes.

#include "devices/cpu/stages/lowering.h"
#include "devices/cpu/stages/window.h"
#include "graph/text.h"

namespace isobit::cpu {
namespace {

/// Sums of more 8-bit values than this could pass 32 bits.
constexpr Index kLargestPatch = Index{1} << 23;

/// Reduces a patch of pixels to one pixel.
class PatchReducer {
 public:
  PatchReducer(const Lowering& lowering, const Node& node, Reduction kind)
      : kernels_(lowering.kernels),
        input_(lowering.input(node, 0).element),
        output_(lowering.output(node).element),
        kind_(kind) {
    if (input_.quantized())
      saturation_ = saturation_for(output_, {}, mean_multiplier(input_, output_, 1));
  }

  std::string name() const {
    return text("{} {}",
                kind_ == Reduction::Sum ? "sum" : (kind_ == Reduction::Min ? "minimum" : "maximum"),
                is_8_bit(input_.dtype) ? DType::Int8 : input_.dtype);
  }
  double vector_cycles() const { return input_.quantized() && kind_ != Reduction::Sum ? 0.3 : 1; }

  /// `divisor` applies to a sum.
  void operator()(const Patch& patch, Index divisor, std::byte* output) const {
    if (!input_.quantized()) {
      const float factor = kind_ == Reduction::Sum ? mean_multiplier(input_, output_, divisor) : 1;
      return kernels_.plain.reduce[static_cast<int>(kind_)](patch, factor, output);
    }
    if (kind_ != Reduction::Sum) return kernels_.quantized.maximum(patch, output);
    const auto bias = static_cast<std::int32_t>(-patch.rows * patch.columns * input_.zero_point());
    (input_.dtype == DType::Int16 ? kernels_.wide.average : kernels_.quantized.average)(
        patch, bias, mean_multiplier(input_, output_, divisor), saturation_, output);
  }

 private:
  const KernelSet& kernels_;
  Element input_;
  Element output_;
  Reduction kind_;
  Saturation saturation_;
};

class PoolStage final : public WindowStage {
 public:
  PoolStage(const Lowering& lowering, const Node& node, const Pool& op)
      : WindowStage(node,
                    {lowering.input(node, 0), lowering.output(node), op.height, op.width,
                     op.vertical, op.horizontal},
                    lowering.output(node).shape[0]),
        reducer_(lowering, node,
                 op.kind == Pool::Kind::Max ? Reduction::MaxOfNumbers : Reduction::Sum),
        channels_(lowering.output(node).shape[3]),
        counts_padding_(op.kind == Pool::Kind::AverageWithPadding) {
    for (Index x = 0; x < window.output_width; ++x) {
      columns_.push_back(op.horizontal.taps_inside(x, op.width, window.input_width));
    }
    kernel = reducer_.name();
    cycles = lowering.cycles(lowering.output(node).elements(),
                             reducer_.vector_cycles() * static_cast<double>(op.height * op.width)) +
             static_cast<double>(20 * units * window.output_width);
  }

  void run(const Work& work) const override {
    std::byte* output = work.output;
    window.for_each_strip(work.units, 1, [&](const Window::Strip& strip) {
      const auto [top, bottom] =
          window.vertical.taps_inside(strip.y, window.height, window.input_height);
      const Index row =
          strip.image_offset + window.vertical.source(strip.y, top) * window.row_bytes();
      for (Index x = 0; x < window.output_width; ++x, output += window.pixel_bytes) {
        const auto [left, right] = columns_[x];
        const Index cells = (bottom - top) * (right - left);
        const Index first = row + window.horizontal.source(x, left) * window.pixel_bytes;
        reducer_({.first = work.input(0) + (cells > 0 ? first : 0),
                  .rows = cells > 0 ? bottom - top : 0,
                  .row_stride = window.vertical.dilation * window.row_bytes(),
                  .columns = right - left,
                  .column_stride = window.horizontal.dilation * window.pixel_bytes,
                  .channels = channels_},
                 counts_padding_ ? window.height * window.width : cells, output);
      }
    });
  }

 private:
  PatchReducer reducer_;
  Index channels_;
  bool counts_padding_;
  /// For each output column, the taps that lie inside the image.
  std::vector<std::pair<Index, Index>> columns_;
};

/// Reduces the middle of [units, extent, channels].
class ReduceStage final : public Stage {
 public:
  ReduceStage(const Lowering& lowering, const Node& node, Reduce::Kind kind, Index extent,
              Index channels)
      : reducer_(lowering, node,
                 kind <= Reduce::Kind::Mean
                     ? Reduction::Sum
                     : (kind == Reduce::Kind::Min ? Reduction::Min : Reduction::Max)),
        extent_(extent),
        channels_(channels),
        pixel_bytes_(channels * static_cast<Index>(size_of(lowering.output(node).dtype()))),
        divisor_(kind == Reduce::Kind::Mean ? extent : 1) {
    kernel = reducer_.name();
    inputs = node.inputs;
    units = lowering.output(node).elements() / channels;
    const bool is_line = channels == 1 && is_f32(lowering.output(node));
    cycles =
        lowering.cycles(units * extent * (is_line ? 1 : round_up(channels, lowering.kernels.lanes)),
                        reducer_.vector_cycles());
  }

  Span reads(std::size_t /*input*/, Span range) const override {
    return range * (extent_ * pixel_bytes_);
  }

  void run(const Work& work) const override {
    for (Index i = 0; i < work.units.size(); ++i) {
      reducer_({work.input(0) + i * extent_ * pixel_bytes_, 1, 0, extent_, pixel_bytes_, channels_},
               divisor_, work.output + i * pixel_bytes_);
    }
  }

 private:
  PatchReducer reducer_;
  Index extent_;
  Index channels_;
  Index pixel_bytes_;
  Index divisor_;
};

StagePointer lower_reduce(const Lowering& lowering, const Node& node, const Reduce& op) {
  const bool has_kernel = op.kind == Reduce::Kind::Min ? is_f32(lowering.output(node))
                                                       : op.kind != Reduce::Kind::Product;
  if (op.axes.empty() || !has_kernel) return nullptr;
  const std::span<const Index> shape = lowering.input(node, 0).shape;
  const Index extent = product(shape.first(op.axes.back() + 1).subspan(op.axes.front()));
  const bool is_one_run = extent * lowering.output(node).elements() == product(shape);
  if (!is_one_run || extent > kLargestPatch) return nullptr;
  return std::make_unique<ReduceStage>(lowering, node, op.kind, extent,
                                       product(shape.subspan(op.axes.back() + 1)));
}

/// Whether a node sums int16 to int16, and few enough of them for 32 bits.
bool is_wide_sum(const Lowering& lowering, const Node& node) {
  constexpr Index kLargestWidePatch = Index{1} << 15;
  const Type& input = lowering.input(node, 0);
  if (!is_q16(input) || !is_q16(lowering.output(node))) return false;
  if (const auto* pool = node.as<Pool>())
    return pool->kind != Pool::Kind::Max && pool->height * pool->width <= kLargestWidePatch;
  const auto* reduce = node.as<Reduce>();
  return reduce != nullptr && reduce->kind <= Reduce::Kind::Mean &&
         input.elements() / lowering.output(node).elements() <= kLargestWidePatch;
}

}  // namespace

StagePointer lower_pool(const Lowering& lowering, const Node& node) {
  const bool is_quantized = is_q8(lowering.input(node, 0)) && is_q8(lowering.output(node));
  if (!is_quantized && !is_f32(lowering.output(node)) && !is_wide_sum(lowering, node))
    return nullptr;
  if (const auto* reduce = node.as<Reduce>()) return lower_reduce(lowering, node, *reduce);
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || pool->height * pool->width > kLargestPatch) return nullptr;
  return std::make_unique<PoolStage>(lowering, node, *pool);
}

}  // namespace isobit::cpu
