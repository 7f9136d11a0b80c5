#pragma once

// Float depthwise filters of 3x3 and 5x5. One vector of channels slides along a row with its
// weights in registers. Each input column is loaded once, and added to every output that it
// touches.

#include "devices/cpu/kernels/primitives.h"

namespace isobit::cpu::ISOBIT_ISA {

template <int kSize, int kStride, int kRows>
HWY_NOINLINE void slide_floats(const Sliding& arguments) {
  /// The outputs of a row that are in progress. The oldest comes first.
  constexpr int kOpen = (kSize + kStride - 1) / kStride;
  constexpr int kInputRows = kSize + kRows - 1;
  const std::byte* inputs[kInputRows];
  std::byte* outputs[kRows];
  unroll<kInputRows>([&](auto r) ISOBIT_INLINE { inputs[r] = arguments.inputs[r][0]; });
  unroll<kRows>([&](auto r) ISOBIT_INLINE { outputs[r] = arguments.outputs[r][0]; });
  const Index input_step = arguments.input_step;
  const Index output_step = arguments.output_step;
  const Index width = arguments.width;
  const auto row_bytes = static_cast<std::uint64_t>(arguments.row_bytes);

  for (Index block = 0; block < arguments.blocks; ++block) {
    const std::byte* packed = arguments.packed + block * (1 + kSize * kSize) * kVectorBytes;
    F32 weights[kSize * kSize];
    unroll<kSize * kSize>(
        [&](auto i) ISOBIT_INLINE { weights[i] = load(kF32, packed + (1 + i) * kVectorBytes); });
    F32 sums[kOpen][kRows];
    unroll<kOpen * kRows>([&](auto i)
                              ISOBIT_INLINE { sums[i / kRows][i % kRows] = load(kF32, packed); });

    Index source = arguments.input_offset + block * kVectorBytes;
    Index target = arguments.output_offset + block * kVectorBytes;
    for (Index x = 1 - kOpen; x < width; ++x) {
      unroll<kStride>([&](auto phase) ISOBIT_INLINE {
        const Index offset = source;
        source += input_step;
        if (HWY_UNLIKELY(static_cast<std::uint64_t>(offset) >= row_bytes)) return;
        unroll<kInputRows>([&](auto r) ISOBIT_INLINE {
          const F32 value = load(kF32, inputs[r] + offset);
          unroll<kOpen * kRows>([&](auto i) ISOBIT_INLINE {
            constexpr int kTapRow = r - i % kRows;
            constexpr int kTapColumn = (kOpen - 1 - i / kRows) * kStride + phase;
            if constexpr (kTapRow >= 0 && kTapRow < kSize && kTapColumn < kSize) {
              F32& sum = sums[i / kRows][i % kRows];
              sum = hn::MulAdd(value, weights[kTapRow * kSize + kTapColumn], sum);
            }
          });
        });
      });
      if (HWY_LIKELY(x >= 0)) {
        unroll<kRows>([&](auto r) ISOBIT_INLINE {
          store(kF32,
                at_most(at_least(sums[0][r], hn::Set(kF32, arguments.low)),
                        hn::Set(kF32, arguments.high)),
                outputs[r] + target);
        });
        target += output_step;
      }
      unroll<kRows>([&](auto r) ISOBIT_INLINE {
        unroll<kOpen - 1>([&](auto i) ISOBIT_INLINE { sums[i][r] = sums[i + 1][r]; });
        sums[kOpen - 1][r] = load(kF32, packed);
      });
    }
  }
}

inline void float_sliding_depthwise(const Sliding& job) {
  if (job.size == 5)
    return job.stride == 1 ? slide_floats<5, 1, 1>(job) : slide_floats<5, 2, 1>(job);
  if (job.stride == 2) return slide_floats<3, 2, 1>(job);
  return job.has_second_row ? slide_floats<3, 1, 2>(job) : slide_floats<3, 1, 1>(job);
}

}  // namespace isobit::cpu::ISOBIT_ISA
