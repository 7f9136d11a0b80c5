#include "devices/cpu/stages/product.h"

#include "graph/text.h"

namespace isobit::cpu {
namespace {

constexpr Index kSmallestChunk = Index{16} << 10;
constexpr Index kLargestChunk = Index{4} << 20;

}  // namespace

Product::Product(const Lowering& lowering, const Node& node,
                 const std::vector<std::int32_t>& run_offsets, bool as_depthwise)
    : kernels_(lowering.kernels),
      is_float_(is_float(lowering.input(node, 1).dtype())),
      filter_(is_float_ ? pack_float(lowering, node, as_depthwise)
                        : pack_dense(lowering, node, std::ssize(run_offsets))),
      kernel_(is_q8(lowering.output(node)) ? kernels_.quantized.dense
                                           : kernels_.quantized.dense_sums),
      run_bytes_(lowering.input(node, 1).bytes() / lowering.output(node).shape[3] /
                 std::ssize(run_offsets)) {
  if (is_float_) kernel_ = as_depthwise ? kernels_.plain.depthwise : kernels_.plain.dense;
  for (Index pass = 0; pass < filter_->passes; ++pass) {
    run_offsets_.insert(run_offsets_.end(), run_offsets.begin(), run_offsets.end());
  }
  const Type& output = lowering.output(node);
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
  const double step_cycles = is_float_ ? 0.5 : kernels_.dot_cycles;
  const bool sums_pixels = filter_->weight_offset != 0;
  stage.kernel = text("{} {} x{}{}", kind, is_float_ ? "float32" : "int8",
                      filter_->panels[0].vectors * kernels_.lanes, sums_pixels ? " +sums" : "");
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
  if (filter_->weight_offset != 0) {
    auto* terms = reinterpret_cast<std::int32_t*>(work.scratch);
    kernels_.quantized.sum_pixels(sweep, run_bytes_, filter_->weight_offset, terms);
    sweep.pixel_terms = terms;
  }
  kernel_(sweep);
}

}  // namespace isobit::cpu
