#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>

#include "isobit/model.h"
#include "normalization.h"
#include "notes.h"

namespace isobit::cli {

/// What a model's metadata says, by the position of the input or output.
struct Metadata {
  std::map<std::size_t, Normalization> normalizations;
  std::map<std::size_t, std::string> label_files;  ///< Names for `read_packed_file`.
  bool bgr = false;
};

/// Empty if the model has none. Damaged metadata is left out with a note: the model runs without.
Metadata read_metadata(const Model& model, Notes& notes);

/// A member of the zip archive that is appended to a model's file.
std::string read_packed_file(const std::filesystem::path& model, const std::string& name,
                             std::size_t max_bytes);

}  // namespace isobit::cli
