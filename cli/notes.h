#pragma once

#include <string>
#include <vector>

namespace isobit::cli {

/// What the command assumed or worked around, to be shown with the result.
using Notes = std::vector<std::string>;

}  // namespace isobit::cli
