#pragma once

#include <memory>

#include "devices/cpu/kernels/kernel_set.h"
#include "devices/cpu/stage.h"

namespace isobit::cpu {

inline constexpr DType kActivationType = dtype_of<Activation>();

/// What turning a node into a stage draws on.
struct Lowering {
  const Graph& graph;
  const KernelSet& kernels;

  const Type& input(const Node& node, std::size_t i) const { return graph.type(node.inputs[i]); }
  const Type& output(const Node& node) const { return graph.type(node.output); }
  SharedBytes constant(ValueId value) const { return graph.values[value].constant->bytes(); }

  Index vector_bytes() const { return Index{4} * kernels.lanes; }
  /// An estimate for a flat pass over `elements`, at `vector_cycles` for each vector of words.
  double cycles(Index elements, double vector_cycles) const {
    return static_cast<double>(elements) / kernels.lanes * vector_cycles;
  }
};

using StagePointer = std::unique_ptr<Stage>;

/// Null if the node has no fast kernel.
StagePointer lower(const Lowering& lowering, const Node& node);

// Each family of ops takes the nodes that it has a kernel for, and returns null for the rest.
StagePointer lower_dense_conv(const Lowering& lowering, const Node& node);
StagePointer lower_depthwise_conv(const Lowering& lowering, const Node& node);
StagePointer lower_sliding_depthwise(const Lowering& lowering, const Node& node);
StagePointer lower_dynamic_linear(const Lowering& lowering, const Node& node);
StagePointer lower_matmul(const Lowering& lowering, const Node& node);
StagePointer lower_winograd(const Lowering& lowering, const Node& node);
StagePointer lower_elementwise(const Lowering& lowering, const Node& node);
StagePointer lower_movement(const Lowering& lowering, const Node& node);
StagePointer lower_pool(const Lowering& lowering, const Node& node);
StagePointer lower_reduction(const Lowering& lowering, const Node& node);
StagePointer lower_resize(const Lowering& lowering, const Node& node);

/// Whether the 8-bit kernels can read or write it.
inline bool is_q8(const Type& type) {
  return type.dtype() == kActivationType && type.element.per_tensor();
}

inline bool is_q16(const Type& type) {
  return type.dtype() == DType::Int16 && type.element.per_tensor();
}

inline bool is_f32(const Type& type) { return type.dtype() == DType::Float32; }

/// `multiplier` is the largest that will scale a sum.
Saturation saturation_for(const Element& output, const Bounds& bounds = {}, float multiplier = 0);

}  // namespace isobit::cpu
