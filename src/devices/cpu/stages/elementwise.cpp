// Elementwise ops. The kernels are flat, so an input that broadcasts is spread out, a block at a
// time, in scratch memory.

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "devices/cpu/stages/lowering.h"

namespace isobit::cpu {
namespace {

constexpr std::size_t kMostOperands = 2;
constexpr Index kBlockElements = 2048;

/// A flat kernel with its constants.
struct Map {
  std::string_view name;
  MapKernel kernel = nullptr;
  /// For each vector of words.
  double cycles = 1;
  MapParameters parameters;
  std::vector<std::uint8_t> table;
};

/// Sees the output as [outer axes..., rows, columns], with as few axes as broadcasting allows. The
/// units are the rows.
class MapStage final : public Stage {
 public:
  MapStage(const Lowering& lowering, const Node& node, Map map)
      : kernels_(lowering.kernels), map_(std::move(map)) {
    const Type& output = lowering.output(node);
    inputs = node.inputs;
    if (node.as<Table>() != nullptr) inputs.pop_back();
    map_.parameters.table = map_.table.data();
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

std::optional<Map> quantized_binary(const Lowering& lowering, const Node& node, const Binary& op) {
  const QuantizedKernels& kernels = lowering.kernels.quantized;
  if (!is_q8(lowering.input(node, 0)) || !is_q8(lowering.input(node, 1)) ||
      !is_q8(lowering.output(node))) {
    return {};
  }
  const Element& a = lowering.input(node, 0).element;
  const Element& b = lowering.input(node, 1).element;
  const Element& output = lowering.output(node).element;
  MapParameters p{.zero_points = {a.zero_point(), b.zero_point()}};
  if (op.kind == Binary::Kind::Mul)
    p.scale = product_multiplier(a.scale(), b.scale(), output.scale());
  p.saturation = saturation_for(output, op.bounds, p.scale);
  if (op.kind == Binary::Kind::Mul) return Map{"multiply int8", kernels.multiply, 3, p};
  if (op.kind == Binary::Kind::Min) return Map{"min int8", kernels.min, 0.3, p};
  if (op.kind == Binary::Kind::Max) return Map{"max int8", kernels.max, 0.3, p};
  const LinearMix mix = op.mix(a, b, output);
  p.first = mix.first;
  p.second = mix.second;
  p.shift = mix.shift;
  return Map{"add int8", kernels.add, 2.5, p};
}

/// A `Table` or a `Clamp` from bytes to bytes.
std::optional<Map> byte_table(const Lowering& lowering, const Node& node) {
  const Type& key = lowering.input(node, 0);
  if (!is_8_bit(key.dtype()) || size_of(lowering.output(node).dtype()) != 1) return {};
  std::vector<std::uint8_t> patterns(256);
  std::iota(patterns.begin(), patterns.end(), 0);
  const Type all_keys{key.element, {256}};
  std::vector<ConstTensor> operands = {{all_keys, std::as_bytes(std::span(patterns)).data()}};
  SharedBytes entries;
  if (node.inputs.size() > 1) {
    if (!lowering.graph.is_constant(node.inputs[1])) return {};
    entries = lowering.constant(node.inputs[1]);
    operands.emplace_back(lowering.input(node, 1), entries.data());
  }
  std::vector<std::uint8_t> table(256);
  const Type all_results{lowering.output(node).element, {256}};
  evaluate(node.op, operands, {all_results, std::as_writable_bytes(std::span(table)).data()});

  const QuantizedKernels& kernels = lowering.kernels.quantized;
  if (std::ranges::equal(table, patterns, [](int a, int b) { return a == (b ^ 0x80); })) {
    return Map{"flip sign", kernels.flip_sign, 0.25};
  }
  return Map{"table", kernels.look_up, 1.2, {}, std::move(table)};
}

std::optional<Map> conversion(const Lowering& lowering, const Node& node, const Convert& op) {
  const QuantizedKernels& kernels = lowering.kernels.quantized;
  const Type& from = lowering.input(node, 0);
  const Type& to = lowering.output(node);
  if (from.element == DType::Float32 && is_q8(to)) {
    return Map{"quantize",
               op.ties == Ties::ToEven ? kernels.quantize_even : kernels.quantize_away,
               5,
               {.scale = to.element.scale(), .saturation = saturation_for(to.element)}};
  }
  if (is_q8(from) && to.element == DType::Float32) {
    return Map{"dequantize",
               kernels.dequantize,
               1,
               {.zero_points = {from.element.zero_point()}, .scale = from.element.scale()}};
  }
  return {};
}

std::optional<Map> choose_map(const Lowering& lowering, const Node& node) {
  if (const auto* binary = node.as<Binary>()) return quantized_binary(lowering, node, *binary);
  if (const auto* convert = node.as<Convert>()) return conversion(lowering, node, *convert);
  if (is_one_of<Table, Clamp>(node.op)) return byte_table(lowering, node);
  return {};
}

}  // namespace

StagePointer lower_elementwise(const Lowering& lowering, const Node& node) {
  std::optional<Map> map = choose_map(lowering, node);
  return map ? std::make_unique<MapStage>(lowering, node, *std::move(map)) : nullptr;
}

}  // namespace isobit::cpu
