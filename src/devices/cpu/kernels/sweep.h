#pragma once

// The convolution kernel: tiles of pixels by vectors of channels, summed in registers. `Math` gives
// the arithmetic, so the tiling is written once for every element type.

#include "devices/cpu/kernels/requantize.h"

namespace isobit::cpu::ISOBIT_ISA {

/// 8-bit activations by int8 weights. `kPlain` layers need nothing after rounding but saturation,
/// as is the case after most ReLUs.
template <bool kPlain>
class QuantizedMath {
 public:
  using Sum = I32;
  using Operand = Dot::Operand;
  /// The biases and the multipliers.
  static constexpr int kHeaderRows = 2;

  explicit QuantizedMath(const Sweep& sweep) : requantizer_(sweep.saturation) {}

  static HWY_INLINE Sum start(I32 bias) { return bias; }
  static HWY_INLINE Operand input(I32 words) { return Dot::activations(words); }
  static HWY_INLINE Operand weights(I32 words) { return Dot::weights(words); }
  static HWY_INLINE Sum add(Sum sum, const Operand& x, const Operand& w) {
    return Dot::add(sum, x, w);
  }

  template <int kPixels, int kVectors>
  HWY_INLINE void finish(const Sum (&sums)[kPixels][kVectors], const std::byte* packed,
                         std::byte* output, Index stride, Index channels) const {
    // Four vectors pack into one, so narrow panels pack several pixels together.
    constexpr int kTogether = 4 / kVectors;
    constexpr int kSlots = 4 / kTogether;
    F32 multipliers[kVectors];
    unroll<kVectors>([&](auto v) ISOBIT_INLINE {
      multipliers[v] = load(kF32, packed + (kVectors + v) * kVectorBytes);
    });
    unroll<(kPixels + kTogether - 1) / kTogether>([&](auto group) ISOBIT_INLINE {
      constexpr int kFirst = group * kTogether;
      constexpr int kCount = kPixels - kFirst < kTogether ? kPixels - kFirst : kTogether;
      F32 steps[4];
      unroll<4>([&](auto i) ISOBIT_INLINE {
        if constexpr (i / kSlots < kCount && i % kSlots < kVectors) {
          steps[i] = scaled(sums[kFirst + i / kSlots][i % kSlots], multipliers[i % kSlots]);
        } else {
          steps[i] = steps[0];
        }
      });
      store_pixels<kTogether, kCount>(kQ8, requantizer_.finish<kPlain>(steps),
                                      output + kFirst * stride, stride, channels);
    });
  }

 private:
  /// Stores the first `kCount` of the `kParts` equal parts of a vector, one to each pixel.
  template <int kParts, int kCount, class D>
  static HWY_INLINE void store_pixels(D tag, hn::Vec<D> pixels, std::byte* output, Index stride,
                                      Index channels) {
    if constexpr (kParts == 1) {
      store(tag, pixels, output, channels);
    } else {
      if (kCount == kParts && stride == channels && channels * kParts == hn::MaxLanes(D())) {
        return store(tag, pixels, output);
      }
      constexpr int kHalf = kParts / 2;
      const hn::Half<D> half;
      store_pixels<kHalf, (kCount < kHalf ? kCount : kHalf)>(half, hn::LowerHalf(half, pixels),
                                                             output, stride, channels);
      if constexpr (kCount > kHalf) {
        store_pixels<kHalf, kCount - kHalf>(half, hn::UpperHalf(half, pixels),
                                            output + kHalf * stride, stride, channels);
      }
    }
  }

