#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "isobit/report.h"

namespace isobit::cli {

/// Whether the shapes are the same but for axes of size 1.
bool are_comparable(const TensorInfo& a, const TensorInfo& b);

struct Partner {
  std::size_t index;
  bool is_by_name;
};

/// For each of `actual`, the layer of `expected` that computes the same thing, if there is one.
/// Layers pair by the names of their nodes, and where those tell nothing, by order and shape.
std::vector<std::optional<Partner>> pair_layers(const std::vector<LayerOutput>& expected,
                                                const std::vector<LayerOutput>& actual);

}  // namespace isobit::cli
