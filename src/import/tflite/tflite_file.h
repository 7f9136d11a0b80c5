#pragma once

#include "import/model_file.h"

namespace isobit::tflite {

bool has_identifier(std::span<const std::byte> bytes);

/// Verifies the whole flatbuffer, and refuses a model with ops that we lack, listing them all.
std::unique_ptr<const ModelFile> open(const SharedBytes& bytes, const ImportSettings& settings);

}  // namespace isobit::tflite
