#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace isobit::cli {

/// Reads a file or a pipe to its end. Messages leave the path to the caller.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

/// Creates or replaces a regular file in one step: it is complete, or as it was before.
void write_file(const std::filesystem::path& path, std::string_view content);

}  // namespace isobit::cli
