// Compiled once for each instruction set, with its own flags.

#include "devices/cpu/kernels/movement.h"
#include "devices/cpu/kernels/quantized_images.h"
#include "devices/cpu/kernels/quantized_maps.h"
#include "devices/cpu/kernels/sliding_depthwise.h"
#include "devices/cpu/kernels/sweep.h"

#define ISOBIT_SPELL(name) #name
#define ISOBIT_NAME_OF(isa) ISOBIT_SPELL(isa)

namespace isobit::cpu::ISOBIT_ISA {

extern constinit const KernelSet kKernels = {
    .name = ISOBIT_NAME_OF(ISOBIT_ISA),
    .lanes = kLanes,
    .panel_vectors = kPanelVectors,
    .tile_pixels = {kTilePixels[0], kTilePixels[1], kTilePixels[2], kTilePixels[3]},
    .dot_cycles = kDotCycles,
    .quantized =
        {
            .dense = quantized_sweep<false>,
            .depthwise = quantized_sweep<true>,
            .sum_pixels = sum_pixels,
            .weave = weave,
            .sliding_depthwise = sliding_depthwise,
            .average = average,
            .maximum = maximum,
            .arg_max = arg_max,
            .resize_row = resize_row,
            .add = add,
            .multiply = multiply,
            .min = extreme<false>,
            .max = extreme<true>,
            .look_up = look_up,
            .flip_sign = flip_sign,
            .quantize_even = quantize<false>,
            .quantize_away = quantize<true>,
            .dequantize = dequantize,
            .requantize = requantize,
        },
    .copy_rows = copy_rows<>,
    .gather_rows = gather_rows,
    .fill = fill,
};

}  // namespace isobit::cpu::ISOBIT_ISA
