#pragma once

#include <string_view>

#include "inputs.h"

namespace isobit::cli {

/// Decodes, resizes and normalises a picture's file. The arguments are those of `read_input`.
Input from_picture(std::string_view file, const TensorInfo& tensor, const InputOptions& options,
                   const NormalizationHints& hints, Notes& notes);

}  // namespace isobit::cli
