#include "resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace isobit::cli {
namespace {

/// The consecutive source pixels that make up one result pixel along an axis.
struct Filter {
  std::size_t first = 0;
  std::vector<float> weights;
};

/// Triangles that widen with the reduction, so that every source pixel counts.
std::vector<Filter> filters(std::size_t from, std::size_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double radius = std::max(step, 1.0);
  std::vector<Filter> result(to);
  for (std::size_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step - 0.5;
    auto& [first, weights] = result[i];
    first = static_cast<std::size_t>(std::max(std::floor(centre - radius) + 1, 0.0));
    const auto end = std::min(static_cast<std::size_t>(std::ceil(centre + radius)), from);
    for (std::size_t j = first; j < end; ++j) {
      weights.push_back(static_cast<float>(radius - std::abs(static_cast<double>(j) - centre)));
    }
    const auto total = static_cast<float>(std::accumulate(weights.begin(), weights.end(), 0.0));
    for (float& weight : weights) weight /= total;
  }
  return result;
}

void blend_rows(const Picture& source, const Filter& filter, std::vector<float>& row) {
  row.assign(source.width * Picture::kChannels, 0);
  for (std::size_t tap = 0; tap < filter.weights.size(); ++tap) {
    const std::uint8_t* pixels = source.at(0, filter.first + tap);
    const float weight = filter.weights[tap];
    for (std::size_t i = 0; i < row.size(); ++i) row[i] += weight * static_cast<float>(pixels[i]);
  }
}

void blend_columns(const std::vector<float>& row, const Filter& filter, std::uint8_t* pixel) {
  for (std::size_t channel = 0; channel < Picture::kChannels; ++channel) {
    float sum = 0;
    for (std::size_t tap = 0; tap < filter.weights.size(); ++tap) {
      sum += filter.weights[tap] * row[(filter.first + tap) * Picture::kChannels + channel];
    }
    pixel[channel] = static_cast<std::uint8_t>(std::lround(std::min(sum, 255.0F)));
  }
}

}  // namespace

Picture resize(const Picture& source, std::size_t width, std::size_t height) {
  const std::vector<Filter> across = filters(source.width, width);
  const std::vector<Filter> down = filters(source.height, height);
  Picture result(width, height);
  std::vector<float> row;
  for (std::size_t y = 0; y < height; ++y) {
    blend_rows(source, down[y], row);
    for (std::size_t x = 0; x < width; ++x) blend_columns(row, across[x], result.at(x, y));
  }
  return result;
}

}  // namespace isobit::cli
