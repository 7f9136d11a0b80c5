#pragma once

// What differs between instruction sets, and Highway 1.0 lacks or makes slower than it need be.

#include "devices/cpu/kernels/simd.h"

namespace isobit::cpu::ISOBIT_ISA {

// Dot::add(sum, x, w) adds to each word of `sum` the exact products of the four activations in that
// word of `x` with the four int8 in that word of `w`. The tiles fill the registers with sums.

#if defined(ISOBIT_ISA_avx512vnni) || defined(ISOBIT_ISA_avxvnni) || defined(ISOBIT_NEON)

struct Dot {
  using Operand = I32;
  static HWY_INLINE I32 activations(I32 words) { return words; }
  static HWY_INLINE I32 weights(I32 words) { return words; }

  // With the intrinsics, GCC copies the sums between registers at every step. Clang does not, but
  // cannot fold a load into an asm.
  static HWY_INLINE I32 add(I32 sum, I32 x, I32 w) {
#if defined(ISOBIT_ISA_avx512vnni) && defined(__clang__)
    sum.raw = _mm512_dpbusd_epi32(sum.raw, x.raw, w.raw);
#elif defined(ISOBIT_ISA_avx512vnni)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "vm"(w.raw));
#elif defined(ISOBIT_ISA_avxvnni) && defined(__clang__)
    sum.raw = _mm256_dpbusd_avx_epi32(sum.raw, x.raw, w.raw);
#elif defined(ISOBIT_ISA_avxvnni)
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "xm"(w.raw));
#elif defined(ISOBIT_ISA_dotprod)
    sum.raw = vdotq_s32(sum.raw, vreinterpretq_s8_s32(x.raw), vreinterpretq_s8_s32(w.raw));
#else
    const int8x16_t a = vreinterpretq_s8_s32(x.raw);
    const int8x16_t b = vreinterpretq_s8_s32(w.raw);
    sum.raw = vaddq_s32(sum.raw, vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b))),
                                            vpaddlq_s16(vmull_high_s8(a, b))));
#endif
    return sum;
  }
};

#else

/// On 16-bit halves, because `vpmaddubsw` saturates.
struct Dot {
  struct Operand {
    I16 even;
    I16 odd;
  };

  template <class Byte>
  static HWY_INLINE Operand widen(I32 words) {
    const hn::ScalableTag<hwy::MakeWide<Byte> > tag;
    const auto pairs = hn::BitCast(tag, words);
    const auto raised = hn::BitCast(tag, hn::ShiftLeft<8>(hn::BitCast(kU16, words)));
    const auto even =
        std::is_signed_v<Byte> ? hn::ShiftRight<8>(raised) : hn::And(pairs, hn::Set(tag, 0xFF));
    return {hn::BitCast(kI16, even), hn::BitCast(kI16, hn::ShiftRight<8>(pairs))};
  }
  static HWY_INLINE Operand activations(I32 words) { return widen<Activation>(words); }
  static HWY_INLINE Operand weights(I32 words) { return widen<std::int8_t>(words); }

  static HWY_INLINE I32 add(I32 sum, const Operand& x, const Operand& w) {
    I32 rest = hn::Zero(kI32);
    I32 products = hn::ReorderWidenMulAccumulate(kI32, x.even, w.even, hn::Zero(kI32), rest);
    products = hn::ReorderWidenMulAccumulate(kI32, x.odd, w.odd, products, rest);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(products, rest));
  }
};

#endif

#if defined(ISOBIT_ISA_avx512vnni)
inline constexpr int kPanelVectors = 4;
inline constexpr int kTilePixels[4] = {8, 8, 8, 6};
inline constexpr float kDotCycles = 0.5F;
#elif defined(ISOBIT_ISA_avxvnni)
inline constexpr int kPanelVectors = 2;
inline constexpr int kTilePixels[4] = {8, 6};
inline constexpr float kDotCycles = 0.5F;
#elif defined(ISOBIT_ISA_dotprod)
inline constexpr int kPanelVectors = 4;
inline constexpr int kTilePixels[4] = {8, 8, 6, 4};
inline constexpr float kDotCycles = 0.5F;
#elif defined(ISOBIT_ISA_neon)
inline constexpr int kPanelVectors = 4;
inline constexpr int kTilePixels[4] = {8, 8, 4, 4};
inline constexpr float kDotCycles = 3;
#elif defined(ISOBIT_ISA_avx2)
inline constexpr int kPanelVectors = 2;
inline constexpr int kTilePixels[4] = {4, 4};
inline constexpr float kDotCycles = 1.5F;
#else
inline constexpr int kPanelVectors = 2;
inline constexpr int kTilePixels[4] = {2, 2};
inline constexpr float kDotCycles = 8;
#endif

#if defined(ISOBIT_AVX512) || defined(ISOBIT_NEON)
inline constexpr int kFloatTilePixels[4] = {8, 8, 8, 6};
#elif defined(ISOBIT_AVX2)
inline constexpr int kFloatTilePixels[4] = {8, 6};
#else
inline constexpr int kFloatTilePixels[4] = {4, 4};
#endif

/// std::max(x, low) and std::min(x, high), so a NaN in x stays. x86 has these as instructions.
HWY_INLINE F32 at_least(F32 x, F32 low) {
#if defined(ISOBIT_AVX512) || defined(ISOBIT_AVX2)
  return hn::Max(low, x);
#else
  return hn::IfThenElse(hn::Lt(x, low), low, x);
#endif
}

HWY_INLINE F32 at_most(F32 x, F32 high) {
#if defined(ISOBIT_AVX512) || defined(ISOBIT_AVX2)
  return hn::Min(high, x);
#else
  return hn::IfThenElse(hn::Lt(high, x), high, x);
#endif
}

