#pragma once

// The 3x3 depthwise kernel. It weaves each input column once, in registers, and slides along a row.
// Channels stay in the order that interleaving leaves them in, and the final packs undo it.

#include "devices/cpu/kernels/requantize.h"

namespace isobit::cpu::ISOBIT_ISA {

/// A vector whose `kSegments` equal parts come from as many rows.
template <int kSegments, class D>
HWY_INLINE hn::Vec<D> load_segments(D tag, const std::byte* const* rows, Index offset) {
  if constexpr (kSegments == 1) {
    return load(tag, rows[0] + offset);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_segments<kSegments / 2>(half, rows + kSegments / 2, offset),
                       load_segments<kSegments / 2>(half, rows, offset));
  }
}

template <int kSegments, class D>
HWY_INLINE void store_segments(D tag, hn::Vec<D> vector, std::byte* const* rows, Index offset) {
  if constexpr (kSegments == 1) {
    store(tag, vector, rows[0] + offset);
  } else {
    const hn::Half<D> half;
    store_segments<kSegments / 2>(half, hn::LowerHalf(half, vector), rows, offset);
    store_segments<kSegments / 2>(half, hn::UpperHalf(half, vector), rows + kSegments / 2, offset);
  }
}

/// Each word holds one channel of four rows.
struct WovenColumn {
  Dot::Operand words[4];
};

template <int kStride, int kSegments, bool kPlain>
HWY_NOINLINE void slide_blocks(const Sliding& arguments) {
  constexpr int kOutputRows = kStride == 1 ? 2 : 1;
  constexpr int kInputRows = 2 + kOutputRows;
  constexpr Index kPassBytes = kOutputRows * 12 * kVectorBytes;
  // Copies, which the compiler knows that no store changes.
  const std::byte* inputs[kInputRows][kSegments];
  std::byte* outputs[kOutputRows][kSegments];
  unroll<kSegments>([&](auto s) ISOBIT_INLINE {
    unroll<kInputRows>([&](auto r) ISOBIT_INLINE { inputs[r][s] = arguments.inputs[r][s]; });
    unroll<kOutputRows>([&](auto r) ISOBIT_INLINE { outputs[r][s] = arguments.outputs[r][s]; });
  });
  const Requantizer requantizer(arguments.saturation);
  const Index input_step = arguments.input_step;
  const Index output_step = arguments.output_step;
  const auto row_bytes = static_cast<std::uint64_t>(arguments.row_bytes);
  const Index passes = kPlain ? 1 : arguments.passes;
  const bool has_second_row = arguments.has_second_row;
  const Dot::Operand padding = Dot::activations(hn::BitCast(kI32, hn::Set(kQ8, arguments.padding)));

  for (Index block = 0; block < arguments.blocks; ++block) {
    const std::byte* packed = arguments.packed + block * (8 * kVectorBytes + passes * kPassBytes);
    Index source = arguments.input_offset + block * kVectorBytes;
    Index target = arguments.output_offset + block * kVectorBytes;
    const auto next_column = [&]() ISOBIT_INLINE {
      const Index offset = source;
      source += input_step;
      if (HWY_UNLIKELY(static_cast<std::uint64_t>(offset) >= row_bytes)) {
        return WovenColumn{{padding, padding, padding, padding}};
      }
      Q8 rows[kInputRows];
      unroll<kInputRows>([&](auto r) ISOBIT_INLINE {
        rows[r] = load_segments<kSegments>(kQ8, inputs[r], offset);
      });
      WovenColumn column;
      interleave(rows[0], rows[1], rows[2], rows[kInputRows - 1],
                 [&](auto i, I32 words)
                     ISOBIT_INLINE { column.words[i] = Dot::activations(words); });
      return column;
    };

    I32 biases[4];
    F32 multipliers[4];
    unroll<4>([&](auto i) ISOBIT_INLINE {
      biases[i] = load(kI32, packed + i * kVectorBytes);
      multipliers[i] = load(kF32, packed + (4 + i) * kVectorBytes);
    });
    WovenColumn left = next_column();
    WovenColumn middle = kStride == 1 ? next_column() : left;
    for (Index x = arguments.width; x > 0; --x, target += output_step) {
      if constexpr (kStride == 2) middle = next_column();
      const WovenColumn right = next_column();
      unroll<kOutputRows>([&](auto row) ISOBIT_INLINE {
        if (row == 1 && !has_second_row) return;
        I32 sums[4] = {biases[0], biases[1], biases[2], biases[3]};
        const std::byte* weights = packed + (8 + row * 12) * kVectorBytes;
        Index pass = 0;
        do {
          unroll<12>([&](auto i) ISOBIT_INLINE {
            const WovenColumn& column = i < 4 ? left : (i < 8 ? middle : right);
            sums[i % 4] = Dot::add(sums[i % 4], column.words[i % 4],
                                   Dot::weights(load(kI32, weights + i * kVectorBytes)));
          });
          weights += kPassBytes;
        } while (++pass != passes);
        F32 steps[4];
        unroll<4>([&](auto i) ISOBIT_INLINE { steps[i] = scaled(sums[i], multipliers[i]); });
        store_segments<kSegments>(kQ8, requantizer.finish<kPlain, false>(steps), outputs[row],
                                  target);
      });
      left = kStride == 1 ? middle : right;
      middle = right;
    }
  }
}

inline void sliding_depthwise(const Sliding& job) {
  const bool is_plain = job.passes == 1 && Requantizer::is_plain(job.saturation);
  unroll<3>([&](auto doublings) ISOBIT_INLINE {
    constexpr int kSegments = 1 << doublings;
    if constexpr (kSegments * kSmallestSegment <= kVectorBytes) {
      if (job.segments != kSegments) return;
      if (job.stride == 1) {
        is_plain ? slide_blocks<1, kSegments, true>(job) : slide_blocks<1, kSegments, false>(job);
      } else {
        is_plain ? slide_blocks<2, kSegments, true>(job) : slide_blocks<2, kSegments, false>(job);
      }
    }
  });
}

}  // namespace isobit::cpu::ISOBIT_ISA
