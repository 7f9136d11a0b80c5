#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "isobit/tensor.h"
#include "normalization.h"
#include "notes.h"

namespace isobit::cli {

struct InputOptions {
  std::vector<float> mean;  ///< Empty unless the user gave it, as is `std`.
  std::vector<float> std;
  bool bgr = false;
  bool quantize = false;
};

struct Input {
  std::vector<std::byte> bytes;
  std::optional<Normalization> normalization;  ///< The one applied, if the file was a picture.
};

/// The file for each input. An argument is NAME=FILE, or a file for the first input still free.
std::vector<std::string> assign_files(const std::vector<std::string>& arguments,
                                      const std::vector<TensorInfo>& inputs);

/// Turns a picture or a .npy file into `tensor`. `declared` is the normalisation in the model's
/// metadata, or null.
Input read_input(const std::string& path, const TensorInfo& tensor, const InputOptions& options,
                 const Normalization* declared, Notes& notes);

}  // namespace isobit::cli
