#pragma once

// The arithmetic that a sweep can run on, and what becomes of its sums.

#include "devices/cpu/kernels/requantize.h"
#include "devices/cpu/kernels/sweep.h"

namespace isobit::cpu::ISOBIT_ISA {

/// Stores each vector of a tile after `finish(vector, its offset, its lanes)`.
template <class D, int kPixels, int kVectors, class Finish>
HWY_INLINE void store_words(D tag, const hn::Vec<D> (&sums)[kPixels][kVectors], std::byte* output,
                            Index stride, Index channels, const Finish& finish) {
  unroll<kPixels>([&](auto p) ISOBIT_INLINE {
    unroll<kVectors>([&](auto v) ISOBIT_INLINE {
      const Index offset = p * stride + v * kVectorBytes;
      const Index count = v + 1 < kVectors ? kLanes : channels - v * kLanes;
      store(tag, finish(sums[p][v], offset, count), output + offset, count);
    });
  });
}

/// For arithmetic whose depthwise input has a word for each channel.
struct WordChannels {
  static HWY_INLINE I32 channels(const std::byte* pixel, int vector) {
    return load(kI32, pixel + vector * kVectorBytes);
  }
};

/// 8-bit activations by int8 weights.
struct DotMath : WordChannels {
  using Sum = I32;
  using Operand = Dot::Operand;
  /// The biases and the multipliers.
  static constexpr int kHeaderRows = 2;
  static constexpr const int (&kTile)[4] = kTilePixels;

  static HWY_INLINE Operand input(I32 words) { return Dot::activations(words); }
  static HWY_INLINE Operand weights(I32 words) { return Dot::weights(words); }
  static HWY_INLINE Sum add(Sum sum, const Operand& x, const Operand& w) {
    return Dot::add(sum, x, w);
  }
};

/// int16 activations by int16 weights, two to a word.
struct PairMath {
  using Sum = I32;
  using Operand = I16;
  static constexpr int kHeaderRows = 2;
  static constexpr int kTile[4] = {4, 4, 4, 4};

  static HWY_INLINE I32 channels(const std::byte* pixel, int vector) {
    return hn::PromoteTo(kI32, load(kHalfI16, pixel + vector * kVectorBytes / 2));
  }
  static HWY_INLINE I16 input(I32 words) { return hn::BitCast(kI16, words); }
  static HWY_INLINE I16 weights(I32 words) { return hn::BitCast(kI16, words); }
  static HWY_INLINE I32 add(I32 sum, I16 x, I16 w) {
    I32 rest = hn::Zero(kI32);
    const I32 products = hn::ReorderWidenMulAccumulate(kI32, x, w, hn::Zero(kI32), rest);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(products, rest));
  }
};

/// Requantises the sums of `Base` to int16.
template <class Base>
class WideOutput : public Base {
 public:
  static constexpr const int (&kTile)[4] = PairMath::kTile;

  explicit WideOutput(const Sweep& sweep) : requantizer_(sweep.saturation) {}

  template <int kPixels, int kVectors>
  HWY_INLINE void finish(const I32 (&sums)[kPixels][kVectors], const std::byte* packed,
                         std::byte* output, Index stride, Index channels) const {
    unroll<kPixels>([&](auto p) ISOBIT_INLINE {
      unroll<kVectors>([&](auto v) ISOBIT_INLINE {
        const F32 steps = scaled(sums[p][v], load(kF32, packed + (kVectors + v) * kVectorBytes));
        store(kHalfI16, hn::DemoteTo(kHalfI16, requantizer_.finish(steps)),
              output + p * stride + v * kVectorBytes / 2,
              v + 1 < kVectors ? kLanes : channels - v * kLanes);
      });
    });
  }

 private:
  WideRequantizer requantizer_;
};

struct SumMath : DotMath {
  explicit SumMath(const Sweep& /*sweep*/) {}

  template <int kPixels, int kVectors>
  static HWY_INLINE void finish(const Sum (&sums)[kPixels][kVectors], const std::byte* /*packed*/,
                                std::byte* output, Index stride, Index channels) {
    store_words(kI32, sums, output, stride, channels, [](I32 sum, Index, Index) { return sum; });
  }
};

