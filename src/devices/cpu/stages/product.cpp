#include "devices/cpu/stages/product.h"

#include "graph/text.h"

namespace isobit::cpu {
namespace {

constexpr Index kSmallestChunk = Index{16} << 10;
constexpr Index kLargestChunk = Index{4} << 20;

}  // namespace

DType arithmetic_of(const Lowering& lowering, const Node& node) {
  if (is_f32(lowering.input(node, 1))) return DType::Float32;
  return is_q16(lowering.input(node, 0)) ? DType::Int16 : DType::Int8;
}

Product::Product(const Lowering& lowering, const Node& node,
                 const std::vector<std::int32_t>& run_offsets)
    : kernels_(lowering.kernels), arithmetic_(arithmetic_of(lowering, node)) {
  const Type& output = lowering.output(node);
  const Index runs = std::ssize(run_offsets);
  const bool is_depthwise = sweeps_depthwise(lowering, node);
  if (arithmetic_ == DType::Float32) {
    filter_ = pack_float(lowering, node);
    kernel_ = is_depthwise ? kernels_.plain.depthwise : kernels_.plain.dense;
  } else if (arithmetic_ == DType::Int16) {
    filter_ = pack_wide(lowering, node, runs);
    kernel_ = is_depthwise ? kernels_.wide.depthwise : kernels_.wide.dense;
  } else {
    filter_ = pack_dense(lowering, node, runs);
    kernel_ = is_q16(output) ? kernels_.wide.widening_dense : kernels_.quantized.dense_sums;
    if (is_q8(output)) kernel_ = kernels_.quantized.dense;
  }
  run_bytes_ = lowering.input(node, 1).elements() / output.shape[3] / runs *
               static_cast<Index>(size_of(arithmetic_));
  for (Index pass = 0; pass < filter_->passes; ++pass) {
    run_offsets_.insert(run_offsets_.end(), run_offsets.begin(), run_offsets.end());
  }
  const Bounds& bounds = node.as<Conv>()->bounds;
  sweep_ = {.runs = std::ssize(run_offsets_),
            .steps = ceil_div(run_bytes_, 4),
            .output_stride = output.shape[3] * static_cast<Index>(size_of(output.dtype())),
            .saturation = filter_->saturation,
            .low = bounds.low,
            .high = bounds.high,
            .prefetches = std::ssize(filter_->memory) > kSmallestChunk};
}

Index Product::chunk_bytes() const {
  return std::clamp<Index>(std::ssize(filter_->memory), kSmallestChunk, kLargestChunk);
}

void Product::describe(Stage& stage, std::string_view kind, Index pixels, Index chunk) const {
  Index vectors = 0;
  for (const Panel& panel : filter_->panels) vectors += panel.vectors;
  const double step_cycles = arithmetic_ == DType::Int8 ? kernels_.dot_cycles : 0.5;
  const bool sums_pixels = filter_->weight_offset != 0;
  stage.kernel = text("{} {} x{}{}", kind, arithmetic_, filter_->panels[0].vectors * kernels_.lanes,
                      sums_pixels ? " +sums" : "");
  stage.cycles = static_cast<double>(pixels * vectors) *
                 (static_cast<double>(sweep_.runs * sweep_.steps) * step_cycles + 1);
  stage.weight_bytes = std::ssize(filter_->memory);
  stage.slices = std::ssize(filter_->panels);
  stage.scratch_bytes = sums_pixels ? round_up(4 * (chunk + 3), 64) : 0;
}

void Product::run(const Sweep& where, const Work& work) const {
  Sweep sweep = sweep_;
  sweep.panels = &filter_->panels[work.slices.begin];
  sweep.panel_count = work.slices.size();
  sweep.run_offsets = run_offsets_.data();
  sweep.pixels = where.pixels;
  sweep.input = where.input;
  sweep.pixel_offsets = where.pixel_offsets;
  sweep.pixel_stride = where.pixel_stride;
  sweep.output = where.output;
  sweep.addend = where.addend;
  sweep.sum_low = where.sum_low;
  sweep.sum_high = where.sum_high;
  if (filter_->weight_offset != 0) {
    auto* terms = reinterpret_cast<std::int32_t*>(work.scratch);
    kernels_.quantized.sum_pixels(sweep, run_bytes_, filter_->weight_offset, terms);
    sweep.pixel_terms = terms;
  }
  kernel_(sweep);
}

}  // namespace isobit::cpu
