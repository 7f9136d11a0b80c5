#pragma once

// Highway, for the one instruction set that this translation unit is compiled for, and the helpers
// that every kernel uses. ISOBIT_ISA names the set, and the namespace that keeps its code apart.

#include <hwy/highway.h>

#include <cstring>
#include <type_traits>
#include <utility>

#include "devices/cpu/kernels/kernel_set.h"

// Instrumented and fully inlined, each kernel set would take minutes to compile.
#if HWY_IS_ASAN || HWY_IS_TSAN
#define ISOBIT_INLINE __attribute__((noinline))
#else
#define ISOBIT_INLINE __attribute__((always_inline))
#endif

// Highway silently falls back to a narrower target if a flag is missing.
#if defined(ISOBIT_ISA_avx512vnni)
static_assert(HWY_TARGET == HWY_AVX3);
#define ISOBIT_AVX512 1
#elif defined(ISOBIT_ISA_avxvnni) || defined(ISOBIT_ISA_avx2)
static_assert(HWY_TARGET == HWY_AVX2);
#define ISOBIT_AVX2 1
#elif defined(ISOBIT_ISA_dotprod) || defined(ISOBIT_ISA_neon)
static_assert(HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR);
#define ISOBIT_NEON 1
#else
static_assert(HWY_TARGET == HWY_EMU128);  // NOLINT(misc-redundant-expression): if it holds.
#endif

namespace isobit::cpu::ISOBIT_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kF32;
inline constexpr hn::ScalableTag<std::int32_t> kI32;
inline constexpr hn::ScalableTag<std::uint32_t> kU32;
inline constexpr hn::ScalableTag<std::int16_t> kI16;
inline constexpr hn::ScalableTag<std::uint16_t> kU16;
inline constexpr hn::ScalableTag<std::uint8_t> kU8;
inline constexpr hn::ScalableTag<Activation> kQ8;
/// The activations that widen to one vector of words.
inline constexpr hn::Rebind<Activation, hn::ScalableTag<std::int32_t>> kQuarterQ8;
inline constexpr hn::Rebind<std::int16_t, hn::ScalableTag<std::int32_t>> kHalfI16;

using F32 = hn::Vec<hn::ScalableTag<float>>;
using I32 = hn::Vec<hn::ScalableTag<std::int32_t>>;
using I16 = hn::Vec<hn::ScalableTag<std::int16_t>>;
using Q8 = hn::Vec<hn::ScalableTag<Activation>>;

inline constexpr Index kLanes = hn::MaxLanes(kI32);
inline constexpr Index kVectorBytes = 4 * kLanes;

HWY_INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }

/// Calls `body` with the constants 0 to kCount - 1. Arrays indexed by them stay in registers,
/// which GCC does not promise of a loop that it is merely asked to unroll.
template <int kCount, class Body>
HWY_INLINE void unroll(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) ISOBIT_INLINE {
    (body(std::integral_constant<int, kIndex>{}), ...);
  }(std::make_integer_sequence<int, kCount>{});
}

template <class T>
HWY_INLINE T read(const std::byte* memory) {
  T value;
  std::memcpy(&value, memory, sizeof(T));
  return value;
}

template <class D>
HWY_INLINE auto load(D tag, const std::byte* memory) {
  return hn::LoadU(tag, reinterpret_cast<const hn::TFromD<D>*>(memory));
}

template <class D>
HWY_INLINE void store(D tag, hn::Vec<D> vector, std::byte* memory) {
  hn::StoreU(vector, tag, reinterpret_cast<hn::TFromD<D>*>(memory));
}

/// Loads the first `count` lanes and zeroes the rest. `count` may be any number.
template <class D>
HWY_INLINE hn::Vec<D> load(D tag, const std::byte* memory, Index count) {
  using T = hn::TFromD<D>;
  if (HWY_LIKELY(count >= Index{hn::MaxLanes(D())})) return load(tag, memory);
  if (count <= 0) return hn::Zero(tag);
#ifdef ISOBIT_AVX512
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, reinterpret_cast<const T*>(memory));
#else
  T lanes[hn::MaxLanes(D())] = {};
  std::memcpy(lanes, memory, count * sizeof(T));
  return hn::LoadU(tag, lanes);
#endif
}

/// Stores the first `count` lanes, of which there is at least one.
template <class D>
HWY_INLINE void store(D tag, hn::Vec<D> vector, std::byte* memory, Index count) {
  using T = hn::TFromD<D>;
  if (HWY_LIKELY(count >= Index{hn::MaxLanes(D())})) return store(tag, vector, memory);
#ifdef ISOBIT_AVX512
  hn::BlendedStore(vector, hn::FirstN(tag, count), tag, reinterpret_cast<T*>(memory));
#else
  T lanes[hn::MaxLanes(D())];
  hn::StoreU(vector, tag, lanes);
  std::memcpy(memory, lanes, count * sizeof(T));
#endif
}

/// Loads up to a vector's worth of activations as words.
HWY_INLINE I32 load_widened(const std::byte* memory, Index count) {
  return hn::PromoteTo(kI32, load(kQuarterQ8, memory, count));
}

/// Calls `body(start, count)` for each block of `total`. All but the last have a count that the
/// compiler knows, so their loads and stores need no checks.
template <Index kBlock, class Body>
HWY_INLINE void for_each_block(Index total, const Body& body) {
  Index start = 0;
  for (; start + kBlock <= total; start += kBlock) body(start, kBlock);
  if (start < total) body(start, total - start);
}

/// Covers `total` with blocks of `kBlock`, of which the last overlaps the one before it.
template <Index kBlock, class Body>
HWY_INLINE void for_each_overlapping(Index total, const Body& body) {
  for (Index next = 0; next < total; next += kBlock) body(smaller(next, total - kBlock));
}

/// Reduces each of four vectors to one word with `combine`, and returns the four words.
template <class Combine>
HWY_INLINE auto reduce_four(const I32 (&vectors)[4], const Combine& combine) {
  const auto zip = [&](auto tag, I32 a, I32 b) ISOBIT_INLINE {
    const auto x = hn::BitCast(tag, a);
    const auto y = hn::BitCast(tag, b);
    return combine(hn::BitCast(kI32, hn::InterleaveLower(tag, x, y)),
                   hn::BitCast(kI32, hn::InterleaveUpper(tag, x, y)));
  };
  const auto fold = [&]<class V>(const auto& self, V blocks) ISOBIT_INLINE {
    if constexpr (sizeof(V) == 16) {
      return blocks;
    } else {
      const hn::Half<hn::DFromV<V>> half;
      return self(self, combine(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)));
    }
  };
  return fold(fold, zip(hn::ScalableTag<std::int64_t>(), zip(kI32, vectors[0], vectors[1]),
                        zip(kI32, vectors[2], vectors[3])));
}

}  // namespace isobit::cpu::ISOBIT_ISA
