// Elementwise ops. The kernels are flat, so an input that broadcasts is spread out, a block at a
// time, in scratch memory.

#include <algorithm>
#include <array>
#include <optional>

#include "devices/cpu/stages/maps.h"

namespace isobit::cpu {
namespace {

constexpr std::size_t kMostOperands = 2;
constexpr Index kBlockElements = 2048;

/// Sees the output as [outer axes..., rows, columns], with as few axes as broadcasting allows. The
/// units are the rows.
class MapStage final : public Stage {
 public:
  MapStage(const Lowering& lowering, const Node& node, Map map)
      : kernels_(lowering.kernels), map_(std::move(map)) {
    const Type& output = lowering.output(node);
    inputs = node.inputs;
    if (node.as<Table>() != nullptr) inputs.pop_back();
    map_.parameters.table = reinterpret_cast<const std::uint8_t*>(map_.table.data());
    output_size_ = static_cast<Index>(size_of(output.dtype()));
    merge_axes(lowering);
    block_rows_ = std::min(ceil_div(kBlockElements, columns_), rows_);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Type& type = lowering.graph.type(inputs[i]);
      Operand& operand = operands_[i];
      operand.size = static_cast<Index>(size_of(type.dtype()));
      operand.bytes = type.bytes();
      operand.is_whole = type.elements() == output.elements();
      operand.spread_offset = scratch_bytes;
      if (!operand.is_whole) scratch_bytes += round_up(block_rows_ * columns_ * operand.size, 64);
    }
    kernel = map_.name;
    units = output.elements() / columns_;
    cycles = lowering.cycles(output.elements(), map_.cycles);
    is_flat_ = scratch_bytes == 0;
  }

  Span reads(std::size_t input, Span rows) const override {
    const Operand& operand = operands_[input];
    return operand.is_whole ? rows * (columns_ * operand.size) : Span{0, operand.bytes};
  }

  void run(const Work& work) const override {
    std::array<const std::byte*, kMostOperands> sources{};
    if (is_flat_) {
      for (std::size_t i = 0; i < inputs.size(); ++i) sources[i] = work.input(i);
      return map_.kernel(map_.parameters, sources.data(), work.output,
                         work.units.size() * columns_);
    }
    Odometer<kMostOperands> outer(outer_shape_, outer_strides_, work.units.begin / rows_);
    Index row = work.units.begin % rows_;
    // An operand that is the same in every row stays spread out until the outer position moves.
    std::array<const std::byte*, kMostOperands> spread_from{};
    for (Index done = 0; done < work.units.size();) {
      const Index count = std::min({block_rows_, rows_ - row, work.units.size() - done});
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Operand& operand = operands_[i];
        if (operand.is_whole) {
          sources[i] = work.input(i) + done * columns_ * operand.size;
          continue;
        }
        const std::byte* from =
            work.input(i) + (outer[i] + row * operand.row_stride) * operand.size;
        if (operand.has_columns && (operand.row_stride == columns_ || block_rows_ == 1)) {
          sources[i] = from;
          continue;
        }
        std::byte* target = work.scratch + operand.spread_offset;
        sources[i] = target;
        if (operand.row_stride == 0 && spread_from[i] == from) continue;
        spread(operand, from, target,
               operand.row_stride == 0 ? std::min(block_rows_, work.units.size()) : count);
        spread_from[i] = from;
      }
      map_.kernel(map_.parameters, sources.data(), work.output + done * columns_ * output_size_,
                  count * columns_);
      done += count;
      row += count;
      if (row == rows_) {
        row = 0;
        outer.advance();
      }
    }
  }

 private:
  struct Operand {
    Index size = 1;
    Index bytes = 0;
    bool is_whole = true;
    /// In elements.
    Index row_stride = 0;
    bool has_columns = false;
    Index spread_offset = 0;
  };

  void merge_axes(const Lowering& lowering) {
    Shape full;
    for (const ValueId input : inputs) full = broadcast(full, lowering.graph.type(input).shape);
    std::array<Strides, kMostOperands> strides{};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      strides[i] = broadcast_strides(lowering.graph.type(inputs[i]).shape, std::ssize(full));
    }
    Shape& shape = outer_shape_;
    for (std::size_t axis = 0; axis < full.size(); ++axis) {
      if (full[axis] == 1) continue;
      bool merges = !shape.empty();
      for (std::size_t i = 0; i < inputs.size() && merges; ++i) {
        merges = outer_strides_[i][shape.size() - 1] == full[axis] * strides[i][axis];
      }
      if (!merges) shape.push_back(1);
      shape.back() *= full[axis];
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        outer_strides_[i][shape.size() - 1] = strides[i][axis];
      }
    }
    // A single axis is rows of one column, so that threads and bands can divide it.
    if (shape.size() > 1) {
      columns_ = shape.back();
      shape.pop_back();
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        operands_[i].has_columns = outer_strides_[i][shape.size()] != 0;
      }
    }
    if (!shape.empty()) {
      rows_ = shape.back();
      shape.pop_back();
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        operands_[i].row_stride = outer_strides_[i][shape.size()];
      }
    }
  }

  void spread(const Operand& operand, const std::byte* from, std::byte* target, Index rows) const {
    const Index row_bytes = columns_ * operand.size;
    if (operand.has_columns) return kernels_.copy_rows(from, 0, target, row_bytes, rows, row_bytes);
    if (operand.row_stride == 0)
      return kernels_.fill(from, operand.size, target, 1, rows * columns_);
    kernels_.fill(from, operand.size, target, rows, columns_);
  }

  const KernelSet& kernels_;
  Map map_;
  std::array<Operand, kMostOperands> operands_;
  Index output_size_ = 1;
  Shape outer_shape_;
  std::array<Strides, kMostOperands> outer_strides_{};
  Index rows_ = 1;
  Index columns_ = 1;
  Index block_rows_ = 1;
  bool is_flat_ = false;
};

}  // namespace

StagePointer lower_elementwise(const Lowering& lowering, const Node& node) {
  std::optional<Map> map = choose_map(lowering, node);
  return map ? std::make_unique<MapStage>(lowering, node, *std::move(map)) : nullptr;
}

}  // namespace isobit::cpu
