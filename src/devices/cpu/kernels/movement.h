#pragma once

// Kernels that move bytes, of any element type.

#include "devices/cpu/kernels/simd.h"

namespace isobit::cpu::ISOBIT_ISA {

/// Copies in pieces of `kPiece` bytes, the last of which overlaps the one before it.
template <Index kPiece = kVectorBytes>
void copy_rows(const std::byte* source, Index source_stride, std::byte* target, Index target_stride,
               Index rows, Index bytes) {
  if (bytes < kPiece) {
    if constexpr (kPiece > 1) {
      copy_rows<kPiece / 2>(source, source_stride, target, target_stride, rows, bytes);
    }
    return;
  }
  for (Index row = 0; row < rows; ++row) {
    const auto copy = [&](Index start) ISOBIT_INLINE {
      const hn::FixedTag<std::uint8_t, kPiece> tag;
      store(tag, load(tag, source + row * source_stride + start),
            target + row * target_stride + start);
    };
    for (Index start = 0; start + kPiece < bytes; start += kPiece) copy(start);
    copy(bytes - kPiece);
  }
}

/// Calls `body` with a zero of the unsigned type that has `size` bytes.
template <class Body>
HWY_INLINE void with_size(Index size, const Body& body) {
  if (size == 1) return body(std::uint8_t{});
  if (size == 2) return body(std::uint16_t{});
  return size == 4 ? body(std::uint32_t{}) : body(std::uint64_t{});
}

/// Transposes squares of 16 bytes a side. The patch is at least that large, and dense downwards.
template <class T>
HWY_INLINE void transpose_squares(const Patch& patch, std::byte* target, Index target_stride) {
  constexpr int kSide = 16 / sizeof(T);
  const hn::FixedTag<T, kSide> tag;
  for_each_overlapping<kSide>(patch.columns, [&](Index column) ISOBIT_INLINE {
    for_each_overlapping<kSide>(patch.rows, [&](Index row) ISOBIT_INLINE {
      hn::Vec<decltype(tag)> lines[kSide];
      unroll<kSide>([&](auto i) ISOBIT_INLINE {
        lines[i] = load(tag, patch.first + row * sizeof(T) + (column + i) * patch.column_stride);
      });
      // A transpose is log2(side) perfect shuffles.
      unroll<kSide == 16 ? 4 : 2>([&](auto /*round*/) ISOBIT_INLINE {
        hn::Vec<decltype(tag)> next[kSide];
        unroll<kSide / 2>([&](auto i) ISOBIT_INLINE {
          next[2 * i] = hn::InterleaveLower(tag, lines[i], lines[i + kSide / 2]);
          next[2 * i + 1] = hn::InterleaveUpper(tag, lines[i], lines[i + kSide / 2]);
        });
        unroll<kSide>([&](auto i) ISOBIT_INLINE { lines[i] = next[i]; });
      });
      unroll<kSide>([&](auto i) ISOBIT_INLINE {
        store(tag, lines[i], target + (row + i) * target_stride + column * sizeof(T));
      });
    });
  });
}

/// Interleaves two or three planes of at least 16 bytes, as in a channel shuffle or a picture.
template <class T>
HWY_INLINE void interleave_planes(const Patch& patch, std::byte* target) {
  constexpr int kCount = 16 / sizeof(T);
  const hn::FixedTag<T, kCount> tag;
  for_each_overlapping<kCount>(patch.rows, [&](Index row) ISOBIT_INLINE {
    const auto plane = [&](int i) ISOBIT_INLINE {
      return load(tag, patch.first + row * sizeof(T) + i * patch.column_stride);
    };
    T* output = reinterpret_cast<T*>(target) + row * patch.columns;
    if (patch.columns == 2) {
      hn::StoreInterleaved2(plane(0), plane(1), tag, output);
    } else {
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), tag, output);
    }
  });
}

inline void gather_rows(const Patch& arguments, std::byte* target, Index target_stride) {
  const Patch patch = arguments;
  with_size(patch.channels, [&]<class T>(T) ISOBIT_INLINE {
    constexpr Index kSize = sizeof(T);
    if constexpr (kSize == 1 || kSize == 4) {
      if (patch.row_stride == kSize && patch.rows * kSize >= 16) {
        if (patch.columns * kSize >= 16) return transpose_squares<T>(patch, target, target_stride);
        const bool is_dense = target_stride == patch.columns * kSize;
        if (is_dense && (patch.columns == 2 || patch.columns == 3))
          return interleave_planes<T>(patch, target);
      }
    }
    // Blocks of columns keep the lines that a transpose reads in cache from one row to the next.
    for_each_block<16>(patch.columns, [&](Index first, Index count) ISOBIT_INLINE {
      for (Index row = 0; row < patch.rows; ++row) {
        const std::byte* from = patch.first + row * patch.row_stride + first * patch.column_stride;
        std::byte* to = target + row * target_stride + first * kSize;
        for (Index i = 0; i < count; ++i)
          std::memcpy(to + i * kSize, from + i * patch.column_stride, kSize);
      }
    });
  });
}

inline void fill(const std::byte* elements, Index size, std::byte* target, Index rows,
                 Index total) {
  with_size(size, [&]<class T>(T) ISOBIT_INLINE {
    const hn::ScalableTag<T> tag;
    for (Index row = 0; row < rows; ++row, target += total * sizeof(T)) {
      const auto value = hn::Set(tag, read<T>(elements + row * sizeof(T)));
      for_each_block<kVectorBytes / sizeof(T)>(total, [&](Index start, Index count) ISOBIT_INLINE {
        store(tag, value, target + start * sizeof(T), count);
      });
    }
  });
}

}  // namespace isobit::cpu::ISOBIT_ISA
