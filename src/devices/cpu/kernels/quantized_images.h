#pragma once

// Pooling, arg-max and resizing of 8-bit images.

#include "devices/cpu/kernels/quantized_maps.h"

namespace isobit::cpu::ISOBIT_ISA {

template <class Body>
HWY_INLINE void for_each_cell(const Patch& patch, const Body& body) {
  for (Index row = 0; row < patch.rows; ++row) {
    const std::byte* cell = patch.first + row * patch.row_stride;
    for (Index column = 0; column < patch.columns; ++column, cell += patch.column_stride) {
      body(cell);
    }
  }
}

inline void average(const Patch& patch, std::int32_t bias, float multiplier,
                    const Saturation& saturation, std::byte* output) {
  const Requantizer requantizer(saturation);
  for_each_block<kVectorBytes>(patch.channels, [&](Index start, Index count) ISOBIT_INLINE {
    I32 sums[4];
    unroll<4>([&](auto i) ISOBIT_INLINE { sums[i] = hn::Set(kI32, bias); });
    for_each_cell(patch, [&](const std::byte* cell) ISOBIT_INLINE {
      unroll<4>([&](auto i) ISOBIT_INLINE {
        if (i * kLanes >= count) return;
        sums[i] = hn::Add(sums[i], load_widened(cell + start + i * kLanes, count - i * kLanes));
      });
    });
    F32 steps[4];
    unroll<4>([&](auto i) ISOBIT_INLINE { steps[i] = scaled(sums[i], hn::Set(kF32, multiplier)); });
    store(kQ8, requantizer.finish(steps), output + start, count);
  });
}

inline void maximum(const Patch& patch, std::byte* output) {
  map_bytes(output, patch.channels, [&](Index start, Index count) ISOBIT_INLINE {
    Q8 greatest = hn::Set(kQ8, hwy::LimitsMin<Activation>());
    for_each_cell(patch, [&](const std::byte* cell) ISOBIT_INLINE {
      greatest = hn::Max(greatest, load(kQ8, cell + start, count));
    });
    return greatest;
  });
}

/// Takes the maximum of keys that hold the value above the complement of its position.
inline void arg_max(const std::byte* input, Index rows, Index length, std::int32_t* positions) {
  constexpr int kPositionBits = 23;
  constexpr std::int32_t kPositionMask = (1 << kPositionBits) - 1;
  const hn::FixedTag<std::int32_t, 4> four;
  const I32 ranks = hn::Sub(hn::Set(kI32, kPositionMask), hn::Iota(kI32, 0));
  const I32 nothing = hn::Set(kI32, hwy::LimitsMin<std::int32_t>());
  const auto is_element = hn::FirstN(kI32, smaller(length, kLanes));
  // The last vector overlaps the one before it, which a maximum does not mind.
  const Index last_start = length > kLanes ? length - kLanes : 0;
  for (Index first = 0; first < rows; first += 4) {
    I32 best[4] = {nothing, nothing, nothing, nothing};
    for (Index next = 0; next < length; next += kLanes) {
      const Index start = smaller(next, last_start);
      const I32 rank = hn::Sub(ranks, hn::Set(kI32, static_cast<std::int32_t>(start)));
      unroll<4>([&](auto r) ISOBIT_INLINE {
        const I32 values =
            load_widened(input + smaller(first + r, rows - 1) * length + start, length);
        const I32 keys = hn::Or(hn::ShiftLeft<kPositionBits>(values), rank);
        best[r] = hn::IfThenElse(is_element, hn::Max(best[r], keys), best[r]);
      });
    }
    const auto keys = reduce_four(best, [](auto a, auto b) { return hn::Max(a, b); });
    hn::StoreU(hn::AndNot(keys, hn::Set(four, kPositionMask)), four, positions + first);
  }
}

inline void resize_row(const ResizeRow& arguments) {
  const ResizeRow job = arguments;
  // a * (1 - w) + b * w, in one multiplication.
  const auto blend = [](I32 a, I32 b, I32 weight) ISOBIT_INLINE {
    return hn::Add(hn::ShiftLeft<kResizeWeightBits>(a), hn::Mul(hn::Sub(b, a), weight));
  };
  // Half of the final unit, once the second blend has scaled it.
  const I32 half = hn::Set(kI32, 1 << (kResizeWeightBits - 1));
  for_each_block<kLanes>(job.input_elements, [&](Index start, Index count) ISOBIT_INLINE {
    const I32 mixed = blend(load_widened(job.top + start, count),
                            load_widened(job.bottom + start, count), hn::Set(kI32, job.weight));
    store(kI32, hn::Add(mixed, half), job.blended + 4 * start);
  });
  for (Index x = 0; x < job.width; ++x) {
    const ResizeColumn column = job.columns[x];
    map_to_activations(
        {}, job.output + x * job.channels, job.channels, [&](Index start, Index) ISOBIT_INLINE {
          const std::byte* row = job.blended + 4 * start;
          return hn::ShiftRight<2 * kResizeWeightBits>(blend(load(kI32, row + column.low),
                                                             load(kI32, row + column.high),
                                                             hn::Set(kI32, column.weight)));
        });
  }
}

}  // namespace isobit::cpu::ISOBIT_ISA
