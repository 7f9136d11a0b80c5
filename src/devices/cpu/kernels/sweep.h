#pragma once

// The convolution kernel: tiles of pixels by vectors of channels, summed in registers. `Math` gives
// the arithmetic, so the tiling is written once for every element type.

#include "devices/cpu/kernels/primitives.h"

namespace isobit::cpu::ISOBIT_ISA {

HWY_INLINE const std::byte* pixel_input(const Sweep& sweep, Index pixel) {
  return sweep.input +
         (sweep.pixel_offsets != nullptr ? sweep.pixel_offsets[pixel] : pixel * sweep.pixel_stride);
}

/// Fetches the weights after a panel into the second-level cache, a little at each step, so that it
/// has them all by the last tile.
struct Lookahead {
  std::uintptr_t address;
  std::uintptr_t step;

  HWY_INLINE void advance() {
    // The address may lie past the filter, which a prefetch allows and a pointer does not.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += step;
  }
};

template <class Math, bool kDepthwise, int kPixels, int kVectors>
HWY_INLINE void run_tile(const Math& math, const Sweep& sweep, const Panel& panel, Index first,
                         Lookahead& ahead) {
  typename Math::Sum sums[kPixels][kVectors];
  const std::byte* pixels[kPixels];
  unroll<kPixels>([&](auto p) ISOBIT_INLINE {
    pixels[p] = pixel_input(sweep, first + p) + panel.input_offset;
    unroll<kVectors>([&](auto v) ISOBIT_INLINE {
      sums[p][v] = load(hn::DFromV<typename Math::Sum>(), panel.packed + v * kVectorBytes);
    });
  });
  std::byte* output = sweep.output + panel.output_offset + first * sweep.output_stride;
  if constexpr (!kDepthwise && std::is_same_v<typename Math::Sum, F32>) {
    if (sweep.accumulates) {
      unroll<kPixels>([&](auto p) ISOBIT_INLINE {
        unroll<kVectors>([&](auto v) ISOBIT_INLINE {
          sums[p][v] = load(kF32, output + p * sweep.output_stride + v * kVectorBytes,
                            v + 1 < kVectors ? kLanes : panel.channels - v * kLanes);
        });
      });
    }
  } else if constexpr (!kDepthwise) {
    if (sweep.pixel_terms != nullptr) {
      unroll<kPixels>([&](auto p) ISOBIT_INLINE {
        const I32 term = hn::Set(kI32, sweep.pixel_terms[first + p]);
        unroll<kVectors>([&](auto v) ISOBIT_INLINE { sums[p][v] = hn::Add(sums[p][v], term); });
      });
    }
  }

  const std::byte* packed = panel.packed + Math::kHeaderRows * kVectors * kVectorBytes;
  const auto step = [&](auto& into, Index offset) ISOBIT_INLINE {
    typename Math::Operand weights[kVectors];
    unroll<kVectors>([&](auto v) ISOBIT_INLINE {
      weights[v] = Math::weights(load(kI32, packed + v * kVectorBytes));
    });
    packed += kVectors * kVectorBytes;
    if constexpr (!kDepthwise && kPixels > 1 && kVectors == kPanelVectors) ahead.advance();
    unroll<kPixels>([&](auto p) ISOBIT_INLINE {
      unroll<kVectors>([&](auto v) ISOBIT_INLINE {
        const I32 words = kDepthwise ? Math::channels(pixels[p] + offset, v)
                                     : hn::Set(kI32, read<std::int32_t>(pixels[p] + offset));
        into[p][v] = Math::add(into[p][v], Math::input(words), weights[v]);
      });
    });
  };
  // Loops that always run once spare the compiler a second home for the sums.
  Index run = 0;
  do {
    Index offset = sweep.run_offsets[run];
    const Index end = offset + 4 * sweep.steps;
    if constexpr (kPixels == 1 && !kDepthwise && std::is_same_v<typename Math::Sum, I32>) {
      // One pixel has too few sums to hide their latency. Integers may be added in any order.
      I32 others[1][kVectors];
      unroll<kVectors>([&](auto v) ISOBIT_INLINE { others[0][v] = hn::Zero(kI32); });
      for (; offset + 8 <= end; offset += 8) {
        step(sums, offset);
        step(others, offset + 4);
      }
      if (offset != end) step(sums, offset);
      unroll<kVectors>([&](auto v)
                           ISOBIT_INLINE { sums[0][v] = hn::Add(sums[0][v], others[0][v]); });
    } else {
      do {
        step(sums, offset);
        offset += 4;
      } while (!kDepthwise && offset != end);
    }
  } while (++run != sweep.runs);

  math.finish(sums, panel.packed, output, sweep.output_stride, panel.channels);
}

template <class Math, bool kDepthwise, int kVectors>
HWY_NOINLINE void run_panel(const Sweep& arguments, const Panel& chosen) {
  // Copies, which the compiler knows that no store changes.
  const Sweep sweep = arguments;
  const Panel panel = chosen;
  constexpr int kPixels = Math::kTile[kVectors - 1];
  const Math math(sweep);
  constexpr Index kStepBytes = kVectors * kVectorBytes;
  Lookahead ahead{reinterpret_cast<std::uintptr_t>(panel.packed), 0};
  if (!kDepthwise && sweep.prefetches && sweep.pixels >= kPixels) {
    ahead.address += (Math::kHeaderRows + sweep.runs * sweep.steps) * kStepBytes;
    const Index tiles = sweep.pixels / kPixels;
    ahead.step = smaller((kStepBytes + tiles - 1) / tiles, 64);
  }
  Index pixel = 0;
  for (; pixel + kPixels <= sweep.pixels; pixel += kPixels) {
    run_tile<Math, kDepthwise, kPixels, kVectors>(math, sweep, panel, pixel, ahead);
  }
  unroll<3>([&](auto halvings) ISOBIT_INLINE {
    constexpr int kRest = 4 >> halvings;
    if constexpr (kRest < kPixels) {
      if (pixel + kRest > sweep.pixels) return;
      run_tile<Math, kDepthwise, kRest, kVectors>(math, sweep, panel, pixel, ahead);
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

}  // namespace isobit::cpu::ISOBIT_ISA
