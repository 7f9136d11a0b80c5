#pragma once

// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3). The first interpolates at 0, +-1 and
// infinity. The second does at 0, +-a, +-b and infinity, with a * b = 1, which rounds several times
// better than the usual 1 and 2.

#include "devices/cpu/kernels/float_functions.h"

namespace isobit::cpu::ISOBIT_ISA {

HWY_INLINE void spread_line(const F32 (&d)[4], F32 (&r)[4]) {
  r[0] = hn::Sub(d[0], d[2]);
  r[1] = hn::Add(d[2], d[1]);
  r[2] = hn::Sub(d[2], d[1]);
  r[3] = hn::Sub(d[3], d[1]);
}

HWY_INLINE void spread_line(const F32 (&d)[6], F32 (&r)[6]) {
  r[0] = hn::NegMulAdd(splat(2.5F), d[2], hn::Add(d[0], d[4]));
  r[5] = hn::NegMulAdd(splat(2.5F), d[3], hn::Add(d[1], d[5]));
  const auto pair = [&](int first, float point, float other_squared) ISOBIT_INLINE {
    const F32 even = hn::NegMulAdd(splat(other_squared), d[2], d[4]);
    const F32 odd = hn::NegMulAdd(splat(other_squared), d[1], d[3]);
    r[first] = hn::MulAdd(splat(point), odd, even);
    r[first + 1] = hn::NegMulAdd(splat(point), odd, even);
  };
  pair(1, kWinogradPoint, 2);
  pair(3, 2 * kWinogradPoint, 0.5F);
}

HWY_INLINE void gather_line(const F32 (&m)[4], F32 (&y)[2]) {
  y[0] = hn::Add(hn::Add(m[1], m[2]), m[0]);
  y[1] = hn::Add(hn::Sub(m[1], m[2]), m[3]);
}

HWY_INLINE void gather_line(const F32 (&m)[6], F32 (&y)[4]) {
  const F32 even_a = hn::Add(m[1], m[2]);
  const F32 odd_a = hn::Sub(m[1], m[2]);
  const F32 even_b = hn::Add(m[3], m[4]);
  const F32 odd_b = hn::Sub(m[3], m[4]);
  y[0] = hn::Add(hn::Add(even_a, even_b), m[0]);
  y[1] = hn::Mul(splat(kWinogradPoint), hn::MulAdd(splat(2), odd_b, odd_a));
  y[2] = hn::Mul(splat(0.5F), hn::MulAdd(splat(4), even_b, even_a));
  y[3] = hn::MulAdd(splat(kWinogradPoint / 2), hn::MulAdd(splat(8), odd_b, odd_a), m[5]);
}

/// Applies a transform to the columns and then the rows of `from(i, j)`, giving `to(i, j, value)`.
template <int kFrom, int kTo, class Transform, class From, class To>
HWY_INLINE void transform_tile(const Transform& transform, const From& from, const To& to) {
  F32 half[kFrom][kTo];
  unroll<kFrom>([&](auto j) ISOBIT_INLINE {
    F32 column[kFrom];
    unroll<kFrom>([&](auto i) ISOBIT_INLINE { column[i] = from(i, j); });
    transform(column, half[j]);
  });
  unroll<kTo>([&](auto i) ISOBIT_INLINE {
    F32 row[kFrom];
    F32 result[kTo];
    unroll<kFrom>([&](auto j) ISOBIT_INLINE { row[j] = half[j][i]; });
    transform(row, result);
    unroll<kTo>([&](auto j) ISOBIT_INLINE { to(i, j, result[j]); });
  });
}

template <int kTile>
void winograd_spread(const WinogradTile& tile) {
  constexpr int kSide = kTile + 2;
  for_each_overlapping<kVectorBytes>(tile.bytes, [&](Index offset) ISOBIT_INLINE {
    std::byte* target = tile.transformed + offset;
    const Index stride = tile.point_stride;
    transform_tile<kSide, kSide>(
        [](const auto& in, auto& out) ISOBIT_INLINE { spread_line(in, out); },
        [&](int i, int j) ISOBIT_INLINE { return load(kF32, tile.pixels[i * kSide + j] + offset); },
        [&](int /*i*/, int /*j*/, F32 value) ISOBIT_INLINE {
          store(kF32, value, target);
          target += stride;
        });
  });
}

template <int kTile>
void winograd_gather(const WinogradTile& tile) {
  constexpr int kSide = kTile + 2;
  for_each_overlapping<kVectorBytes>(tile.bytes, [&](Index offset) ISOBIT_INLINE {
    const F32 bias = load(kF32, tile.bias + offset);
    const F32 low = splat(tile.low);
    const F32 high = splat(tile.high);
    transform_tile<kSide, kTile>(
        [](const auto& in, auto& out) ISOBIT_INLINE { gather_line(in, out); },
        [&](int i, int j) ISOBIT_INLINE {
          return load(kF32, tile.transformed + (i * kSide + j) * tile.point_stride + offset);
        },
        [&](int i, int j, F32 value) ISOBIT_INLINE {
          store(kF32, at_most(at_least(hn::Add(value, bias), low), high),
                tile.pixels[i * kTile + j] + offset);
        });
  });
}

}  // namespace isobit::cpu::ISOBIT_ISA
