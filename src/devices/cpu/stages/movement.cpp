// Concatenation, padding and strided copies, for any element type.

#include <algorithm>

#include "devices/cpu/stages/lowering.h"

namespace isobit::cpu {
namespace {

Index element_size(const Type& type) { return static_cast<Index>(size_of(type.dtype())); }

/// Its units are the positions before the axis.
class ConcatStage final : public Stage {
 public:
  ConcatStage(const Lowering& lowering, const Node& node, const Concat& op)
      : kernels_(lowering.kernels) {
    const Type& output = lowering.output(node);
    kernel = "concat";
    inputs = node.inputs;
    units = AxisSplit(output.shape, op.axis).outer;
    unit_bytes_ = output.bytes() / units;
    for (const ValueId input : inputs)
      widths_.push_back(lowering.graph.type(input).bytes() / units);
    cycles = lowering.cycles(output.bytes(), 0.4) + static_cast<double>(units * std::ssize(inputs));
  }

  Span reads(std::size_t input, Span range) const override { return range * widths_[input]; }

  void run(const Work& work) const override {
    // Each input passes over a block of the output while that is in the first-level cache.
    const Index block = ceil_div(Index{16} << 10, unit_bytes_);
    for (Index first = 0; first < work.units.size(); first += block) {
      std::byte* target = work.output + first * unit_bytes_;
      for (std::size_t i = 0; i < widths_.size(); target += widths_[i++]) {
        kernels_.copy_rows(work.input(i) + first * widths_[i], widths_[i], target, unit_bytes_,
                           std::min(block, work.units.size() - first), widths_[i]);
      }
    }
  }

 private:
  const KernelSet& kernels_;
  Index unit_bytes_ = 0;
  Indices widths_;
};

/// Copies a box of elements between two strided layouts. Strides are in bytes, and the target's
/// last axis is contiguous.
class BoxCopy {
 public:
  BoxCopy(const KernelSet& kernels, Index element_size, Shape shape, Indices source_strides,
          Indices target_strides)
      : kernels_(kernels), size_(element_size), shape_(std::move(shape)) {
    for (Indices* list : {&source_strides, &target_strides}) list->insert(list->begin(), 2, 0);
    shape_.insert(shape_.begin(), 2, 1);
    std::ranges::copy(source_strides, source_.begin());
    std::ranges::copy(target_strides, target_.begin());
    // The kernel takes two axes: the last, and the one along which the source is densest.
    const Index last = std::ssize(shape_) - 1;
    across_ = last - 1;
    for (Index axis = 2; axis < last && !is_contiguous(); ++axis) {
      if (source_[axis] == size_) across_ = axis;
    }
  }

  bool is_contiguous() const { return source_[shape_.size() - 1] == size_; }

  /// Copies the first `count` positions of the first axis.
  void operator()(const std::byte* source, std::byte* target, Index count) const {
    std::array<Index, kMaxRank + 2> extents{};
    std::ranges::copy(shape_, extents.begin());
    extents[2] = count;
    copy(source, target, extents, 0);
  }

 private:
  void copy(const std::byte* source, std::byte* target,
            const std::array<Index, kMaxRank + 2>& extents, Index axis) const {
    const Index last = std::ssize(shape_) - 1;
    if (axis == across_) return copy(source, target, extents, axis + 1);
    if (axis < last) {
      for (Index i = 0; i < extents[axis]; ++i) {
        copy(source + i * source_[axis], target + i * target_[axis], extents, axis + 1);
      }
    } else if (is_contiguous()) {
      kernels_.copy_rows(source, source_[across_], target, target_[across_], extents[across_],
                         extents[last] * size_);
    } else {
      kernels_.gather_rows(
          {source, extents[across_], source_[across_], extents[last], source_[last], size_}, target,
          target_[across_]);
    }
  }

  const KernelSet& kernels_;
  Index size_;
  /// After two leading axes of size 1.
  Shape shape_;
  std::array<Index, kMaxRank + 2> source_{};
  std::array<Index, kMaxRank + 2> target_{};
  Index across_ = 0;
};

Indices in_bytes(Indices strides, Index size) {
  for (Index& stride : strides) stride *= size;
  return strides;
}

/// Its units are the positions of the first axis, once axes are merged.
class CopyStage final : public Stage {
 public:
  CopyStage(const Lowering& lowering, const Node& node, const StridedCopy& copy)
      : size_(element_size(lowering.output(node))),
        box_(lowering.kernels, size_, copy.shape, in_bytes(copy.strides, size_),
             in_bytes(strides_of(copy.shape), size_)),
        offset_(copy.offset * size_),
        stride_(copy.strides[0] * size_),
        reach_{offset_, offset_ + size_} {
    for (std::size_t axis = stride_ < 0 ? 0 : 1; axis < copy.shape.size(); ++axis) {
      const Index distance = (copy.shape[axis] - 1) * copy.strides[axis] * size_;
      (distance < 0 ? reach_.begin : reach_.end) += distance;
    }
    kernel = box_.is_contiguous() ? "copy" : "transpose";
    inputs = node.inputs;
    units = copy.shape[0];
    const Index elements = product(copy.shape);
    cycles = box_.is_contiguous()
                 ? lowering.cycles(elements * size_, 0.4) +
                       2.0 * static_cast<double>(elements) / static_cast<double>(copy.shape.back())
                 : static_cast<double>(elements) / 2;
  }

