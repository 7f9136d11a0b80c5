#pragma once

// Kernels for quantised tensors of which some have 16 bits. Each takes every mix of widths.

#include "devices/cpu/kernels/plain_maps.h"
#include "devices/cpu/kernels/quantized_images.h"

namespace isobit::cpu::ISOBIT_ISA {

HWY_INLINE I32 load_stored(bool is_wide, const std::byte* memory, Index start, Index count) {
  return is_wide ? load_words<std::int16_t>(memory, start, count)
                 : load_words<Activation>(memory, start, count);
}

/// Stores `steps_of(start, count)`, a vector of output steps as words or floats, in either width.
template <class StepsOf>
HWY_INLINE void map_to_stored(const MapParameters& p, std::byte* output, Index total,
                              const StepsOf& steps_of) {
  const WideRequantizer requantizer(p.saturation);
  const bool is_wide = p.is_wide[2];
  for_each_block<kLanes>(total, [&](Index start, Index count) ISOBIT_INLINE {
    const I32 stored = requantizer.finish(steps_of(start, count));
    if (is_wide) {
      store(kHalfI16, hn::DemoteTo(kHalfI16, stored), output + 2 * start, count);
    } else {
      store(kQuarterQ8, hn::DemoteTo(kQuarterQ8, stored), output + start, count);
    }
  });
}

HWY_INLINE I32 load_centred(const MapParameters& p, const std::byte* const* inputs, int i,
                            Index start, Index count) {
  return hn::Sub(load_stored(p.is_wide[i], inputs[i], start, count),
                 hn::Set(kI32, p.zero_points[i]));
}

/// The sum needs 39 bits, so the multipliers are taken in two parts.
inline void wide_add(const MapParameters& parameters, const std::byte* const* inputs,
                     std::byte* output, Index total) {
  const MapParameters p = parameters;
  constexpr int kLow = (1 << kWideAddSplit) - 1;
  map_to_stored(p, output, total, [&](Index start, Index count) ISOBIT_INLINE {
    const I32 a = load_centred(p, inputs, 0, start, count);
    const I32 b = load_centred(p, inputs, 1, start, count);
    const auto mix = [&](std::int32_t first, std::int32_t second) ISOBIT_INLINE {
      return hn::Add(hn::Mul(a, hn::Set(kI32, first)), hn::Mul(b, hn::Set(kI32, second)));
    };
    const I32 sum = hn::Add(mix(p.first >> kWideAddSplit, p.second >> kWideAddSplit),
                            hn::ShiftRight<kWideAddSplit>(mix(p.first & kLow, p.second & kLow)));
    const int shift = p.shift - kWideAddSplit;
    return hn::ShiftRightSame(hn::Add(sum, hn::Set(kI32, 1 << (shift - 1))), shift);
  });
}

/// Both factors are exact as floats, so their product rounds once, as the integer product would.
inline void wide_multiply(const MapParameters& parameters, const std::byte* const* inputs,
                          std::byte* output, Index total) {
  const MapParameters p = parameters;
  map_to_stored(p, output, total, [&](Index start, Index count) ISOBIT_INLINE {
    const F32 factor = hn::ConvertTo(kF32, load_centred(p, inputs, 1, start, count));
    return hn::Mul(scaled(load_centred(p, inputs, 0, start, count), factor), splat(p.scale));
  });
}

inline void wide_requantize(const MapParameters& parameters, const std::byte* const* inputs,
                            std::byte* output, Index total) {
  const MapParameters p = parameters;
  map_to_stored(p, output, total, [&](Index start, Index count) ISOBIT_INLINE {
    return scaled(load_centred(p, inputs, 0, start, count), splat(p.scale));
  });
}

template <class Key, class Entry>
void look_up_each(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
                  Index total) {
  const std::byte* keys = inputs[0];
  const std::uint8_t* table = p.table;
  for (Index i = 0; i < total; ++i) {
    const Index place = Index{read<Key>(keys + i * sizeof(Key))} - hwy::LimitsMin<Key>();
    std::memcpy(output + i * sizeof(Entry), table + place * sizeof(Entry), sizeof(Entry));
  }
}

/// As the 8-bit `average`, from int16 to int16.
inline void wide_average(const Patch& patch, std::int32_t bias, float multiplier,
                         const Saturation& saturation, std::byte* output) {
  map_to_stored({.saturation = saturation, .is_wide = {true, true, true}}, output, patch.channels,
                [&](Index start, Index count) ISOBIT_INLINE {
                  I32 sum = hn::Set(kI32, bias);
                  for_each_cell(patch, [&](const std::byte* cell) ISOBIT_INLINE {
                    sum = hn::Add(sum, load_words<std::int16_t>(cell, start, count));
                  });
                  return scaled(sum, splat(multiplier));
                });
}

}  // namespace isobit::cpu::ISOBIT_ISA
