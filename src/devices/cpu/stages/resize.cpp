#include <algorithm>
#include <utility>

#include "devices/cpu/stages/lowering.h"

namespace isobit::cpu {
namespace {

static_assert(kResizeWeightBits == Resize::kWeightBits);

bool is_nearest(const std::vector<Resize::Sample>& samples) {
  return std::ranges::all_of(samples, [](const Resize::Sample& s) { return s.low == s.high; });
}

/// Its units are output rows, counted through the batch.
class ResizeStage final : public Stage {
 public:
  ResizeStage(const Lowering& lowering, const Node& node, const Resize& op)
      : kernels_(lowering.kernels),
        rows_(op.rows),
        input_(lowering.input(node, 0)),
        pixel_bytes_(input_.shape[3] * static_cast<Index>(size_of(input_.dtype()))),
        row_bytes_(input_.shape[2] * pixel_bytes_),
        only_copies_(is_nearest(op.rows) && is_nearest(op.columns)) {
    const Index step = only_copies_ ? pixel_bytes_ : 4 * input_.shape[3];
    for (const Resize::Sample& sample : op.columns) {
      columns_.push_back({static_cast<std::int32_t>(sample.low * step),
                          static_cast<std::int32_t>(sample.high * step), sample.weight(),
                          sample.fraction});
    }
    kernel = only_copies_     ? "resize nearest"
             : is_f32(input_) ? "resize bilinear float32"
                              : "resize bilinear int8";
    inputs = node.inputs;
    units = input_.shape[0] * std::ssize(rows_);
    works_by_rows = true;
    if (!only_copies_) scratch_bytes = input_.shape[2] * step + 4 * lowering.vector_bytes();
    const Index pixels = units * std::ssize(columns_);
    cycles = lowering.cycles(pixels * pixel_bytes_, only_copies_ ? 0.3 : 2) +
             static_cast<double>(3 * pixels);
  }

  Span reads(std::size_t /*input*/, Span range) const override {
    return Span{input_row(range.begin, &Resize::Sample::low),
                input_row(range.end - 1, &Resize::Sample::high) + 1} *
           row_bytes_;
  }

  void run(const Work& work) const override {
    const Index first_row = input_row(work.units.begin, &Resize::Sample::low);
    const Index output_bytes = std::ssize(columns_) * pixel_bytes_;
    const std::byte* previous = nullptr;
    for (Index unit = work.units.begin; unit < work.units.end; ++unit) {
      const auto source = [&](auto end) {
        return work.input(0) + (input_row(unit, end) - first_row) * row_bytes_;
      };
      const std::byte* top = source(&Resize::Sample::low);
      std::byte* output = work.output + (unit - work.units.begin) * output_bytes;
      if (!only_copies_) {
        (is_f32(input_) ? kernels_.plain.resize_row : kernels_.quantized.resize_row)(
            {.top = top,
             .bottom = source(&Resize::Sample::high),
             .weight = rows_[unit % rows_.size()].weight(),
             .fraction = rows_[unit % rows_.size()].fraction,
             .input_elements = input_.shape[2] * input_.shape[3],
             .columns = columns_.data(),
             .width = std::ssize(columns_),
             .channels = input_.shape[3],
             .blended = work.scratch,
             .output = output});
      } else if (std::exchange(previous, top) == top) {
        kernels_.copy_rows(output - output_bytes, 0, output, 0, 1, output_bytes);
      } else {
        for (const ResizeColumn& column : columns_) {
          kernels_.copy_rows(top + column.low, 0, output, 0, 1, pixel_bytes_);
          output += pixel_bytes_;
        }
      }
    }
  }

 private:
  Index input_row(Index unit, std::int32_t Resize::Sample::* end) const {
    return unit / std::ssize(rows_) * input_.shape[1] + rows_[unit % rows_.size()].*end;
  }

  const KernelSet& kernels_;
  std::vector<Resize::Sample> rows_;
  std::vector<ResizeColumn> columns_;
  Type input_;
  Index pixel_bytes_;
  Index row_bytes_;
  bool only_copies_;
};

}  // namespace

StagePointer lower_resize(const Lowering& lowering, const Node& node) {
  const auto* op = node.as<Resize>();
  if (op == nullptr) return nullptr;
  const Type& input = lowering.input(node, 0);
  const bool has_kernel =
      is_q8(input) || is_f32(input) || (is_nearest(op->rows) && is_nearest(op->columns));
  const bool advances = std::ranges::is_sorted(op->rows, {}, &Resize::Sample::low) &&
                        std::ranges::is_sorted(op->rows, {}, &Resize::Sample::high);
  // Offsets into a row have 32 bits.
  if (!has_kernel || !advances || input.shape[2] * input.shape[3] > kMaxElements / 4)
    return nullptr;
  return std::make_unique<ResizeStage>(lowering, node, *op);
}

}  // namespace isobit::cpu
