#pragma once

// Flat elementwise kernels on floats and plain integers.

#include "devices/cpu/kernels/float_functions.h"

namespace isobit::cpu::ISOBIT_ISA {

template <UnaryFunction kFunction>
HWY_INLINE F32 apply(F32 x, F32 alpha, F32 beta) {
  using enum UnaryFunction;
  const auto if_positive = [&](F32 otherwise) ISOBIT_INLINE {
    return hn::IfThenElse(hn::Gt(x, splat(0)), x, otherwise);
  };
  if constexpr (kFunction == Abs) return hn::Abs(x);
  if constexpr (kFunction == Neg) return hn::Neg(x);
  if constexpr (kFunction == Floor) return hn::Floor(x);
  if constexpr (kFunction == Ceil) return hn::Ceil(x);
  if constexpr (kFunction == Round) return hn::Round(x);
  if constexpr (kFunction == Sqrt) return hn::Sqrt(x);
  if constexpr (kFunction == Reciprocal) return hn::Div(splat(1), x);
  if constexpr (kFunction == Rsqrt) return hn::Div(splat(1), hn::Sqrt(x));
  if constexpr (kFunction == Exp) return exp(x);
  if constexpr (kFunction == Log) return log(x);
  if constexpr (kFunction == Tanh) return tanh(x);
  if constexpr (kFunction == Erf) return erf(x);
  if constexpr (kFunction == Sigmoid) return gated(splat(1), x);
  if constexpr (kFunction == Swish) return gated(x, x);
  if constexpr (kFunction == Gelu) return gelu(x);
  if constexpr (kFunction == GeluTanh) {
    return gated(x, hn::Mul(x, polynomial(hn::Mul(x, x), 0.0713548163F, 1.59576912F)));
  }
  if constexpr (kFunction == Elu) {
    // e^x - 1 is 2t / (1 - t) with t = tanh(x / 2), which does not cancel near zero.
    const F32 t = tanh(hn::Mul(x, splat(0.5F)));
    return if_positive(hn::Mul(alpha, hn::Div(hn::Add(t, t), hn::Sub(splat(1), t))));
  }
  if constexpr (kFunction == LeakyRelu) return if_positive(hn::Mul(alpha, x));
  if constexpr (kFunction == HardSigmoid) return unit_clamp(hn::MulAdd(alpha, x, beta));
  if constexpr (kFunction == HardSwish)
    return hn::Mul(x, unit_clamp(polynomial(x, 1.0F / 6, 0.5F)));
  if constexpr (kFunction == Clamp) return at_most(at_least(x, alpha), beta);
}

template <UnaryFunction kFunction>
void float_unary(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
                 Index total) {
  const std::byte* input = inputs[0];
  const F32 alpha = splat(p.alpha);
  const F32 beta = splat(p.beta);
  for_each_block<kLanes>(total, [&](Index start, Index count) ISOBIT_INLINE {
    store(kF32, apply<kFunction>(load(kF32, input + 4 * start, count), alpha, beta),
          output + 4 * start, count);
  });
}

template <BinaryFunction kFunction, class V>
HWY_INLINE V apply(V a, V b) {
  using enum BinaryFunction;
  if constexpr (kFunction == Add) return hn::Add(a, b);
  if constexpr (kFunction == Sub) return hn::Sub(a, b);
  if constexpr (kFunction == Mul) return hn::Mul(a, b);
  if constexpr (kFunction == Div) return hn::Div(a, b);
  if constexpr (kFunction == Min) return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
  if constexpr (kFunction == Max) return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
  if constexpr (kFunction == Prelu) return hn::IfThenElse(hn::Gt(a, splat(0)), a, hn::Mul(a, b));
}

/// `alpha` and `beta` bound the result.
template <BinaryFunction kFunction>
void float_binary(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
                  Index total) {
  const std::byte* a = inputs[0];
  const std::byte* b = inputs[1];
  const F32 low = splat(p.alpha);
  const F32 high = splat(p.beta);
  for_each_block<kLanes>(total, [&](Index start, Index count) ISOBIT_INLINE {
    const F32 result =
        apply<kFunction>(load(kF32, a + 4 * start, count), load(kF32, b + 4 * start, count));
    store(kF32, at_most(at_least(result, low), high), output + 4 * start, count);
  });
}

template <BinaryFunction kFunction>
void word_binary(const MapParameters& /*p*/, const std::byte* const* inputs, std::byte* output,
                 Index total) {
  const std::byte* a = inputs[0];
  const std::byte* b = inputs[1];
  for_each_block<kLanes>(total, [&](Index start, Index count) ISOBIT_INLINE {
    store(kU32,
          apply<kFunction>(load(kU32, a + 4 * start, count), load(kU32, b + 4 * start, count)),
          output + 4 * start, count);
  });
}

/// Loads integers of 1, 2 or 4 bytes as words.
template <class T>
HWY_INLINE I32 load_words(const std::byte* memory, Index start, Index count) {
  const auto loaded =
      load(hn::Rebind<T, hn::ScalableTag<std::int32_t>>(), memory + start * sizeof(T), count);
  if constexpr (sizeof(T) == 4) {
    return loaded;
  } else {
    return hn::PromoteTo(kI32, loaded);
  }
}

/// (x - zero point) * scale, which with 0 and 1 is a cast.
template <class T>
void to_float(const MapParameters& p, const std::byte* const* inputs, std::byte* output,
              Index total) {
  const std::byte* input = inputs[0];
  const I32 zero_point = hn::Set(kI32, p.zero_points[0]);
  const F32 scale = splat(p.scale);
  for_each_block<kLanes>(total, [&](Index start, Index count) ISOBIT_INLINE {
    const I32 steps = hn::Sub(load_words<T>(input, start, count), zero_point);
    store(kF32, hn::Mul(hn::ConvertTo(kF32, steps), scale), output + 4 * start, count);
  });
}

/// A cast, which truncates and saturates.
template <class T>
void from_float(const MapParameters& /*p*/, const std::byte* const* inputs, std::byte* output,
                Index total) {
  const std::byte* input = inputs[0];
  const hn::Rebind<T, hn::ScalableTag<std::int32_t>> narrow;
  for_each_block<kLanes>(total, [&](Index start, Index count) ISOBIT_INLINE {
    const F32 x = load(kF32, input + 4 * start, count);
    const I32 words = hn::ConvertTo(kI32, hn::IfThenZeroElse(hn::IsNaN(x), x));
    if constexpr (sizeof(T) == 4) {
      store(kI32, words, output + 4 * start, count);
    } else {
      const I32 bounded = hn::Min(hn::Max(words, hn::Set(kI32, hwy::LimitsMin<T>())),
                                  hn::Set(kI32, hwy::LimitsMax<T>()));
      store(narrow, hn::DemoteTo(narrow, bounded), output + start * sizeof(T), count);
    }
  });
}

}  // namespace isobit::cpu::ISOBIT_ISA
