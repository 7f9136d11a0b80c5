#pragma once

#include <optional>

#include "devices/cpu/stages/lowering.h"

namespace isobit::cpu {

/// A flat kernel with its constants.
struct Map {
  std::string name;
  MapKernel kernel = nullptr;
  /// For each vector of words.
  double cycles = 1;
  MapParameters parameters;
  SharedBytes table;
};

/// The kernel for an elementwise node, if there is one.
std::optional<Map> choose_map(const Lowering& lowering, const Node& node);

}  // namespace isobit::cpu
