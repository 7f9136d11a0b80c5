#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "notes.h"

namespace isobit::cli {

/// Rows from the top, with 8 bits each of red, green and blue.
struct Picture {
  static constexpr std::size_t kChannels = 3;

  Picture(std::size_t columns, std::size_t rows)
      : width(columns), height(rows), pixels(columns * rows * kChannels) {}

  std::uint8_t* at(std::size_t x, std::size_t y) { return &pixels[(y * width + x) * kChannels]; }
  const std::uint8_t* at(std::size_t x, std::size_t y) const {
    return &pixels[(y * width + x) * kChannels];
  }

  std::size_t width;
  std::size_t height;
  std::vector<std::uint8_t> pixels;
};

/// Whether the content is JPEG, PNG or BMP.
bool is_picture(std::string_view file);

/// The picture as a viewer shows it: upright, and on white where it is transparent.
Picture decode_picture(std::string_view file, Notes& notes);

}  // namespace isobit::cli
