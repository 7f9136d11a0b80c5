#include "devices/cpu/stages/lowering.h"

#include <algorithm>

namespace isobit::cpu {

StagePointer lower(const Lowering& lowering, const Node& node) {
  const auto is_empty = [&](ValueId input) { return lowering.graph.type(input).elements() == 0; };
  if (std::ranges::any_of(node.inputs, is_empty)) return nullptr;
  for (const auto family : {lower_sliding_depthwise, lower_depthwise_conv, lower_winograd,
                            lower_dense_conv, lower_dynamic_linear, lower_matmul, lower_elementwise,
                            lower_movement, lower_pool, lower_reduction, lower_resize}) {
    if (StagePointer stage = family(lowering, node)) return stage;
  }
  return nullptr;
}

Saturation saturation_for(const Element& output, const Bounds& bounds, float multiplier) {
  const auto stored = [&](float steps) {
    return static_cast<std::int32_t>(saturate(steps, output));
  };
  const std::int32_t high = stored(bounds.high);
  const std::int32_t low = std::min(stored(bounds.low), high);
  return {.zero_point = output.zero_point(),
          .low = low,
          .high = high,
          .clamps = low > lowest(output.dtype) || high < highest(output.dtype),
          .may_overflow = multiplier >= 1};
}

}  // namespace isobit::cpu
