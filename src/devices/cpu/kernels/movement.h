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

inline void gather_rows(const Patch& arguments, std::byte* target, Index target_stride) {
  const Patch patch = arguments;
  with_size(patch.channels, [&]<class T>(T) ISOBIT_INLINE {
    // Blocks of columns keep the lines that a transpose reads in cache from one row to the next.
    for_each_block<16>(patch.columns, [&](Index first, Index count) ISOBIT_INLINE {
      for (Index row = 0; row < patch.rows; ++row) {
        const std::byte* from = patch.first + row * patch.row_stride + first * patch.column_stride;
        std::byte* to = target + row * target_stride + first * sizeof(T);
        for (Index i = 0; i < count; ++i) {
          std::memcpy(to + i * sizeof(T), from + i * patch.column_stride, sizeof(T));
        }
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
