#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "notes.h"

namespace isobit::cli {

/// One for each class, and empty for a class without a name.
using Labels = std::vector<std::string>;

constexpr std::size_t kMaxLabelFileBytes = std::size_t{16} << 20;

/// Reads one label a line, with or without leading indices. Throws if the lines cannot be matched
/// to `classes` classes, as a shift by one would give plausible and wrong answers.
Labels parse_labels(std::string_view text, std::size_t classes, Notes& notes);

}  // namespace isobit::cli
