#pragma once

// The convolution kernel: tiles of pixels by vectors of channels, summed in registers. `Math` gives
// the arithmetic, so the tiling is written once for every element type.

#include "devices/cpu/kernels/primitives.h"

namespace isobit::cpu::ISOBIT_ISA {

HWY_INLINE const std::byte* pixel_input(const Sweep& sweep, Index pixel) {
  return sweep.input +
         (sweep.pixel_offsets != nullptr ? sweep.pixel_offsets[pixel] : pixel * sweep.pixel_stride);
}

/// The address may lie past the filter, which a prefetch allows and a pointer does not.
template <int kLocality>
HWY_INLINE void prefetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0,
                     kLocality);  // NOLINT(performance-no-int-to-ptr)
}

/// Fetches the weights after a panel into the second-level cache, a little at each step, so that it
/// has them all by the last tile.
struct Lookahead {
  std::uintptr_t address;
  std::uintptr_t step;

  HWY_INLINE void advance() {
    prefetch<2>(address);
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
  const auto step = [&](Index offset) ISOBIT_INLINE {
    typename Math::Operand weights[kVectors];
    unroll<kVectors>([&](auto v) ISOBIT_INLINE {
      weights[v] = Math::weights(load(kI32, packed + v * kVectorBytes));
    });
    packed += kVectors * kVectorBytes;
    if constexpr (!kDepthwise && kPixels == 1) {
      // One pixel uses each weight once, as fast as the second-level cache can deliver it.
      unroll<(kVectors * kVectorBytes + 63) / 64>([&](auto line) ISOBIT_INLINE {
        prefetch<3>(reinterpret_cast<std::uintptr_t>(packed) + 1024 + 64 * line);
      });
    } else if constexpr (!kDepthwise && kVectors == kPanelVectors) {
      ahead.advance();
    }
    unroll<kPixels>([&](auto p) ISOBIT_INLINE {
      unroll<kVectors>([&](auto v) ISOBIT_INLINE {
        const I32 words = kDepthwise ? Math::channels(pixels[p] + offset, v)
                                     : hn::Set(kI32, read<std::int32_t>(pixels[p] + offset));
        sums[p][v] = Math::add(sums[p][v], Math::input(words), weights[v]);
      });
    });
  };
  // Loops that always run once spare the compiler a second home for the sums.
  Index run = 0;
  do {
    Index offset = sweep.run_offsets[run];
    const Index end = offset + 4 * sweep.steps;
    do {
      step(offset);
      offset += 4;
    } while (!kDepthwise && offset != end);
  } while (++run != sweep.runs);

  math.finish(sums, panel.packed, output, sweep.output_stride, panel.channels);
}

/// Takes its arguments by value: the compiler can then tell that stores do not change them.
template <class Math, bool kDepthwise, int kVectors>
HWY_NOINLINE void run_panel(const Sweep sweep, const Panel panel) {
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