  Requantizer requantizer_;
};

HWY_INLINE const std::byte* pixel_input(const Sweep& sweep, Index pixel) {
  return sweep.input +
         (sweep.pixel_offsets != nullptr ? sweep.pixel_offsets[pixel] : pixel * sweep.pixel_stride);
}

template <class Math, bool kDepthwise, int kPixels, int kVectors>
HWY_INLINE void run_tile(const Math& math, const Sweep& sweep, const Panel& panel, Index first) {
  typename Math::Sum sums[kPixels][kVectors];
  const std::byte* pixels[kPixels];
  unroll<kPixels>([&](auto p) ISOBIT_INLINE {
    pixels[p] = pixel_input(sweep, first + p) + panel.input_offset;
    unroll<kVectors>([&](auto v) ISOBIT_INLINE {
      sums[p][v] = Math::start(load(kI32, panel.packed + v * kVectorBytes));
    });
  });
  if constexpr (!kDepthwise && std::is_same_v<typename Math::Sum, I32>) {
    if (sweep.pixel_terms != nullptr) {
      unroll<kPixels>([&](auto p) ISOBIT_INLINE {
        const I32 term = hn::Set(kI32, sweep.pixel_terms[first + p]);
        unroll<kVectors>([&](auto v) ISOBIT_INLINE { sums[p][v] = hn::Add(sums[p][v], term); });
      });
    }
  }

  const std::byte* packed = panel.packed + Math::kHeaderRows * kVectors * kVectorBytes;
  const auto step = [&](Index offset) ISOBIT_INLINE {
    typename Math::Operand weights[kVectors];
    unroll<kVectors>([&](auto v) ISOBIT_INLINE {
      weights[v] = Math::weights(load(kI32, packed + v * kVectorBytes));
    });
    packed += kVectors * kVectorBytes;
    unroll<kPixels>([&](auto p) ISOBIT_INLINE {
      unroll<kVectors>([&](auto v) ISOBIT_INLINE {
        const I32 words = kDepthwise ? load(kI32, pixels[p] + offset + v * kVectorBytes)
                                     : hn::Set(kI32, read<std::int32_t>(pixels[p] + offset));
        sums[p][v] = Math::add(sums[p][v], Math::input(words), weights[v]);
      });
    });
  };
  // Loops that always run once spare the compiler a second home for the sums.
  Index run = 0;
  do {
    Index offset = sweep.run_offsets[run];
    const Index end = offset + 4 * sweep.steps;
    do {
      step(offset);
      offset += 4;
    } while (!kDepthwise && offset != end);
  } while (++run != sweep.runs);

  math.finish(sums, panel.packed, sweep.output + panel.output_offset + first * sweep.output_stride,
              sweep.output_stride, panel.channels);
}

/// Takes its arguments by value: the compiler can then tell that stores do not change them.
template <class Math, bool kDepthwise, int kVectors>
HWY_NOINLINE void run_panel(const Sweep sweep, const Panel panel) {
  constexpr int kPixels = kTilePixels[kVectors - 1];
  const Math math(sweep);
  Index pixel = 0;
  for (; pixel + kPixels <= sweep.pixels; pixel += kPixels) {
    run_tile<Math, kDepthwise, kPixels, kVectors>(math, sweep, panel, pixel);
  }
  unroll<3>([&](auto halvings) ISOBIT_INLINE {
    constexpr int kRest = 4 >> halvings;
    if constexpr (kRest < kPixels) {
      if (pixel + kRest > sweep.pixels) return;
      run_tile<Math, kDepthwise, kRest, kVectors>(math, sweep, panel, pixel);
      pixel += kRest;
    }
  });
}

template <class Math, bool kDepthwise>
void run_sweep(const Sweep& sweep) {
  for (Index i = 0; i < sweep.panel_count; ++i) {
    const Panel& panel = sweep.panels[i];
    unroll<kPanelVectors>([&](auto v) ISOBIT_INLINE {
      if (panel.vectors == v + 1) run_panel<Math, kDepthwise, v + 1>(sweep, panel);
    });
  }
}

template <bool kDepthwise>
void quantized_sweep(const Sweep& sweep) {
  if (Requantizer::is_plain(sweep.saturation)) {
    run_sweep<QuantizedMath<true>, kDepthwise>(sweep);
  } else {
    run_sweep<QuantizedMath<false>, kDepthwise>(sweep);
  }
}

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

}  // namespace isobit::cpu::ISOBIT_ISA
