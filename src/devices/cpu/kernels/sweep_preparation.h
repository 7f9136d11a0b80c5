#pragma once

// Kernels that bring the operands of an 8-bit sweep into the form that it reads.

#include "devices/cpu/kernels/sweep.h"

namespace isobit::cpu::ISOBIT_ISA {

inline void sum_pixels(const Sweep& sweep, Index run_bytes, std::int32_t factor,
                       std::int32_t* terms) {
  const Dot::Operand ones = Dot::weights(hn::Set(kI32, 0x01010101));
  const hn::FixedTag<std::int32_t, 4> four;
  for (Index first = 0; first < sweep.pixels; first += 4) {
    const std::byte* pixels[4];
    I32 sums[4];
    unroll<4>([&](auto p) ISOBIT_INLINE {
      pixels[p] = pixel_input(sweep, smaller(first + p, sweep.pixels - 1));
      sums[p] = hn::Zero(kI32);
    });
    for (Index run = 0; run < sweep.runs; ++run) {
      for_each_block<kVectorBytes>(run_bytes, [&](Index start, Index count) ISOBIT_INLINE {
        unroll<4>([&](auto p) ISOBIT_INLINE {
          const Q8 bytes = load(kQ8, pixels[p] + sweep.run_offsets[run] + start, count);
          sums[p] = Dot::add(sums[p], Dot::activations(hn::BitCast(kI32, bytes)), ones);
        });
      });
    }
    const auto totals = reduce_four(sums, [](auto a, auto b) { return hn::Add(a, b); });
    hn::StoreU(hn::Mul(totals, hn::Set(four, factor)), four, terms + first);
  }
}

inline void weave(const Weave& arguments) {
  const Weave job = arguments;
  std::byte* output = job.output;
  const auto pad = [&](Index words) ISOBIT_INLINE {
    for (Index i = 0; i < words; i += kLanes) store(kQ8, hn::Set(kQ8, job.padding), output + 4 * i);
    output += 4 * words;
  };
  pad(job.before);
  for (Index segment = 0; segment < job.segments; ++segment) {
    for_each_block<kVectorBytes>(job.length, [&](Index start, Index count) ISOBIT_INLINE {
      Q8 rows[4];
      unroll<4>([&](auto r) ISOBIT_INLINE {
        rows[r] = before_unpacking(load(kQ8, job.rows[r] + segment * job.stride + start, count));
      });
      interleave(rows[0], rows[1], rows[2], rows[3], [&](int i, I32 words) ISOBIT_INLINE {
        store(kI32, words, output + i * kVectorBytes);
      });
      output += 4 * count;
    });
  }
  pad(job.after);
}

inline void pack_columns(const ColumnPacking& arguments) {
  const ColumnPacking job = arguments;
  const Q8 flip = hn::Set(kQ8, std::is_signed_v<Activation> ? 0 : 0x80);
  const Dot::Operand ones = Dot::activations(hn::Set(kI32, 0x01010101));
  I32 sums[4] = {hn::Zero(kI32), hn::Zero(kI32), hn::Zero(kI32), hn::Zero(kI32)};
  std::byte* weights = job.packed + 2 * job.vectors * kVectorBytes;
  for (Index first = 0; first < job.rows; first += 4, weights += job.vectors * kVectorBytes) {
    Q8 rows[4];
    unroll<4>([&](auto r) ISOBIT_INLINE {
      rows[r] = hn::Zero(kQ8);
      if (first + r >= job.rows) return;
      rows[r] = before_unpacking(
          hn::Xor(load(kQ8, job.first + (first + r) * job.row_stride, job.columns), flip));
    });
    interleave(rows[0], rows[1], rows[2], rows[3], [&](int i, I32 words) ISOBIT_INLINE {
      if (i >= job.vectors) return;
      store(kI32, words, weights + i * kVectorBytes);
      sums[i] = Dot::add(sums[i], ones, Dot::weights(words));
    });
  }
  for (Index i = 0; i < job.vectors; ++i) {
    const auto scaled_sums = hn::Mul(hn::BitCast(kU32, sums[i]), hn::Set(kU32, job.factor));
    store(kU32, hn::Add(scaled_sums, hn::Set(kU32, job.bias)), job.packed + i * kVectorBytes);
    store(kF32, hn::Set(kF32, job.multiplier), job.packed + (job.vectors + i) * kVectorBytes);
  }
}

}  // namespace isobit::cpu::ISOBIT_ISA
