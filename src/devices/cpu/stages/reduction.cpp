// Softmax, normalisation and arg-max along the last axis.

#include <algorithm>

#include "devices/cpu/stages/lowering.h"

namespace isobit::cpu {
namespace {

/// A stage whose units are the lines along the last axis of its first input.
class LineStage : public Stage {
 public:
  LineStage(const Lowering& lowering, const Node& node, Index axis)
      : kernels(lowering.kernels), length(lowering.input(node, 0).shape[axis]) {
    inputs = {node.inputs[0]};
    units = lowering.input(node, 0).elements() / length;
    line_bytes = lowering.input(node, 0).bytes() / units;
  }

  /// Any other input is one line of floats.
  Span reads(std::size_t input, Span lines) const final {
    return input == 0 ? lines * line_bytes : Span{0, 4 * length};
  }

 protected:
  const KernelSet& kernels;
  Index length;
  Index line_bytes = 0;
};

/// A softmax's table as the kernel takes it. Empty if an entry needs more than 24 bits.
std::vector<std::uint8_t> byte_planes(const Lowering& lowering, const Node& node) {
  const SharedBytes bytes = lowering.constant(node.inputs[1]);
  const ConstTensor table(lowering.input(node, 1), bytes.data());
  std::vector<std::uint8_t> planes(3 * 256);
  for (Index i = 0; i < 256; ++i) {
    const auto entry = table.get<std::uint32_t>(i);
    if (entry >> 24 != 0) return {};
    for (Index plane = 0; plane < 3; ++plane)
      planes[256 * plane + i] = static_cast<std::uint8_t>(entry >> 8 * plane);
  }
  return planes;
}

class QuantizedSoftmaxStage final : public LineStage {
 public:
  QuantizedSoftmaxStage(const Lowering& lowering, const Node& node, Index axis,
                        std::vector<std::uint8_t> planes)
      : LineStage(lowering, node, axis),
        planes_(std::move(planes)),
        scale_(lowering.output(node).element.scale()),
        saturation_(saturation_for(lowering.output(node).element, {}, 1)) {
    kernel = "softmax int8";
    scratch_bytes = 4 * (length + lowering.vector_bytes());
    cycles = lowering.cycles(units * length, 8) + static_cast<double>(60 * units);
  }

  void run(const Work& work) const override {
    const std::byte* words = work.scratch;
    for (Index line = 0; line < work.units.size(); ++line) {
      const std::int64_t sum = kernels.quantized.exponentials(work.input(0) + line * length, length,
                                                              planes_.data(), work.scratch);
      kernels.quantized.requantize(
          {.scale = Softmax::multiplier(sum, scale_), .saturation = saturation_}, &words,
          work.output + line * length, length);
    }
  }

 private:
  std::vector<std::uint8_t> planes_;
  float scale_;
  Saturation saturation_;
};

class FloatSoftmaxStage final : public LineStage {
 public:
  FloatSoftmaxStage(const Lowering& lowering, const Node& node, Index axis)
      : LineStage(lowering, node, axis) {
    kernel = "softmax float32";
    cycles = lowering.cycles(units * length, 7) + static_cast<double>(30 * units);
  }

  void run(const Work& work) const override {
    kernels.plain.softmax(work.input(0), work.output, work.units.size(), length);
  }
};

class NormalizeStage final : public LineStage {
 public:
  static constexpr Index kLongestQuantized = Index{1} << 15;

  NormalizeStage(const Lowering& lowering, const Node& node, const Normalize& op)
      : LineStage(lowering, node, lowering.output(node).rank() - 1),
        op_(op),
        input_(lowering.input(node, 0).element) {
    kernel = input_.quantized() ? "normalize int8" : "normalize float32";
    inputs = node.inputs;
    cycles = lowering.cycles(units * length, 3) + static_cast<double>(50 * units);
  }

  void run(const Work& work) const override {
    (input_.quantized() ? kernels.quantized.normalize : kernels.plain.normalize)(
        {work.input(0), work.input(1), work.input(2), work.output, work.units.size(), length,
         op_.epsilon, op_.centres, input_.scale(), input_.zero_point()});
  }

 private:
  Normalize op_;
  Element input_;
};

class ArgMaxStage final : public LineStage {
 public:
  static constexpr Index kLongest = Index{1} << 23;

  ArgMaxStage(const Lowering& lowering, const Node& node, Index axis)
      : LineStage(lowering, node, axis), is_wide_(lowering.output(node).dtype() == DType::Int64) {
    kernel = "arg max int8";
    scratch_bytes = 4 * (kBlock + 3);
    cycles = lowering.cycles(units * round_up(length, kernels.lanes), 1.5) +
             static_cast<double>(2 * units);
  }

  void run(const Work& work) const override {
    auto* positions = reinterpret_cast<std::int32_t*>(work.scratch);
    for (Index first = 0; first < work.units.size(); first += kBlock) {
      const Index count = std::min(kBlock, work.units.size() - first);
      kernels.quantized.arg_max(work.input(0) + first * length, count, length, positions);
      if (is_wide_) {
        std::copy_n(positions, count, reinterpret_cast<std::int64_t*>(work.output) + first);
      } else {
        std::copy_n(positions, count, reinterpret_cast<std::int32_t*>(work.output) + first);
      }
    }
  }

 private:
  static constexpr Index kBlock = 256;

  bool is_wide_;
};

}  // namespace

StagePointer lower_reduction(const Lowering& lowering, const Node& node) {
  const Type& input = lowering.input(node, 0);
  const auto is_last = [&](Index axis) { return AxisSplit(input.shape, axis).inner == 1; };
  if (const auto* softmax = node.as<Softmax>(); softmax != nullptr && is_last(softmax->axis)) {
    if (is_f32(input)) return std::make_unique<FloatSoftmaxStage>(lowering, node, softmax->axis);
    if (is_q8(input) && is_q8(lowering.output(node)) &&
        lowering.graph.is_constant(node.inputs[1])) {
      std::vector<std::uint8_t> planes = byte_planes(lowering, node);
      if (planes.empty()) return nullptr;
      return std::make_unique<QuantizedSoftmaxStage>(lowering, node, softmax->axis,
                                                     std::move(planes));
    }
  }
  if (const auto* normalize = node.as<Normalize>()) {
    const bool has_kernel =
        is_f32(input) || (is_q8(input) && input.shape.back() <= NormalizeStage::kLongestQuantized);
    return has_kernel ? std::make_unique<NormalizeStage>(lowering, node, *normalize) : nullptr;
  }
  if (const auto* arg = node.as<ArgReduce>(); arg != nullptr && is_last(arg->axis)) {
    if (arg->greatest && input.dtype() == kActivationType &&
        input.shape[arg->axis] <= ArgMaxStage::kLongest) {
      return std::make_unique<ArgMaxStage>(lowering, node, arg->axis);
    }
  }
  return nullptr;
}

}  // namespace isobit::cpu
