#pragma once

#include "passes/rewriter.h"

// What the steps of `fold_quantization` share.

namespace isobit {

/// The quantised value that a float x is the dequantised form of. Only a constant may have
/// per-channel scales.
std::optional<ValueId> quantized_source(Rewriter& r, ValueId x);

/// The same, if it is an activation.
std::optional<ValueId> quantized_activation(Rewriter& r, ValueId x);

/// Whether each element of the result is one of the first input's, chosen by place or by order, so
/// that the op commutes with quantising and dequantising.
bool only_picks(const Rewriter& r, const Node& node);

/// Moves dequantising after the ops that do not need real values. Rounds nothing.
void sink_dequantization(Graph& graph);

}  // namespace isobit
