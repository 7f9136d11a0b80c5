#include <utility>

#include "devices/cpu/stages/product.h"

namespace isobit::cpu {
namespace {

/// A fully connected layer with 8-bit weights, which quantises each row of floats on the fly.
class DynamicStage final : public Stage {
 public:
  DynamicStage(const Lowering& lowering, const Node& node)
      : kernels_(lowering.kernels),
        product_(lowering, node, {0}),
        depth_(lowering.input(node, 0).shape[3]),
        bounds_(node.as<Conv>()->bounds),
        bias_(lowering.graph.values[node.inputs[2]].constant->resident_bytes()) {
    inputs = {node.inputs[0]};
    units = lowering.input(node, 0).elements() / depth_;
    chunk_ = std::min<Index>(units, kMostRows);
    product_.describe(*this, "dynamic", units, chunk_);
    panels_ = {0, std::exchange(slices, 1)};
    ranges_offset_ = scratch_bytes;
    scratch_bytes += round_up(chunk_ * Index{sizeof(DynamicRange)}, 64);
    rows_offset_ = scratch_bytes;
    scratch_bytes += chunk_ * depth_ + 3;

    // The sums for a row of ones are those of the weights.
    const Element& weights = lowering.input(node, 1).element;
    const Index channels = lowering.output(node).shape[3];
    for (Index channel = 0; channel < channels; ++channel)
      weight_scales_.push_back(weights.scale(channel));
    weight_sums_.resize(channels);
    const Buffer memory(scratch_bytes);
    std::fill_n(memory.data() + rows_offset_, depth_ + 3, std::byte{1});
    multiply(1, memory.data(), reinterpret_cast<std::byte*>(weight_sums_.data()));
  }

  Span reads(std::size_t /*input*/, Span rows) const override { return rows * (4 * depth_); }

  void run(const Work& work) const override {
    auto* ranges = reinterpret_cast<DynamicRange*>(work.scratch + ranges_offset_);
    for (Index first = 0; first < work.units.size(); first += chunk_) {
      const Index rows = std::min(chunk_, work.units.size() - first);
      for (Index i = 0; i < rows; ++i) {
        ranges[i] = quantize(work.input(0) + (first + i) * 4 * depth_,
                             work.scratch + rows_offset_ + i * depth_);
      }
      std::byte* output = work.output + first * product_.output_bytes();
      multiply(rows, work.scratch, output);
      for (Index i = 0; i < rows; ++i, output += product_.output_bytes()) {
        kernels_.plain.rescale_sums(
            {.sums = output,
             .weight_sums = std::as_bytes(std::span(weight_sums_)).data(),
             .weight_scales = std::as_bytes(std::span(weight_scales_)).data(),
             .bias = bias_.data(),
             .output = output,
             .count = std::ssize(weight_sums_),
             .scale = ranges[i].scale,
             .zero_point = ranges[i].zero_point + kLowest,
             .low = bounds_.low,
             .high = bounds_.high});
      }
    }
  }

 private:
  static constexpr Index kMostRows = 48;
  static constexpr std::int32_t kLowest = std::is_signed_v<Activation> ? -128 : 0;

  DynamicRange quantize(const std::byte* row, std::byte* target) const {
    float least = 0;
    float greatest = 0;
    kernels_.plain.extremes(row, depth_, &least, &greatest);
    const DynamicRange range(least, greatest);
    kernels_.quantized.quantize_even(
        {.scale = range.scale, .saturation = {.zero_point = range.zero_point + kLowest}}, &row,
        target, depth_);
    return range;
  }

  void multiply(Index rows, std::byte* scratch, std::byte* sums) const {
    product_.run(
        {.pixels = rows, .input = scratch + rows_offset_, .pixel_stride = depth_, .output = sums},
        {.slices = panels_, .scratch = scratch});
  }

  const KernelSet& kernels_;
  Product product_;
  Index depth_;
  Bounds bounds_;
  SharedBytes bias_;
  std::vector<float> weight_scales_;
  std::vector<std::int32_t> weight_sums_;
  Index chunk_ = 1;
  Span panels_;
  Index ranges_offset_ = 0;
  Index rows_offset_ = 0;
};

}  // namespace

StagePointer lower_dynamic_linear(const Lowering& lowering, const Node& node) {
  const bool has_kernel = has_constant_filter(lowering, node) &&
                          is_float(lowering.input(node, 0).dtype()) &&
                          lowering.input(node, 1).element.quantized();
  return has_kernel ? std::make_unique<DynamicStage>(lowering, node) : nullptr;
}

}  // namespace isobit::cpu