  Span reads(std::size_t /*input*/, Span range) const override {
    if (stride_ < 0) return reach_;
    return {reach_.begin + range.begin * stride_, reach_.end + (range.end - 1) * stride_};
  }

  void run(const Work& work) const override {
    const Index first = offset_ + work.units.begin * stride_ - reads(0, work.units).begin;
    box_(work.input(0) + first, work.output, work.units.size());
  }

 private:
  Index size_;
  BoxCopy box_;
  Index offset_;
  Index stride_;
  /// The bytes that the first unit reads, or that all do if they run backwards.
  Span reach_;
};

/// A padding with each unpadded axis merged into the one before it.
struct MergedPad {
  MergedPad(const Shape& input, const Pad& op) {
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      const bool is_padded = op.before[axis] + op.after[axis] > 0;
      if (!is_padded && input[axis] == 1) continue;
      if (is_padded || inner.empty()) {
        inner.push_back(input[axis]);
        before.push_back(op.before[axis]);
        outer.push_back(op.before[axis] + input[axis] + op.after[axis]);
      } else {
        for (Indices* list : {&inner, &before, &outer}) list->back() *= input[axis];
      }
    }
    if (inner.empty()) inner = outer = {1};
    before.resize(inner.size());
  }

  Shape inner;
  Shape outer;
  Indices before;
};

/// Its units are the positions of the first merged axis.
class PadStage final : public Stage {
 public:
  PadStage(const Lowering& lowering, const Node& node, const MergedPad& pad)
      : kernels_(lowering.kernels),
        size_(element_size(lowering.output(node))),
        box_(kernels_, size_, pad.inner, in_bytes(strides_of(pad.inner), size_),
             in_bytes(strides_of(pad.outer), size_)),
        inside_{pad.before[0], pad.before[0] + pad.inner[0]},
        input_bytes_(strides_of(pad.inner)[0] * size_),
        output_bytes_(strides_of(pad.outer)[0] * size_) {
    const Indices strides = strides_of(pad.outer);
    for (std::size_t axis = 1; axis < strides.size(); ++axis) {
      corner_ += pad.before[axis] * strides[axis] * size_;
    }
    kernel = "pad";
    inputs = node.inputs;
    units = pad.outer[0];
    cycles = lowering.cycles(lowering.output(node).bytes(), 0.7);
  }

  Span reads(std::size_t input, Span range) const override {
    if (input == 1) return {0, size_};
    const Span copied = overlap(range);
    return Span{copied.begin - inside_.begin, copied.end - inside_.begin} * input_bytes_;
  }

  void run(const Work& work) const override {
    kernels_.fill(work.input(1), size_, work.output, 1, work.units.size() * output_bytes_ / size_);
    if (const Span copied = overlap(work.units); !copied.empty()) {
      box_(work.input(0), work.output + (copied.begin - work.units.begin) * output_bytes_ + corner_,
           copied.size());
    }
  }

 private:
  Span overlap(Span range) const {
    return {std::clamp(range.begin, inside_.begin, inside_.end),
            std::clamp(range.end, inside_.begin, inside_.end)};
  }

  const KernelSet& kernels_;
  Index size_;
  BoxCopy box_;
  /// The units that hold some of the input.
  Span inside_;
  Index input_bytes_;
  Index output_bytes_;
  Index corner_ = 0;
};

}  // namespace

StagePointer lower_movement(const Lowering& lowering, const Node& node) {
  if (const auto* concat = node.as<Concat>()) {
    return std::make_unique<ConcatStage>(lowering, node, *concat);
  }
  if (const auto* copy = node.as<StridedCopy>()) {
    return std::make_unique<CopyStage>(lowering, node, copy->coalesced());
  }
  if (const auto* pad = node.as<Pad>()) {
    return std::make_unique<PadStage>(lowering, node,
                                      MergedPad(lowering.input(node, 0).shape, *pad));
  }
  return nullptr;
}

}  // namespace isobit::cpu
