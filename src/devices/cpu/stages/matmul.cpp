// Products of two matrices that are both known only at run time. The right one is packed as panels
// in scratch memory, and then swept like a filter.

#include "devices/cpu/stages/lowering.h"
#include "devices/cpu/stages/panel_writer.h"

namespace isobit::cpu {
namespace {

/// Its units are the rows of the output, counted through the batch.
class MatMulStage final : public Stage {
 public:
  MatMulStage(const Lowering& lowering, const Node& node)
      : kernels_(lowering.kernels),
        left_(lowering.input(node, 0)),
        right_(lowering.input(node, 1)),
        output_(lowering.output(node)),
        is_float_(is_float(left_.dtype())),
        size_(is_float_ ? 4 : 1),
        rows_(left_.shape[left_.rank() - 2]),
        depth_(left_.shape.back()),
        columns_(right_.shape.back()),
        output_size_(static_cast<Index>(size_of(output_.dtype()))),
        steps_(ceil_div(depth_ * size_, 4)),
        widths_(panel_widths(kernels_, columns_)),
        multiplier_(product_multiplier(left_.element.scale(), right_.element.scale(),
                                       output_.element.scale())),
        weight_offset_(is_float_ ? 0 : kFlip - right_.element.zero_point()) {
    kernel = is_float_ ? "matmul float32" : "matmul int8";
    inputs = node.inputs;
    units = output_.elements() / columns_;
    for (std::size_t i = 0; i < 2; ++i) {
      const Shape& shape = lowering.input(node, i).shape;
      strides_[i] = broadcast_strides(std::span(shape).first(shape.size() - 2), output_.rank() - 2);
    }
    terms_offset_ = (2 + steps_) * widths_[0] * lowering.vector_bytes();
    copy_offset_ = terms_offset_ + round_up(4 * (rows_ + 3), 64);
    scratch_bytes = copy_offset_ + (depth_ * size_ % 4 != 0 ? rows_ * depth_ + 3 : 0);
    weight_bytes = depth_ * columns_ * size_;
    cycles =
        lowering.cycles(units * round_up(columns_, kernels_.lanes),
                        static_cast<double>(steps_) * (is_float_ ? 0.5 : kernels_.dot_cycles) + 1);
    if (is_q8(output_)) saturation_ = saturation_for(output_.element, {}, multiplier_);
  }

  Span reads(std::size_t input, Span rows) const override {
    const Type& type = input == 0 ? left_ : right_;
    const Index matrices = type.elements() / (depth_ * (input == 0 ? rows_ : columns_));
    if (matrices * rows_ != units) return {0, type.bytes()};
    if (input == 0) return rows * (depth_ * size_);
    return Span{rows.begin / rows_, ceil_div(rows.end, rows_)} * (depth_ * columns_ * size_);
  }

  void run(const Work& work) const override {
    const Index left_origin = reads(0, work.units).begin;
    const Index right_origin = reads(1, work.units).begin;
    Odometer<2> matrix(std::span(output_.shape).first(output_.rank() - 2), strides_,
                       work.units.begin / rows_);
    for (Index unit = work.units.begin; unit < work.units.end; matrix.advance()) {
      const Index row = unit % rows_;
      const Index count = std::min(rows_ - row, work.units.end - unit);
      multiply(work.input(0) + ((matrix[0] * rows_ + row) * depth_ * size_ - left_origin),
               work.input(1) + (matrix[1] * depth_ * columns_ * size_ - right_origin),
               work.output + (unit - work.units.begin) * columns_ * output_size_, count,
               work.scratch);
      unit += count;
    }
  }

 private:
  /// What turns a stored activation into an int8 weight.
  static constexpr std::int32_t kFlip = std::is_signed_v<Activation> ? 0 : 128;
  static constexpr std::int32_t kOneRun = 0;

  void multiply(const std::byte* left, const std::byte* right, std::byte* output, Index rows,
                std::byte* scratch) const {
    Panel panel{.packed = scratch};
    Sweep sweep{.panels = &panel,
                .panel_count = 1,
                .pixels = rows,
                .input = left,
                .pixel_stride = depth_ * size_,
                .run_offsets = &kOneRun,
                .runs = 1,
                .steps = steps_,
                .output = output,
                .output_stride = columns_ * output_size_,
                .saturation = saturation_,
                .low = Bounds().low,
                .high = Bounds().high};
    // The last word of the last row may reach past the matrix, so that is read from a copy.
    if (scratch_bytes > copy_offset_) {
      kernels_.copy_rows(left, 0, scratch + copy_offset_, 0, 1, rows * depth_);
      sweep.input = scratch + copy_offset_;
    }
    if (weight_offset_ != 0) {
      auto* terms = reinterpret_cast<std::int32_t*>(scratch + terms_offset_);
      kernels_.quantized.sum_pixels(sweep, depth_, weight_offset_, terms);
      sweep.pixel_terms = terms;
    }
    Index first = 0;
    for (const int vectors : widths_) {
      panel.vectors = vectors;
      panel.channels = static_cast<std::int32_t>(
          std::min<Index>(Index{vectors} * kernels_.lanes, columns_ - first));
      panel.output_offset = first * output_size_;
      pack(right + first * size_, panel, scratch);
      const QuantizedKernels& quantized = kernels_.quantized;
      (is_float_ ? kernels_.plain.dense
                 : (output_size_ == 1 ? quantized.dense : quantized.dense_sums))(sweep);
      first += panel.channels;
    }
  }

  void pack(const std::byte* columns, const Panel& panel, std::byte* packed) const {
    if (is_float_) {
      const Index row_bytes = Index{4} * panel.vectors * kernels_.lanes;
      // The spare lanes are zeroed too, since what was there might be slow to multiply.
      const bool is_full = Index{4} * panel.channels == row_bytes;
      std::fill_n(packed, is_full ? row_bytes : (1 + depth_) * row_bytes, std::byte{0});
      return kernels_.copy_rows(columns, 4 * columns_, packed + row_bytes, row_bytes, depth_,
                                Index{4} * panel.channels);
    }
    const std::int32_t factor = -left_.element.zero_point();
    kernels_.quantized.pack_columns(
        {.first = columns,
         .rows = depth_,
         .row_stride = columns_,
         .columns = panel.channels,
         .vectors = panel.vectors,
         .bias = static_cast<std::int32_t>(depth_ * weight_offset_ * factor),
         .factor = factor,
         .multiplier = multiplier_,
         .packed = packed});
  }

  const KernelSet& kernels_;
  Type left_;
  Type right_;
  Type output_;
  bool is_float_;
  Index size_;
  Index rows_;
  Index depth_;
  Index columns_;
  Index output_size_;
  Index steps_;
  std::vector<int> widths_;
  float multiplier_;
  std::int32_t weight_offset_;
  Saturation saturation_;
  std::array<Strides, 2> strides_{};
  Index terms_offset_ = 0;
  Index copy_offset_ = 0;
};

}  // namespace

StagePointer lower_matmul(const Lowering& lowering, const Node& node) {
  if (node.as<MatMul>() == nullptr) return nullptr;
  const Type& output = lowering.output(node);
  const bool is_quantized = is_q8(lowering.input(node, 0)) && is_q8(lowering.input(node, 1)) &&
                            (is_q8(output) || output.element == DType::Int32);
  return is_quantized || is_f32(output) ? std::make_unique<MatMulStage>(lowering, node) : nullptr;
}

}  // namespace isobit::cpu
