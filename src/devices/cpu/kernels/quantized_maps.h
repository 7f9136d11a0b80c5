#pragma once

// Flat elementwise kernels with 8-bit inputs or outputs. Each is a `MapKernel`.

#include "devices/cpu/kernels/requantize.h"

namespace isobit::cpu::ISOBIT_ISA {

/// Stores the activations for `steps_of(start, count)`, which gives a vector of output steps as
/// words or as floats.
template <class StepsOf>
HWY_INLINE void map_to_activations(const Saturation& saturation, std::byte* output, Index total,
                                   const StepsOf& steps_of) {
  const Requantizer requantizer(saturation);
  for_each_block<kVectorBytes>(total, [&](Index start, Index count) ISOBIT_INLINE {
    decltype(steps_of(0, 0)) steps[4];
    unroll<4>([&](auto i) ISOBIT_INLINE {
      steps[i] = i * kLanes < count ? steps_of(start + i * kLanes, count - i * kLanes) : steps[0];
    });
    store(kQ8, requantizer.finish(steps), output + start, count);
  });
}

template <class BytesOf>
HWY_INLINE void map_bytes(std::byte* output, Index total, const BytesOf& bytes_of) {
  for_each_block<kVectorBytes>(total, [&](Index start, Index count) ISOBIT_INLINE {
    store(kQ8, bytes_of(start, count), output + start, count);
  });
}

inline void add(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
                Index total) {
  const std::byte* a = inputs[0];
  const std::byte* b = inputs[1];
  const I32 first = hn::Set(kI32, p.first);
  const I32 second = hn::Set(kI32, p.second);
  const int shift = p.shift;
  const I32 bias =
      hn::Set(kI32, (1 << (shift - 1)) - p.first * p.zero_points[0] - p.second * p.zero_points[1]);
  map_to_activations(p.saturation, output, total, [&](Index start, Index count) ISOBIT_INLINE {
    const I32 mixed = hn::Add(hn::Mul(load_widened(a + start, count), first),
                              hn::Mul(load_widened(b + start, count), second));
    return hn::ShiftRightSame(hn::Add(mixed, bias), shift);
  });
}

inline void multiply(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
                     Index total) {
  const std::byte* a = inputs[0];
  const std::byte* b = inputs[1];
  const I32 a_zero = hn::Set(kI32, p.zero_points[0]);
  const I32 b_zero = hn::Set(kI32, p.zero_points[1]);
  const F32 multiplier = hn::Set(kF32, p.scale);
  map_to_activations(p.saturation, output, total, [&](Index start, Index count) ISOBIT_INLINE {
    return scaled(hn::Mul(hn::Sub(load_widened(a + start, count), a_zero),
                          hn::Sub(load_widened(b + start, count), b_zero)),
                  multiplier);
  });
}

template <bool kGreatest>
void extreme(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
             Index total) {
  const std::byte* a = inputs[0];
  const std::byte* b = inputs[1];
  const Requantizer requantizer(p.saturation);
  map_bytes(output, total, [&](Index start, Index count) ISOBIT_INLINE {
    const Q8 x = load(kQ8, a + start, count);
    const Q8 y = load(kQ8, b + start, count);
    return requantizer.clamp(kGreatest ? hn::Max(x, y) : hn::Min(x, y));
  });
}

inline void look_up(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
                    Index total) {
  // A copy that no store can alias, and so may live in registers.
  std::uint8_t entries[256];
  std::memcpy(entries, p.table, sizeof(entries));
  const ByteTable table(entries);
  const std::byte* keys = inputs[0];
  map_bytes(output, total, [&](Index start, Index count) ISOBIT_INLINE {
    return table(load(kQ8, keys + start, count));
  });
}

inline void flip_sign(const MapParameters& /*p*/, const std::byte* const* inputs, std::byte* output,
                      Index total) {
  const std::byte* input = inputs[0];
  map_bytes(output, total, [&](Index start, Index count) ISOBIT_INLINE {
    return hn::Xor(load(kQ8, input + start, count), hn::BitCast(kQ8, hn::Set(kU8, 0x80)));
  });
}

template <bool kTiesAway>
void quantize(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
              Index total) {
  const std::byte* input = inputs[0];
  const F32 scale = hn::Set(kF32, p.scale);
  const F32 limit = hn::Set(kF32, 1024);
  map_to_activations(p.saturation, output, total, [&](Index start, Index count) ISOBIT_INLINE {
    F32 steps = hn::Div(load(kF32, input + 4 * start, count), scale);
    steps = hn::Min(hn::Max(hn::IfThenZeroElse(hn::IsNaN(steps), steps), hn::Neg(limit)), limit);
    if constexpr (kTiesAway) {
      // Adding the last float below one half carries exactly the ties and what lies beyond them.
      steps = hn::Trunc(hn::Add(steps, hn::CopySign(hn::Set(kF32, 0x1.fffffep-2F), steps)));
    }
    return round_to_words(steps);
  });
}

inline void requantize(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
                       Index total) {
  const std::byte* sums = inputs[0];
  const F32 multiplier = hn::Set(kF32, p.scale);
  map_to_activations(p.saturation, output, total, [&](Index start, Index count) ISOBIT_INLINE {
    return scaled(load(kI32, sums + 4 * start, count), multiplier);
  });
}

}  // namespace isobit::cpu::ISOBIT_ISA
