#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "graph/type.h"

// The scalar rules behind every quantised op. docs/numerics.md states them for users.

namespace isobit {

/// The limits of a fused activation. For a quantised value they count steps from the zero point.
struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  /// NaN passes through. If the bounds cross, `high` wins.
  template <class Number>
  Number apply(Number number) const {
    return std::min<Number>(std::max<Number>(number, low), high);
  }

  /// The bounds that do what these and then `outer` do.
  Bounds then(const Bounds& outer) const {
    return {outer.apply(std::min(low, high)), outer.apply(high)};
  }

  bool operator==(const Bounds&) const = default;
};

/// Adds the zero point to a whole number of steps, and saturates. NaN gives the zero point.
inline std::int64_t saturate(double steps, const Element& element, Index channel = 0) {
  const double stored = (std::isnan(steps) ? 0 : steps) + element.zero_point(channel);
  // 2^63 - 1024 is the last double that converts to int64.
  const double top = std::min(static_cast<double>(highest(element.dtype)), 0x1p63 - 1024);
  return static_cast<std::int64_t>(
      std::clamp(stored, static_cast<double>(lowest(element.dtype)), top));
}

/// Keeps a ratio of scales finite, so that a sum of zero never becomes NaN.
inline float finite(float multiplier) {
  return std::min(multiplier, std::numeric_limits<float>::max());
}

/// The multiplier for a product of two quantised values.
inline float product_multiplier(float a, float b, float output) { return finite(a * b / output); }

/// clamp(round_half_even(float32(sum) * multiplier) + zero_point)
inline std::int64_t requantize(std::int64_t sum, float multiplier, const Element& output,
                               const Bounds& bounds = {}) {
  return saturate(bounds.apply(std::rint(static_cast<float>(sum) * multiplier)), output);
}

/// A real value as a whole number of steps, by a true division.
inline float to_steps(float real, float scale, Ties ties) {
  const float quotient = real / scale;
  return ties == Ties::ToEven ? std::rint(quotient) : std::round(quotient);
}

/// The uint8 encoding that just covers zero and a row's values, for quantising it on the fly.
struct DynamicRange {
  DynamicRange() = default;
  DynamicRange(float least, float greatest) {
    const float low = std::min(least, 0.0F);
    scale = std::max((std::max(greatest, 0.0F) - low) / 255, std::numeric_limits<float>::min());
    const float steps = std::rint(-low / scale);
    zero_point = steps > 0 ? static_cast<std::int32_t>(std::min(steps, 255.0F)) : 0;
  }

  float scale = 1;
  std::int32_t zero_point = 0;
};

/// The fixed-point form of a * x + b * y, which quantised addition and subtraction use:
/// (first * x + second * y + half) >> shift. The larger multiplier has 21 bits, so that the sum
/// for 8-bit operands fits 32.
struct LinearMix {
  LinearMix(float a, float b) {
    int exponent = 0;
    std::frexp(finite(std::max(std::abs(a), std::abs(b))), &exponent);
    shift = std::clamp(21 - exponent, 1, 30);
    const auto fixed = [&](float ratio) {
      return static_cast<std::int32_t>(
          std::clamp(std::rint(std::ldexp(ratio, shift)), -0x1p21F, 0x1p21F));
    };
    first = fixed(a);
    second = fixed(b);
  }

  std::int64_t operator()(std::int64_t x, std::int64_t y) const {
    return (first * x + second * y + (std::int64_t{1} << (shift - 1))) >> shift;
  }

  std::int32_t first = 0;
  std::int32_t second = 0;
  int shift = 0;
};

}  // namespace isobit
