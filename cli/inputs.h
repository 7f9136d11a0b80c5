#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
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
  /// What the sides that a picture decides are rounded to.
  std::int64_t size_multiple = 1;
};

/// What a model tells of how to normalise a picture.
struct NormalizationHints {
  const Normalization* declared;  ///< In its metadata. May be null.
  /// What its quantisation suggests. It may have to run the model.
  std::function<std::optional<Normalization>()> calibrated;
};

struct Input {
  Shape shape;
  std::vector<std::byte> bytes = {};
  std::optional<std::string> file = {};             ///< As the user gave it. Absent for noise.
  std::optional<Normalization> normalization = {};  ///< The one applied, if the file was a picture.
  bool has_pictures_size = false;
};

bool is_float(const TensorInfo& tensor);

/// Whether the input's declared shape allows this one.
bool takes_shape(const TensorInfo& input, const Shape& shape);

std::vector<std::byte> quantized(const TensorInfo& tensor, std::span<const float> real);

/// False for a file that holds neither a picture nor an array.
bool may_be_input(const std::string& argument);

/// The file for each input. An argument is NAME=FILE, or a file for the first input still free.
std::vector<std::optional<std::string>> assign_files(const std::vector<std::string>& arguments,
                                                     const std::vector<TensorInfo>& inputs,
                                                     bool allows_fewer);

/// Turns a picture, a .npy file or a number into `tensor`, in a shape that its declared one allows.
Input read_input(const std::string& path, const TensorInfo& tensor, const InputOptions& options,
                 const NormalizationHints& hints, Notes& notes);

}  // namespace isobit::cli
