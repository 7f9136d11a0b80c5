#pragma once

// Pooling, resizing and the kernels along a line, on floats.

#include "devices/cpu/kernels/plain_maps.h"
#include "devices/cpu/kernels/quantized_images.h"

namespace isobit::cpu::ISOBIT_ISA {

inline constexpr float kInfinity = __builtin_inff();

template <Reduction kKind>
struct Reducer {
  static HWY_INLINE F32 identity() {
    return splat(kKind == Reduction::Sum ? 0 : (kKind == Reduction::Min ? kInfinity : -kInfinity));
  }

  static HWY_INLINE F32 combine(F32 total, F32 x) {
    if constexpr (kKind == Reduction::Sum) return hn::Add(total, x);
    if constexpr (kKind == Reduction::Min) return apply<BinaryFunction::Min>(total, x);
    if constexpr (kKind == Reduction::Max) return apply<BinaryFunction::Max>(total, x);
    if constexpr (kKind == Reduction::MaxOfNumbers) return at_least(total, x);
  }

  /// Over `term(start, count)` for the vectors of a line. Every lane gets the result.
  template <class Term>
  static HWY_INLINE F32 over_line(Index length, const Term& term) {
    F32 totals[4] = {identity(), identity(), identity(), identity()};
    for_each_block<4 * kLanes>(length, [&](Index start, Index count) ISOBIT_INLINE {
      unroll<4>([&](auto i) ISOBIT_INLINE {
        const Index left = count - i * kLanes;
        if (left <= 0) return;
        const F32 x = term(start + i * kLanes, left);
        totals[i] = combine(
            totals[i], left >= kLanes ? x : hn::IfThenElse(hn::FirstN(kF32, left), x, identity()));
      });
    });
    const F32 total = combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
    if constexpr (kKind == Reduction::Sum) {
      return hn::SumOfLanes(kF32, total);
    } else {
      if (HWY_UNLIKELY(!hn::AllFalse(kF32, hn::IsNaN(total)))) return splat(__builtin_nanf(""));
      return kKind == Reduction::Min ? hn::MinOfLanes(kF32, total) : hn::MaxOfLanes(kF32, total);
    }
  }
};

template <Reduction kKind>
void reduce_patch(const Patch& patch, float factor, std::byte* output) {
  using Combiner = Reducer<kKind>;
  if (patch.channels == 1 && patch.rows == 1 && patch.column_stride == 4) {
    const F32 total =
        Combiner::over_line(patch.columns, [&](Index start, Index count) ISOBIT_INLINE {
          return load(kF32, patch.first + 4 * start, count);
        });
    return store(kF32, hn::Mul(total, splat(factor)), output, 1);
  }
  for_each_block<4 * kLanes>(patch.channels, [&](Index start, Index count) ISOBIT_INLINE {
    F32 totals[4];
    unroll<4>([&](auto i) ISOBIT_INLINE { totals[i] = Combiner::identity(); });
    for_each_cell(patch, [&](const std::byte* cell) ISOBIT_INLINE {
      unroll<4>([&](auto i) ISOBIT_INLINE {
        if (i * kLanes >= count) return;
        totals[i] = Combiner::combine(
            totals[i], load(kF32, cell + 4 * (start + i * kLanes), count - i * kLanes));
      });
    });
    unroll<4>([&](auto i) ISOBIT_INLINE {
      if (i * kLanes >= count) return;
      store(kF32, hn::Mul(totals[i], splat(factor)), output + 4 * (start + i * kLanes),
            count - i * kLanes);
    });
  });
}

inline void softmax(const std::byte* input, std::byte* output, Index lines, Index length) {
  for (; lines > 0; --lines, input += 4 * length, output += 4 * length) {
    const auto x = [&](Index start, Index count)
                       ISOBIT_INLINE { return load(kF32, input + 4 * start, count); };
    const F32 greatest = Reducer<Reduction::MaxOfNumbers>::over_line(length, x);
    const auto exponential = [&](Index start, Index count)
                                 ISOBIT_INLINE { return exp(hn::Sub(x(start, count), greatest)); };
    // A partial store would stall the load that follows it, so the last vector stays in a register.
    const Index last_start = (length - 1) / kLanes * kLanes;
    F32 last = hn::Zero(kF32);
    const F32 sum =
        Reducer<Reduction::Sum>::over_line(length, [&](Index start, Index count) ISOBIT_INLINE {
          last = exponential(start, count);
          if (start < last_start) store(kF32, last, output + 4 * start);
          return last;
        });
    const F32 factor = hn::Div(splat(1), sum);
    for (Index start = 0; start < last_start; start += kLanes) {
      store(kF32, hn::Mul(load(kF32, output + 4 * start), factor), output + 4 * start);
    }
    store(kF32, hn::Mul(last, factor), output + 4 * last_start, length - last_start);
  }
}

inline void normalize(const Normalization& arguments) {
  const Normalization job = arguments;
  using Sum = Reducer<Reduction::Sum>;
  const F32 size = splat(static_cast<float>(job.length));
  for (Index line = 0; line < job.lines; ++line) {
    const auto x = [&](Index start, Index count) ISOBIT_INLINE {
      return load(kF32, job.input + 4 * (line * job.length + start), count);
    };
    const F32 mean = job.centres ? hn::Div(Sum::over_line(job.length, x), size) : splat(0);
    const F32 squares = Sum::over_line(job.length, [&](Index start, Index count) ISOBIT_INLINE {
      const F32 centred = hn::Sub(x(start, count), mean);
      return hn::Mul(centred, centred);
    });
    const F32 factor =
        hn::Div(splat(1), hn::Sqrt(hn::Add(hn::Div(squares, size), splat(job.epsilon))));
    for_each_block<kLanes>(job.length, [&](Index start, Index count) ISOBIT_INLINE {
      const F32 unit = hn::Mul(hn::Sub(x(start, count), mean), factor);
      store(kF32,
            hn::MulAdd(unit, load(kF32, job.gain + 4 * start, count),
                       load(kF32, job.bias + 4 * start, count)),
            job.output + 4 * (line * job.length + start), count);
    });
  }
}

inline void float_resize_row(const ResizeRow& arguments) {
  const ResizeRow job = arguments;
  // This form, unlike a + (b - a) * w, keeps an infinity.
  const auto blend = [](F32 a, F32 b, float fraction) ISOBIT_INLINE {
    return fraction == 0 ? a : hn::MulAdd(a, splat(1 - fraction), hn::Mul(b, splat(fraction)));
  };
  for_each_block<kLanes>(job.input_elements, [&](Index start, Index count) ISOBIT_INLINE {
    store(kF32,
          blend(load(kF32, job.top + 4 * start, count), load(kF32, job.bottom + 4 * start, count),
                job.fraction),
          job.blended + 4 * start);
  });
  const Index row_elements = job.width * job.channels;
  for (Index x = 0; x < job.width; ++x) {
    const ResizeColumn column = job.columns[x];
    // Whole vectors may spill into the next pixels, which are written later.
    for (Index start = 0; start < job.channels; start += kLanes) {
      const std::byte* row = job.blended + 4 * start;
      const Index at = x * job.channels + start;
      store(kF32,
            blend(load(kF32, row + column.low), load(kF32, row + column.high), column.fraction),
            job.output + 4 * at, row_elements - at);
    }
  }
}

inline void extremes(const std::byte* line, Index length, float* least, float* greatest) {
  F32 low = hn::Zero(kF32);
  F32 high = hn::Zero(kF32);
  auto is_nan = hn::IsNaN(low);
  for_each_block<kLanes>(length, [&](Index start, Index count) ISOBIT_INLINE {
    const F32 x = load(kF32, line + 4 * start, count);
    low = at_most(low, x);
    high = at_least(high, x);
    is_nan = hn::Or(is_nan, hn::IsNaN(x));
  });
  *least = hn::AllFalse(kF32, is_nan) ? hn::GetLane(hn::MinOfLanes(kF32, low)) : __builtin_nanf("");
  *greatest = hn::GetLane(hn::MaxOfLanes(kF32, high));
}

inline void rescale_sums(const Rescaling& arguments) {
  const Rescaling job = arguments;
  for_each_block<kLanes>(job.count, [&](Index start, Index count) ISOBIT_INLINE {
    const Index at = 4 * start;
    const auto sums =
        hn::Sub(load(kU32, job.sums + at, count),
                hn::Mul(load(kU32, job.weight_sums + at, count), hn::Set(kU32, job.zero_point)));
    const F32 scales = hn::Mul(load(kF32, job.weight_scales + at, count), splat(job.scale));
    const F32 real =
        hn::Add(scaled(hn::BitCast(kI32, sums), scales), load(kF32, job.bias + at, count));
    store(kF32, at_most(at_least(real, splat(job.low)), splat(job.high)), job.output + at, count);
  });
}

}  // namespace isobit::cpu::ISOBIT_ISA