/// `kPlain` layers need nothing after rounding but saturation, as is the case after most ReLUs.
template <bool kPlain>
class QuantizedMath : public DotMath {
 public:
  explicit QuantizedMath(const Sweep& sweep) : requantizer_(sweep.saturation) {}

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
      if (kCount == kParts && stride == channels && channels * kParts == Index{hn::MaxLanes(D())}) {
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

class FloatMath : public WordChannels {
 public:
  using Sum = F32;
  using Operand = F32;
  static constexpr int kHeaderRows = 1;
  static constexpr const int (&kTile)[4] = kFloatTilePixels;

  explicit FloatMath(const Sweep& sweep)
      : low_(sweep.low),
        high_(sweep.high),
        output_(sweep.output),
        addend_(sweep.addend),
        sum_low_(sweep.sum_low),
        sum_high_(sweep.sum_high) {}

  static HWY_INLINE F32 input(I32 words) { return hn::BitCast(kF32, words); }
  static HWY_INLINE F32 weights(I32 words) { return hn::BitCast(kF32, words); }
  static HWY_INLINE F32 add(F32 sum, F32 x, F32 w) { return hn::MulAdd(x, w, sum); }

  template <int kPixels, int kVectors>
  HWY_INLINE void finish(const Sum (&sums)[kPixels][kVectors], const std::byte* /*packed*/,
                         std::byte* output, Index stride, Index channels) const {
    const F32 low = hn::Set(kF32, low_);
    const F32 high = hn::Set(kF32, high_);
    const auto bounded = [&](F32 sum) ISOBIT_INLINE { return at_most(at_least(sum, low), high); };
    if (addend_ == nullptr) {
      return store_words(kF32, sums, output, stride, channels,
                         [&](F32 sum, Index, Index) ISOBIT_INLINE { return bounded(sum); });
    }
    const std::byte* addend = addend_ + (output - output_);
    store_words(kF32, sums, output, stride, channels,
                [&](F32 sum, Index offset, Index count) ISOBIT_INLINE {
                  const F32 total = hn::Add(bounded(sum), load(kF32, addend + offset, count));
                  return at_most(at_least(total, hn::Set(kF32, sum_low_)),
                                 hn::Set(kF32, sum_high_));
                });
  }

 private:
  float low_;
  float high_;
  const std::byte* output_;
  const std::byte* addend_;
  float sum_low_;
  float sum_high_;
};

template <bool kDepthwise>
void quantized_sweep(const Sweep& sweep) {
  if (Requantizer::is_plain(sweep.saturation)) {
    run_sweep<QuantizedMath<true>, kDepthwise>(sweep);
  } else {
    run_sweep<QuantizedMath<false>, kDepthwise>(sweep);
  }
}

/// Takes a deep panel in blocks that fit the cache, beside the next one that is being fetched. The
/// sums pass through the output between blocks, which does not change them.
inline void float_sweep(const Sweep& whole) {
  constexpr Index kDeepestBlock = 768;
  if (whole.runs * whole.steps <= kDeepestBlock) return run_sweep<FloatMath, false>(whole);
  const Index pieces = (whole.steps + kDeepestBlock - 1) / kDeepestBlock;
  const Index piece = (whole.steps + pieces - 1) / pieces;
  const Index runs_together = pieces > 1 ? 1 : kDeepestBlock / piece;
  for (Index i = 0; i < whole.panel_count; ++i) {
    Panel panel = whole.panels[i];
    Sweep block = whole;
    block.panels = &panel;
    block.panel_count = 1;
    for (Index run = 0; run < whole.runs; run += runs_together) {
      for (Index step = 0; step < whole.steps; step += piece) {
        block.run_offsets = whole.run_offsets + run;
        block.runs = smaller(runs_together, whole.runs - run);
        block.steps = smaller(piece, whole.steps - step);
        const bool is_last = run + block.runs == whole.runs && step + block.steps == whole.steps;
        block.low = is_last ? whole.low : -__builtin_inff();
        block.high = is_last ? whole.high : __builtin_inff();
        block.addend = is_last ? whole.addend : nullptr;
        panel.input_offset = whole.panels[i].input_offset + 4 * step;
        run_sweep<FloatMath, false>(block);
        block.accumulates = true;
        panel.packed += block.runs * block.steps * panel.vectors * kVectorBytes;
      }
    }
  }
}

}  // namespace isobit::cpu::ISOBIT_ISA
