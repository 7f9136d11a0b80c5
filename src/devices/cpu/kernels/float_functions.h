#pragma once

// Functions of float vectors. NaN passes through each, and infinities give the limit.

#include <hwy/contrib/math/math-inl.h>

#include "devices/cpu/kernels/primitives.h"

namespace isobit::cpu::ISOBIT_ISA {

HWY_INLINE F32 splat(float value) { return hn::Set(kF32, value); }

/// Horner's rule, from the highest coefficient.
template <class... Rest>
HWY_INLINE F32 polynomial(F32 x, float highest, Rest... rest) {
  F32 sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

/// 2^x. Results below 2^-125 are zero, as subnormal ones would be slow on many cores.
HWY_INLINE F32 exp2(F32 x) {
  const F32 bounded = at_most(at_least(x, splat(-125)), splat(129));
  // Adding this leaves the nearest integer, plus 126, in the low bits.
  const F32 magic = splat(0x1.8p23F + 126);
  const F32 shifted = hn::Add(bounded, magic);
  const F32 fraction = hn::Sub(bounded, hn::Sub(shifted, magic));
  // A minimax fit of 2^(r + 1) on [-1/2, 1/2], with a relative error of 2e-9.
  const F32 doubled = polynomial(fraction, 3.07063348e-4F, 2.6797644e-3F, 1.92368752e-2F,
                                 0.111006652F, 0.480452958F, 1.386294406F, 2.0F);
  const F32 half_power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kU32, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-125)), hn::Mul(doubled, half_power));
}

inline constexpr float kLog2E = 1.44269504F;

HWY_INLINE F32 exp(F32 x) { return exp2(hn::Mul(x, splat(kLog2E))); }

/// `numerator` / (1 + e^-x)
HWY_INLINE F32 gated(F32 numerator, F32 x) {
  return hn::Div(numerator, hn::Add(splat(1), exp2(hn::Mul(x, splat(-kLog2E)))));
}

/// 1 - erf(size), for size >= 0, as 2 to the power of a fitted polynomial. Off by 2e-8 at most.
HWY_INLINE F32 erfc(F32 size) {
  const F32 x = at_most(size, splat(12));
  return exp2(
      hn::Mul(x, polynomial(x, -4.53709144e-5F, 4.45584097e-4F, -1.48961705e-3F, -7.7444833e-4F,
                            2.82536037e-2F, -0.148481607F, -0.918416381F, -1.62790859F)));
}

/// Near zero, where `far` cancels, takes `near(x * x)` times x.
template <class Near>
HWY_INLINE F32 odd_function(F32 x, F32 far, const Near& near) {
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.25F)), hn::Mul(x, near(hn::Mul(x, x))),
                        hn::CopySignToAbs(far, x));
}

HWY_INLINE F32 erf(F32 x) {
  return odd_function(x, hn::Sub(splat(1), erfc(hn::Abs(x))), [](F32 square) ISOBIT_INLINE {
    return polynomial(square, 5.22397763e-3F, -2.68661706e-2F, 0.112837917F, -0.376126389F,
                      1.12837917F);
  });
}

HWY_INLINE F32 tanh(F32 x) {
  const F32 decay = exp2(hn::Mul(hn::Abs(x), splat(-2 * kLog2E)));
  const F32 far = hn::Div(hn::Sub(splat(1), decay), hn::Add(splat(1), decay));
  return odd_function(x, far, [](F32 square) ISOBIT_INLINE {
    return polynomial(square, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F);
  });
}

HWY_INLINE F32 gelu(F32 x) {
  const F32 tail = hn::Mul(splat(0.5F), erfc(hn::Mul(hn::Abs(x), splat(0.707106781F))));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail)));
}

HWY_INLINE F32 log(F32 x) {
  // Highway's is for positive, finite arguments. For the others, sqrt(x) - 1 / x is right.
  const auto is_usual = hn::And(hn::Gt(x, splat(0)), hn::IsFinite(x));
  if (HWY_LIKELY(hn::AllTrue(kF32, is_usual))) return hn::Log(kF32, x);
  return hn::IfThenElse(is_usual, hn::Log(kF32, hn::IfThenElse(is_usual, x, splat(1))),
                        hn::Sub(hn::Sqrt(x), hn::Div(splat(1), hn::Abs(x))));
}

HWY_INLINE F32 unit_clamp(F32 x) { return at_most(at_least(x, splat(0)), splat(1)); }

}  // namespace isobit::cpu::ISOBIT_ISA
