#pragma once

#include "devices/cpu/kernels/primitives.h"

namespace isobit::cpu::ISOBIT_ISA {

/// The vector form of `saturate` and `requantize` in graph/rounding.h. Four vectors of words give
/// one of activations, in order. The branches go the same way for a whole layer.
class Requantizer {
 public:
  explicit Requantizer(const Saturation& saturation)
      : zero_point_(hn::Set(kI16, static_cast<std::int16_t>(saturation.zero_point))),
        low_(hn::Set(kQ8, static_cast<Activation>(saturation.low))),
        high_(hn::Set(kQ8, static_cast<Activation>(saturation.high))),
        shifts_(saturation.zero_point != 0),
        clamps_(saturation.clamps),
        may_overflow_(saturation.may_overflow) {}

  /// Whether `finish` may be told to skip its checks.
  static bool is_plain(const Saturation& saturation) {
    return saturation.zero_point == 0 && !saturation.clamps && !saturation.may_overflow;
  }

  HWY_INLINE Q8 clamp(Q8 x) const { return clamps_ ? hn::Min(hn::Max(x, low_), high_) : x; }

  /// From whole steps. If not `kInOrder`, they are in the order that `interleave` gives.
  template <bool kPlain = false, bool kInOrder = true>
  HWY_INLINE Q8 finish(const I32 (&steps)[4]) const {
    I16 first = pack_words(steps[0], steps[1]);
    I16 second = pack_words(steps[2], steps[3]);
    if (!kPlain && shifts_) {
      first = hn::SaturatedAdd(first, zero_point_);
      second = hn::SaturatedAdd(second, zero_point_);
    }
    Q8 packed = pack_halves(first, second);
    if constexpr (kInOrder) packed = after_packing(packed);
    return kPlain ? packed : clamp(packed);
  }

  /// From steps that are still to be rounded.
  template <bool kPlain = false, bool kInOrder = true>
  HWY_INLINE Q8 finish(F32 (&steps)[4]) const {
    if (!kPlain && HWY_UNLIKELY(may_overflow_)) {
      unroll<4>([&](auto i) ISOBIT_INLINE { steps[i] = hn::Min(steps[i], hn::Set(kF32, 1024)); });
    }
    I32 rounded[4];
    unroll<4>([&](auto i) ISOBIT_INLINE { rounded[i] = round_to_words(steps[i]); });
    return finish<kPlain, kInOrder>(rounded);
  }

 private:
  I16 zero_point_;
  Q8 low_;
  Q8 high_;
  bool shifts_;
  bool clamps_;
  bool may_overflow_;
};

/// The same for one vector of words, which stay words. It serves either width of output.
class WideRequantizer {
 public:
  explicit WideRequantizer(const Saturation& saturation)
      : zero_point_(saturation.zero_point),
        low_(saturation.low - zero_point_),
        high_(saturation.high - zero_point_) {}

  HWY_INLINE I32 finish(I32 steps) const {
    return hn::Add(hn::Min(hn::Max(steps, hn::Set(kI32, low_)), hn::Set(kI32, high_)),
                   hn::Set(kI32, zero_point_));
  }

  HWY_INLINE I32 finish(F32 steps) const {
    return finish(round_to_words(hn::Min(steps, hn::Set(kF32, 0x1p20F))));
  }

 private:
  std::int32_t zero_point_;
  std::int32_t low_;
  std::int32_t high_;
};

HWY_INLINE F32 scaled(I32 sum, F32 multiplier) {
  return hn::Mul(hn::ConvertTo(kF32, sum), multiplier);
}

}  // namespace isobit::cpu::ISOBIT_ISA
