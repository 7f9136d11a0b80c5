#pragma once

#include "import/tflite/reader.h"

namespace isobit::tflite {

/// Whether a tensor's data is sparse, or has several values to a byte.
bool is_compressed(const wire::Tensor& tensor);

/// The data of such a tensor, laid out as `type_of` says.
SharedBytes decompress(const wire::Tensor& tensor, SharedBytes stored);

}  // namespace isobit::tflite
