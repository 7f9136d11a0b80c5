#pragma once

#include "import/model_file.h"

namespace isobit::onnx {

/// ONNX has no identifier, but every writer starts with the field of the format's version.
bool has_first_field(std::span<const std::byte> bytes);

std::unique_ptr<const ModelFile> open(const SharedBytes& bytes, const ImportSettings& settings);

}  // namespace isobit::onnx