/// Rounds to nearest even. Values below the range of int32 saturate; those above it may not.
HWY_INLINE I32 round_to_words(F32 x) {
#if defined(ISOBIT_AVX512)
  return {_mm512_cvtps_epi32(x.raw)};
#elif defined(ISOBIT_AVX2)
  return {_mm256_cvtps_epi32(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

/// x86 packs and unpacks within 128-bit blocks. Seeing a vector as a matrix of words with a row for
/// each block, this transposes it, which undoes the effect of two packs.
HWY_INLINE Q8 after_packing(Q8 x) {
#if defined(ISOBIT_AVX512)
  return {_mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), x.raw)};
#elif defined(ISOBIT_AVX2)
  return {_mm256_permutevar8x32_epi32(x.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  return x;
#endif
}

/// The inverse, after which two rounds of interleaving give the elements in their order.
HWY_INLINE Q8 before_unpacking(Q8 x) {
#if defined(ISOBIT_AVX2)
  return {_mm256_permutevar8x32_epi32(x.raw, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7))};
#else
  return after_packing(x);
#endif
}

/// Calls `emit(i, words)` with four vectors whose words each hold one byte of a, b, c and d.
template <class Emit>
HWY_INLINE void interleave(Q8 a, Q8 b, Q8 c, Q8 d, const Emit& emit) {
  const auto emit_two = [&](int first, Q8 upper_rows, Q8 lower_rows) ISOBIT_INLINE {
    const I16 x = hn::BitCast(kI16, upper_rows);
    const I16 y = hn::BitCast(kI16, lower_rows);
    emit(first, hn::BitCast(kI32, hn::InterleaveLower(kI16, x, y)));
    emit(first + 1, hn::BitCast(kI32, hn::InterleaveUpper(kI16, x, y)));
  };
  emit_two(0, hn::InterleaveLower(kQ8, a, b), hn::InterleaveLower(kQ8, c, d));
  emit_two(2, hn::InterleaveUpper(kQ8, a, b), hn::InterleaveUpper(kQ8, c, d));
}

/// Saturating packs, whose lanes only `after_packing` puts in order.
HWY_INLINE I16 pack_words(I32 a, I32 b) {
#if defined(ISOBIT_AVX512)
  return {_mm512_packs_epi32(a.raw, b.raw)};
#elif defined(ISOBIT_AVX2)
  return {_mm256_packs_epi32(a.raw, b.raw)};
#else
  const hn::Half<hn::ScalableTag<std::int16_t> > half;
  return hn::Combine(kI16, hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

HWY_INLINE Q8 pack_halves(I16 a, I16 b) {
#if defined(ISOBIT_AVX512)
  return {_mm512_packus_epi16(a.raw, b.raw)};
#elif defined(ISOBIT_AVX2)
  return {_mm256_packus_epi16(a.raw, b.raw)};
#else
  const hn::Half<hn::ScalableTag<Activation> > half;
  return hn::Combine(kQ8, hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

/// Looks bytes up in a table of 256.
class ByteTable {
 public:
  explicit ByteTable(const std::uint8_t* entries) : entries_(entries) {}

  HWY_INLINE Q8 operator()(Q8 keys) const {
#if defined(ISOBIT_AVX512)
    // Byte permutes need VBMI, which the first cores with VNNI lack. So this finds each key's pair
    // of entries as a 16-bit word, for the even and then the odd bytes, and picks one of the two.
    const auto part = [&](int i) { return _mm512_loadu_si512(entries_ + 64 * i); };
    const auto pairs = [&](__m512i index, __mmask32 is_high) {
      return _mm512_mask_blend_epi16(is_high, _mm512_permutex2var_epi16(part(0), index, part(1)),
                                     _mm512_permutex2var_epi16(part(2), index, part(3)));
    };
    const auto has_bit = [&](int bit) {
      return _mm512_test_epi16_mask(keys.raw, _mm512_set1_epi16(static_cast<short>(1 << bit)));
    };
    const __m512i even = pairs(_mm512_srli_epi16(keys.raw, 1), has_bit(7));
    const __m512i odd = pairs(_mm512_srli_epi16(keys.raw, 9), has_bit(15));
    return {_mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAA,
                                   _mm512_mask_srli_epi16(even, has_bit(0), even, 8),
                                   _mm512_mask_slli_epi16(odd, ~has_bit(8), odd, 8))};
#elif defined(ISOBIT_NEON)
    uint8x16_t index = vreinterpretq_u8_s8(keys.raw);
    uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(entries_), index);
    for (int part = 1; part < 4; ++part) {
      index = vsubq_u8(index, vdupq_n_u8(64));
      found = vqtbx4q_u8(found, vld1q_u8_x4(entries_ + 64 * part), index);
    }
    return Q8(vreinterpretq_s8_u8(found));
#else
    // A tree of selections between the 16 rows of the table, by the bits of the high nibble.
    const auto bytes = hn::BitCast(kU8, keys);
    const auto column = hn::And(bytes, hn::Set(kU8, 15));
    const auto select = [&]<int kRows>(const auto& self, std::integral_constant<int, kRows>,
                                       int first) ISOBIT_INLINE {
      if constexpr (kRows == 1) {
        return hn::TableLookupBytes(hn::LoadDup128(kU8, entries_ + 16 * first), column);
      } else {
        const std::integral_constant<int, kRows / 2> half;
        return hn::IfThenElse(hn::TestBit(bytes, hn::Set(kU8, 8 * kRows)),
                              self(self, half, first + half), self(self, half, first));
      }
    };
    return hn::BitCast(kQ8, select(select, std::integral_constant<int, 16>(), 0));
#endif
  }

 private:
  const std::uint8_t* entries_;
};

}  // namespace isobit::cpu::ISOBIT_ISA
