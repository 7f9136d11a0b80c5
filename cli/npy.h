#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "isobit/tensor.h"

namespace isobit::cli {

struct Array {
  std::string dtype;  ///< NumPy's name for it, which may be no `DType`, such as "float64".
  Shape shape;
  std::vector<std::byte> bytes;  ///< Row-major, in this machine's byte order.
};

bool is_npy(std::string_view file);

/// Reads versions 1 to 3 of the format, in either byte order and either memory order.
Array decode_npy(std::string_view file);

std::string encode_npy(const TensorInfo& tensor, std::span<const std::byte> bytes);

}  // namespace isobit::cli
