#pragma once

#include "graph/graph.h"

// Rewrites that hold for every device. None but the first changes the bytes of an exact node.
// Rewrites that hold for every device. Only the two that say so change a result.

namespace isobit {

/// Runs the passes below in order, and verifies the result.
void optimize(Graph& graph);

/// Turns dequantise, float op, quantise into the integer op. That rounds as the op does, so a
/// result may move by one step, alike on every device.
void fold_quantization(Graph& graph);

/// Merges chains of copies and reshapes, and moves transposes towards the outputs until they
/// meet their inverses.
void simplify_layout(Graph& graph);

/// Moves clamps and zero padding into the ops beside them, and turns a pool over a whole image
/// into a reduction.
void fold_neighbors(Graph& graph);

/// Makes one table of each chain of elementwise ops from a narrow value to a narrow value, and
/// drops or simplifies the tables that only copy or clamp.
void tabulate(Graph& graph);

/// Folds constant scales and offsets into float convolutions and normalisations, and makes one op
/// of each activation or normalisation that an exporter has spelled out. That changes roundings,
/// alike on every device.
void fuse_float(Graph& graph);

/// Stores every quantised 8-bit activation as `storage`, Int8 or UInt8, shifting by 128 where the
/// graph's inputs and outputs have the other. Leaves those shifts as tables.
void store_activations_as(Graph& graph, DType storage);

/// A graph that runs `batch` entries at once, each as `single` does. The chosen inputs and all the
/// outputs have the batch as their first dimension, in place of a 1 or before the others. Throws,
/// naming it, at a node for which that cannot be done.
Graph add_batch(const Graph& single, const std::vector<bool>& is_batched, Index batch);

}  // namespace isobit
