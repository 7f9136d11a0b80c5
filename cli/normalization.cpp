#include "normalization.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "failure.h"
#include "inputs.h"

namespace isobit::cli {
namespace {

constexpr float kWhite = 255;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

Normalization zero_to_one() { return {{0}, {kWhite}}; }
Normalization minus_one_to_one() { return {{127.5F}, {127.5F}}; }
Normalization torchvision() { return {{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}}; }

struct Range {
  float low;
  float high;

  float width() const { return high - low; }
};

/// The real values that `input` can hold.
Range range_of(const TensorInfo& input) {
  std::array<float, 2> ends = {-kInfinity, kInfinity};
  alignas(8) std::array<std::byte, 16> buffer{};
  const auto stored = std::span(buffer).first(ends.size() * size_of(input.dtype));
  input.quantize(ends, stored);
  input.dequantize(stored, ends);
  return {ends[0], ends[1]};
}

Range range_of(const Normalization& normalization, std::size_t channels) {
  Range range{kInfinity, -kInfinity};
  for (std::size_t channel = 0; channel < channels; ++channel) {
    range.low = std::min(range.low, normalization.apply(0, channel));
    range.high = std::max(range.high, normalization.apply(kWhite, channel));
  }
  return range;
}

bool nearly_equal(Range a, Range b) {
  const float tolerance = 0.02F * a.width();
  return std::abs(a.low - b.low) < tolerance && std::abs(a.high - b.high) < tolerance;
}

}  // namespace

void Normalization::check(std::size_t channels) const {
  for (const std::size_t count : {mean.size(), std.size()}) {
    if (count != 1 && count != channels) {
      fail("the mean and std need one value, or one for each of the {} channels, not {}", channels,
           count);
    }
  }
  const auto finite = [](float value) { return std::isfinite(value); };
  const auto positive = [](float value) { return std::isfinite(value) && value > 0; };
  if (!std::ranges::all_of(mean, finite) || !std::ranges::all_of(std, positive)) {
    fail("the mean must be finite and the std positive, but they are {}", text());
  }
}

std::string Normalization::text() const {
  return fmt::format("--mean {:g} --std {:g}", fmt::join(mean, ","), fmt::join(std, ","));
}

Normalization assume_normalization(const TensorInfo& input, std::size_t channels,
                                   bool channels_first) {
  if (is_float(input)) {
    // The layout is the only hint, and tells of the framework that the model came from.
    if (channels == 1) return zero_to_one();
    return channels_first ? torchvision() : minus_one_to_one();
  }
  if (input.scale == 0) return input.dtype == DType::Int8 ? Normalization{{128}} : Normalization{};

  // A quantised input was calibrated on real pictures, so its range runs from black to white.
  const Range range = range_of(input);
  if (channels == 3 && nearly_equal(range, range_of(torchvision(), channels))) return torchvision();
  const float std = kWhite / range.width();
  return {{std::abs(range.low) * std}, {std}};
}

std::optional<Normalization> usual_normalization(const TensorInfo& quantized) {
  for (const Normalization& usual :
       {Normalization(), zero_to_one(), minus_one_to_one(), torchvision()}) {
    if (nearly_equal(range_of(quantized), range_of(usual, usual.mean.size()))) return usual;
  }
  return {};
}

bool saturates(const Normalization& normalization, const TensorInfo& input, std::size_t channels) {
  const Range wanted = range_of(normalization, channels);
  const Range held = range_of(input);
  const Range kept{std::max(wanted.low, held.low), std::min(wanted.high, held.high)};
  return kept.width() < 0.9F * wanted.width();
}

}  // namespace isobit::cli
