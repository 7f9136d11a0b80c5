#pragma once

// Softmax and normalisation along lines of 8-bit values.

#include "devices/cpu/kernels/quantized_maps.h"

namespace isobit::cpu::ISOBIT_ISA {

inline std::int64_t exponentials(const std::byte* line, Index length, const std::uint8_t* planes,
                                 std::byte* words) {
  // Offset so that the order is that of unsigned bytes, and a missing lane is the least.
  const auto ordered = [&](Index start, Index count) ISOBIT_INLINE {
    const auto bytes = hn::BitCast(kU8, load(kQ8, line + start, count));
    if constexpr (!std::is_signed_v<Activation>) return bytes;
    return hn::IfThenElseZero(hn::FirstN(kU8, count), hn::Xor(bytes, hn::Set(kU8, 0x80)));
  };
  auto greatest = hn::Zero(kU8);
  for_each_block<kVectorBytes>(length, [&](Index start, Index count) ISOBIT_INLINE {
    greatest = hn::Max(greatest, ordered(start, count));
  });
  // The greatest word has the greatest byte on top, once each word's bytes have been moved there.
  auto folded = hn::Max(greatest, hn::BitCast(kU8, hn::ShiftLeft<8>(hn::BitCast(kU32, greatest))));
  folded = hn::Max(folded, hn::BitCast(kU8, hn::ShiftLeft<16>(hn::BitCast(kU32, folded))));
  greatest = hn::Set(kU8, static_cast<std::uint8_t>(
                              hn::GetLane(hn::MaxOfLanes(kU32, hn::BitCast(kU32, folded))) >> 24));

  const hn::ScalableTag<std::uint64_t> wide;
  auto sums = hn::Zero(wide);
  for_each_block<kVectorBytes>(length, [&](Index start, Index count) ISOBIT_INLINE {
    const Q8 distances = hn::BitCast(kQ8, hn::Sub(greatest, ordered(start, count)));
    Q8 bytes[3];
    unroll<3>([&](auto i) ISOBIT_INLINE {
      const Q8 found =
          hn::IfThenElseZero(hn::FirstN(kQ8, count), ByteTable(planes + 256 * i)(distances));
      sums = hn::Add(sums, hn::ShiftLeft<8 * i>(hn::SumsOf8(hn::BitCast(kU8, found))));
      bytes[i] = before_unpacking(found);
    });
    interleave(bytes[0], bytes[1], bytes[2], hn::Zero(kQ8), [&](int i, I32 entries) ISOBIT_INLINE {
      store(kI32, entries, words + 4 * start + i * kVectorBytes);
    });
  });
  return static_cast<std::int64_t>(hn::GetLane(hn::SumOfLanes(wide, sums)));
}

/// Follows the `Normalize` op's formula step by step, as it is exact.
inline void quantized_normalize(const Normalization& arguments) {
  const Normalization job = arguments;
  const auto size = static_cast<float>(job.length);
  for (Index line = 0; line < job.lines; ++line) {
    const auto centred = [&](Index start, Index count) ISOBIT_INLINE {
      const I32 stored = load_widened(job.input + line * job.length + start, count);
      return hn::IfThenElseZero(hn::FirstN(kI32, count),
                                hn::Sub(stored, hn::Set(kI32, job.zero_point)));
    };
    I32 sums = hn::Zero(kI32);
    I32 squares = hn::Zero(kI32);
    for_each_block<kLanes>(job.length, [&](Index start, Index count) ISOBIT_INLINE {
      const I32 steps = centred(start, count);
      sums = hn::Add(sums, steps);
      squares = hn::Add(squares, hn::Mul(steps, steps));
    });
    const Index sum = job.centres ? hn::GetLane(hn::SumOfLanes(kI32, sums)) : 0;
    const Index spread = job.length * hn::GetLane(hn::SumOfLanes(kI32, squares)) - sum * sum;
    const float variance = static_cast<float>(spread) / size / size;
    const F32 mean = hn::Set(kF32, static_cast<float>(sum) / size);
    const F32 factor =
        hn::Div(hn::Set(kF32, job.scale),
                hn::Sqrt(hn::Set(kF32, variance * job.scale * job.scale + job.epsilon)));
    for_each_block<kLanes>(job.length, [&](Index start, Index count) ISOBIT_INLINE {
      const F32 unit = hn::Mul(hn::Sub(hn::ConvertTo(kF32, centred(start, count)), mean), factor);
      store(kF32,
            hn::Add(hn::Mul(unit, load(kF32, job.gain + 4 * start, count)),
                    load(kF32, job.bias + 4 * start, count)),
            job.output + 4 * (line * job.length + start), count);
    });
  }
}

}  // namespace isobit::cpu::ISOBIT_ISA
