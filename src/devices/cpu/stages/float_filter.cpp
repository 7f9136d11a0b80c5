// Packs the filters of float convolutions.

#include <array>

#include "devices/cpu/stages/filter.h"

namespace isobit::cpu {
namespace {

PackedFilter write_floats(PanelWriter&& writer, const Lowering& lowering, const Node& node) {
  const Index depth = lowering.input(node, 1).elements() / lowering.output(node).shape[3];
  const SharedBytes weights = lowering.constant(node.inputs[1]);
  const SharedBytes bias = lowering.constant(node.inputs[2]);
  return std::move(writer).write([&](std::size_t /*panel*/, Index channel, std::uint32_t* column) {
    std::memcpy(column, bias.data() + 4 * channel, 4);
    std::memcpy(column + 1, weights.data() + 4 * channel * depth, 4 * depth);
  });
}

PackedFilter make_float(const Lowering& lowering, const Node& node, bool as_depthwise) {
  PanelWriter writer(lowering.kernels,
                     1 + product(std::span(lowering.input(node, 1).shape).subspan(1)), 4);
  add_group_panels(writer, lowering, node, as_depthwise);
  return write_floats(std::move(writer), lowering, node);
}

PackedFilter make_float_sliding(const Lowering& lowering, const Node& node,
                                const std::vector<ChannelBlock>& blocks) {
  PanelWriter writer(lowering.kernels,
                     1 + product(std::span(lowering.input(node, 1).shape).subspan(1)), 4);
  for (const ChannelBlock& block : blocks) writer.add_panels(block.size / 4, 0, 0, block.first / 4);
  return write_floats(std::move(writer), lowering, node);
}

/// For each point of a tile's side, what each of three taps contributes.
std::vector<std::array<float, 3>> winograd_factors(Index tile) {
  if (tile == 2) return {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}};
  std::vector<std::array<float, 3>> factors = {{1, 0, 0}};
  for (const float multiple : {1.0F, -1.0F, 2.0F, -2.0F}) {
    const float square = multiple * multiple / 2;
    // The product of the point's distances from the others.
    const float divisor = 2 * (square * square - 1);
    factors.push_back({1 / divisor, multiple * kWinogradPoint / divisor, square / divisor});
  }
  factors.push_back({0, 0, 1});
  return factors;
}

PackedFilter make_winograd(const Lowering& lowering, const Node& node, Index tile) {
  const Shape& shape = lowering.input(node, 1).shape;
  const Index depth = shape[3];
  const std::vector<std::array<float, 3>> factors = winograd_factors(tile);
  PanelWriter writer(lowering.kernels, std::ssize(factors) * std::ssize(factors) * (1 + depth), 4);
  writer.add_panels(shape[0], 0, 0, 0);

  const SharedBytes weights = lowering.constant(node.inputs[1]);
  std::vector<float> taps(9 * depth);
  std::vector<float> row(3 * depth);
  std::vector<float> point(depth);
  const auto combine = [](const std::array<float, 3>& by, const std::vector<float>& thirds,
                          std::vector<float>& sum) {
    const std::size_t size = sum.size();
    for (std::size_t i = 0; i < size; ++i)
      sum[i] = by[0] * thirds[i] + by[1] * thirds[size + i] + by[2] * thirds[2 * size + i];
  };
  return std::move(writer).write([&](std::size_t /*panel*/, Index channel, std::uint32_t* column) {
    std::memcpy(taps.data(), weights.data() + channel * 36 * depth, 36 * depth);
    for (const auto& down : factors) {
      combine(down, taps, row);
      for (const auto& across : factors) {
        combine(across, row, point);
        std::memcpy(column + 1, point.data(), 4 * depth);
        column += 1 + depth;
      }
    }
  });
}

}  // namespace

SharedFilter pack_float(const Lowering& lowering, const Node& node) {
  return shared(lowering, node, sweeps_depthwise(lowering, node), make_float);
}

SharedFilter pack_float_sliding(const Lowering& lowering, const Node& node,
                                const std::vector<ChannelBlock>& blocks) {
  return shared(lowering, node, blocks, make_float_sliding);
}

SharedFilter pack_winograd(const Lowering& lowering, const Node& node, Index tile) {
  return shared(lowering, node, tile, make_winograd);
}

}  // namespace isobit::cpu
