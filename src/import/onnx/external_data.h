#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace isobit::onnx {

/// The real path of a file that a model names. A model must not be able to read any file of its
/// user's, so with every link followed, it has to lie in or below the model's folder.
///
/// If the model is itself a link, the folder of its target counts too: loading the target directly
/// would allow the same files. That is how Hugging Face's cache lays out a model and its data.
std::filesystem::path locate_external_data(const std::optional<std::filesystem::path>& model,
                                           std::string_view location);

}  // namespace isobit::onnx
