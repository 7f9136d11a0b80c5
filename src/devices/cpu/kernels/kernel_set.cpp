// Compiled once for each instruction set, with its own flags.

#include "devices/cpu/kernels/float_depthwise.h"
#include "devices/cpu/kernels/float_reductions.h"
#include "devices/cpu/kernels/movement.h"
#include "devices/cpu/kernels/quantized_images.h"
#include "devices/cpu/kernels/quantized_lines.h"
#include "devices/cpu/kernels/quantized_maps.h"
#include "devices/cpu/kernels/sliding_depthwise.h"
#include "devices/cpu/kernels/sweep_math.h"
#include "devices/cpu/kernels/sweep_preparation.h"
#include "devices/cpu/kernels/wide_maps.h"
#include "devices/cpu/kernels/winograd.h"

#define ISOBIT_SPELL(name) #name
#define ISOBIT_NAME_OF(isa) ISOBIT_SPELL(isa)

namespace isobit::cpu::ISOBIT_ISA {

template <int... kUnary, int... kBinary>
constexpr PlainKernels plain_kernels(std::integer_sequence<int, kUnary...> /*unary*/,
                                     std::integer_sequence<int, kBinary...> /*binary*/) {
  return {
      .dense = float_sweep,
      .depthwise = run_sweep<FloatMath, true>,
      .sliding_depthwise = float_sliding_depthwise,
      .winograd_spread = {winograd_spread<2>, winograd_spread<4>},
      .winograd_gather = {winograd_gather<2>, winograd_gather<4>},
      .reduce = {reduce_patch<Reduction::Sum>, reduce_patch<Reduction::Min>,
                 reduce_patch<Reduction::Max>, reduce_patch<Reduction::MaxOfNumbers>},
      .softmax = softmax,
      .normalize = normalize,
      .resize_row = float_resize_row,
      .extremes = extremes,
      .rescale_sums = rescale_sums,
      .unary = {float_unary<static_cast<UnaryFunction>(kUnary)>...},
      .binary = {float_binary<static_cast<BinaryFunction>(kBinary)>...},
      .word_binary = {word_binary<BinaryFunction::Add>, word_binary<BinaryFunction::Sub>,
                      word_binary<BinaryFunction::Mul>},
      .to_float = {to_float<std::int8_t>, to_float<std::uint8_t>, to_float<std::int16_t>,
                   to_float<std::int32_t>},
      .from_float = {from_float<std::int8_t>, from_float<std::uint8_t>, from_float<std::int16_t>,
                     from_float<std::int32_t>},
  };
}

extern constinit const KernelSet kKernels = {
    .name = ISOBIT_NAME_OF(ISOBIT_ISA),
    .lanes = kLanes,
    .panel_vectors = kPanelVectors,
    .dot_cycles = kDotCycles,
    .quantized =
        {
            .dense = quantized_sweep<false>,
            .dense_sums = run_sweep<SumMath, false>,
            .pack_columns = pack_columns,
            .depthwise = quantized_sweep<true>,
            .sum_pixels = sum_pixels,
            .weave = weave,
            .sliding_depthwise = sliding_depthwise,
            .average = average,
            .maximum = maximum,
            .arg_max = arg_max,
            .resize_row = resize_row,
            .exponentials = exponentials,
            .normalize = quantized_normalize,
            .add = add,
            .multiply = multiply,
            .min = extreme<false>,
            .max = extreme<true>,
            .look_up = look_up,
            .flip_sign = flip_sign,
            .quantize_even = quantize<false>,
            .quantize_away = quantize<true>,
            .requantize = requantize,
        },
    .wide =
        {
            .dense = run_sweep<WideOutput<PairMath>, false>,
            .depthwise = run_sweep<WideOutput<PairMath>, true>,
            .widening_dense = run_sweep<WideOutput<DotMath>, false>,
            .average = wide_average,
            .add = wide_add,
            .multiply = wide_multiply,
            .requantize = wide_requantize,
            .look_up = look_up_each<std::int16_t, std::int16_t>,
            .narrowing_look_up = look_up_each<std::int16_t, std::int8_t>,
            .widening_look_up = look_up_each<Activation, std::int16_t>,
        },
    .plain = plain_kernels(std::make_integer_sequence<int, kUnaryFunctions>(),
                           std::make_integer_sequence<int, kBinaryFunctions>()),
    .copy_rows = copy_rows<>,
    .gather_rows = gather_rows,
    .fill = fill,
};

}  // namespace isobit::cpu::ISOBIT_ISA
