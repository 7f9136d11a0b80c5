#include "devices/cpu/stages/filter.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "devices/cpu/stages/panel_writer.h"
#include "graph/shared_cache.h"

namespace isobit::cpu {
namespace {

/// Reads a quantised convolution's constants, channel by channel.
class FilterSource {
 public:
  FilterSource(const Lowering& lowering, const Node& node)
      : input_(lowering.input(node, 0).element),
        weights_(lowering.input(node, 1)),
        bias_(lowering.input(node, 2)),
        output_(lowering.output(node).element),
        weight_bytes_(lowering.constant(node.inputs[1])),
        bias_bytes_(lowering.constant(node.inputs[2])),
        size_(weights_.elements() / weights_.shape[0]),
        flip_(weights_.dtype() == DType::UInt8 ? 0x80 : 0) {}

  /// What turns a weight, read as int8, into the weight less its zero point.
  std::int32_t offset(Index channel) const { return flip_ - weights_.element.zero_point(channel); }

  bool has_one_offset() const {
    const auto& zero_points = weights_.element.zero_points;
    return std::ranges::count(zero_points, zero_points[0]) == std::ssize(zero_points);
  }

  /// The int8 that it takes to sum to any weight less its zero point.
  Index passes_needed() const {
    int least = 0;
    int most = 0;
    std::vector<std::int8_t> row;
    for (Index channel = 0; channel < weights_.shape[0]; ++channel) {
      if (offset(channel) == 0) continue;
      read(channel, row);
      std::int8_t low = INT8_MAX;
      std::int8_t high = INT8_MIN;
      for (const std::int8_t weight : row) {
        low = std::min(low, weight);
        high = std::max(high, weight);
      }
      least = std::min(least, low + offset(channel));
      most = std::max(most, high + offset(channel));
    }
    return std::max<Index>({1, ceil_div(-least, -INT8_MIN), ceil_div(most, INT8_MAX)});
  }

  /// Whether every sum stays within int32, whatever the input.
  bool sums_fit_a_word() const {
    const double farthest =
        std::abs(input_.zero_point()) - static_cast<double>(lowest(input_.dtype));
    std::vector<std::int8_t> row;
    for (Index channel = 0; channel < weights_.shape[0]; ++channel) {
      read(channel, row);
      double reach = std::abs(ConstTensor(bias_, bias_bytes_.data()).get<double>(channel));
      for (const std::int8_t weight : row) reach += farthest * std::abs(weight + offset(channel));
      if (reach > INT32_MAX) return false;
    }
    return true;
  }

  /// One channel's weights as int8, without their offset.
  void read(Index channel, std::vector<std::int8_t>& row) const {
    row.resize(size_);
    std::memcpy(row.data(), weight_bytes_.data() + channel * size_, size_);
    if (flip_ == 0) return;
    for (std::int8_t& weight : row) weight = static_cast<std::int8_t>(weight ^ INT8_MIN);
  }

  /// The bias, less the input's zero point times the sum of the weights. It wraps as the sums do.
  std::uint32_t folded_bias(Index channel, const std::vector<std::int8_t>& row) const {
    // A layer that quantises its input on the fly applies both later.
    if (is_float(input_.dtype)) return 0;
    const std::uint32_t sum = std::accumulate(row.begin(), row.end(), std::uint32_t{0}) +
                              static_cast<std::uint32_t>(offset(channel) * size_);
    return ConstTensor(bias_, bias_bytes_.data()).get<std::uint32_t>(channel) -
           sum * static_cast<std::uint32_t>(input_.zero_point());
  }

  float multiplier(Index channel) const {
    return product_multiplier(input_.scale(), weights_.element.scale(channel), output_.scale());
  }

  Saturation saturation(const Bounds& bounds) const {
    const float scale = std::ranges::max(weights_.element.scales);
    return saturation_for(output_, bounds,
                          product_multiplier(input_.scale(), scale, output_.scale()));
  }

 private:
  const Element& input_;
  const Type& weights_;
  const Type& bias_;
  const Element& output_;
  SharedBytes weight_bytes_;
  SharedBytes bias_bytes_;
  Index size_;
  int flip_;
};

/// Of int8 that sum to `weight`, each as large as it can be, the one for a pass.
std::int8_t share_of(int weight, Index pass) {
  const int earlier = static_cast<int>(pass);
  const int rest = weight - std::clamp(weight, INT8_MIN * earlier, INT8_MAX * earlier);
  return static_cast<std::int8_t>(std::clamp(rest, INT8_MIN, INT8_MAX));
}

/// Writes each channel's bias and multiplier, and has `fill(panel index, channel, row, bytes)`
/// write its weights.
template <class Fill>
PackedFilter write_quantized(PanelWriter&& writer, const FilterSource& source, const Fill& fill) {
  std::vector<std::int8_t> row;
  return std::move(writer).write([&](std::size_t panel, Index channel, std::uint32_t* column) {
    source.read(channel, row);
    column[0] = source.folded_bias(channel, row);
    column[1] = std::bit_cast<std::uint32_t>(source.multiplier(channel));
    fill(panel, channel, row, reinterpret_cast<std::int8_t*>(column + 2));
  });
}

PackedFilter make_wide(const Lowering& lowering, const Node& node, Index runs) {
  const FilterSource source(lowering, node);
  const Shape& shape = lowering.input(node, 1).shape;
  const Index length = product(shape) / shape[0] / runs;
  const Index padded = round_up(length, 2);
  PanelWriter writer(lowering.kernels, 2 + runs * padded / 2, 2);
  add_group_panels(writer, lowering, node, sweeps_depthwise(lowering, node));
  PackedFilter filter = write_quantized(
      std::move(writer), source,
      [&](std::size_t /*panel*/, Index channel, const auto& row, std::int8_t* bytes) {
        for (Index i = 0; i < std::ssize(row); ++i) {
          const auto weight = static_cast<std::int16_t>(row[i] + source.offset(channel));
          std::memcpy(bytes + 2 * (i / length * padded + i % length), &weight, 2);
        }
      });
  filter.saturation = source.saturation(node.as<Conv>()->bounds);
  return filter;
}

PackedFilter make_dense(const Lowering& lowering, const Node& node, Index runs) {
  const FilterSource source(lowering, node);
  const Shape& shape = lowering.input(node, 1).shape;
  const Index groups = lowering.input(node, 0).shape[3] / shape[3];
  const Index run_bytes = product(shape) / shape[0] / runs;
  const Index padded_run = round_up(run_bytes, 4);

  // Summing each pixel's input once costs less than a second pass.
  const Index needed = source.passes_needed();
  const bool sums_pixels = needed > 1 && groups == 1 && source.has_one_offset();
  const Index passes = sums_pixels ? 1 : needed;

  PanelWriter writer(lowering.kernels, 2 + passes * runs * padded_run / 4,
                     static_cast<Index>(size_of(lowering.output(node).dtype())));
  add_group_panels(writer, lowering, node, false);
  PackedFilter filter = write_quantized(
      std::move(writer), source,
      [&](std::size_t /*panel*/, Index channel, const auto& row, std::int8_t* bytes) {
        const int offset = sums_pixels ? 0 : source.offset(channel);
        for (Index run = 0; run < passes * runs; ++run, bytes += padded_run) {
          const std::int8_t* weights = &row[run % runs * run_bytes];
          if (offset == 0 && run < runs) {
            std::copy_n(weights, run_bytes, bytes);
          } else {
            for (Index k = 0; k < run_bytes; ++k)
              bytes[k] = share_of(weights[k] + offset, run / runs);
          }
        }
      });
  filter.passes = passes;
  filter.weight_offset = sums_pixels ? source.offset(0) : 0;
  filter.saturation = source.saturation(node.as<Conv>()->bounds);
  return filter;
}

PackedFilter make_depthwise(const Lowering& lowering, const Node& node,
                            const DepthwiseLayout& layout) {
  const FilterSource source(lowering, node);
  const Conv& conv = *node.as<Conv>();
  const Shape& shape = lowering.input(node, 1).shape;
  const Index passes = source.passes_needed();
  const Index height = shape[1];
  const Index width = shape[2];

  PanelWriter writer(lowering.kernels, 2 + passes * layout.planes * width, 1);
  // For each panel, the woven row that the filter's top row meets.
  Indices top_rows;
  for (Index first = 0; first < shape[0]; first += layout.block) {
    for (Index place = 0; place < layout.shared_rows; ++place) {
      writer.add_panels(std::min(layout.block, shape[0] - first), 0, 4, first);
      top_rows.resize(writer.panel_count(), place * conv.vertical.stride);
    }
  }
  PackedFilter filter = write_quantized(
      std::move(writer), source,
      [&](std::size_t panel, Index channel, const auto& row, std::int8_t* bytes) {
        const int offset = source.offset(channel);
        for (Index pass = 0; pass < passes; ++pass) {
          for (Index i = 0; i < height; ++i) {
            const Index woven = top_rows[panel] + i;
            std::int8_t* line = bytes + (pass * layout.planes + woven / 4) * width * 4 + woven % 4;
            for (Index j = 0; j < width; ++j)
              line[4 * j] = share_of(row[i * width + j] + offset, pass);
          }
        }
      });
  filter.passes = passes;
  filter.saturation = source.saturation(conv.bounds);
  return filter;
}

PackedFilter make_sliding(const Lowering& lowering, const Node& node,
                          const std::vector<ChannelBlock>& blocks) {
  const FilterSource source(lowering, node);
  const Conv& conv = *node.as<Conv>();
  const Index passes = source.passes_needed();
  const Index rows = conv.vertical.stride == 1 ? 2 : 1;
  const Index lanes = lowering.kernels.lanes;
  const Index group = 4 * lanes;
  const Index block_words = (2 + passes * rows * 3) * group;
  PackedFilter filter{.memory = Buffer(blocks.size() * block_words * 4),
                      .passes = passes,
                      .saturation = source.saturation(conv.bounds)};
  auto* packed = reinterpret_cast<std::uint32_t*>(filter.memory.data());
  std::vector<std::int8_t> weights;
  for (const ChannelBlock& block : blocks) {
    filter.panels.push_back({reinterpret_cast<const std::byte*>(packed)});
    for (Index byte = 0; byte < group; ++byte) {
      const Index channel = block.first + byte % block.size;
      std::uint32_t* words = packed + byte % 16 / 4 * lanes + byte / 16 * 4 + byte % 4;
      source.read(channel, weights);
      words[0] = source.folded_bias(channel, weights);
      words[group] = std::bit_cast<std::uint32_t>(source.multiplier(channel));
      const int offset = source.offset(channel);
      for (Index pass = 0; pass < passes; ++pass) {
        for (Index column = 0; column < 3; ++column) {
          std::uint32_t word = 0;
          for (Index i = 0; i < 3; ++i) {
            word |= std::uint32_t{static_cast<std::uint8_t>(
                        share_of(weights[3 * i + column] + offset, pass))}
                    << 8 * i;
          }
          for (Index row = 0; row < rows; ++row) {
            words[(2 + (pass * rows + row) * 3 + column) * group] = word << 8 * row;
          }
        }
      }
    }
    packed += block_words;
  }
  return filter;
}

}  // namespace

void add_group_panels(PanelWriter& writer, const Lowering& lowering, const Node& node,
                      bool as_depthwise) {
  const Type& input = lowering.input(node, 0);
  const Shape& shape = lowering.input(node, 1).shape;
  const auto size =
      static_cast<Index>(is_q16(input) ? 2 : size_of(lowering.input(node, 1).dtype()));
  const Index groups = as_depthwise ? 1 : input.shape[3] / shape[3];
  for (Index group = 0; group < groups; ++group) {
    writer.add_panels(shape[0] / groups, group * shape[3] * size, as_depthwise ? size : 0,
                      group * shape[0] / groups);
  }
}

SharedFilter share_filter(const Lowering& lowering, const Node& node, const Fingerprint& layout,
                          const std::function<PackedFilter()>& make) {
  static SharedCache<PackedFilter> cache;
  const auto content = [&](std::size_t i) {
    return Fingerprint::of(lowering.input(node, i),
                           lowering.graph.values[node.inputs[i]].constant->fingerprint());
  };
  const Conv& conv = *node.as<Conv>();
  const Type& input = lowering.input(node, 0);
  return cache.get(Fingerprint::of(&lowering.kernels, layout, content(1), content(2), conv.bounds,
                                   conv.vertical.stride, input.element, input.shape[3],
                                   lowering.output(node).element),
                   make);
}

Window conv_window(const Lowering& lowering, const Node& node) {
  const Conv& conv = *node.as<Conv>();
  const Shape& filter = lowering.input(node, 1).shape;
  return {lowering.input(node, 0), lowering.output(node), filter[1], filter[2],
          conv.vertical,           conv.horizontal};
}

bool is_depthwise(const Lowering& lowering, const Node& node) {
  const Shape& filter = lowering.input(node, 1).shape;
  return filter[3] == 1 && filter[0] == lowering.input(node, 0).shape[3];
}

bool has_constant_filter(const Lowering& lowering, const Node& node) {
  return node.as<Conv>() != nullptr && lowering.graph.is_constant(node.inputs[1]) &&
         lowering.graph.is_constant(node.inputs[2]);
}

bool is_q8_conv(const Lowering& lowering, const Node& node) {
  return has_constant_filter(lowering, node) && is_q8(lowering.input(node, 0)) &&
         (is_q8(lowering.output(node)) || is_q16(lowering.output(node)) ||
          lowering.output(node).element == DType::Int32);
}

bool is_float_conv(const Lowering& lowering, const Node& node) {
  return has_constant_filter(lowering, node) && lowering.input(node, 1).element == DType::Float32;
}

bool sweeps_depthwise(const Lowering& lowering, const Node& node) {
  return (is_q16(lowering.input(node, 0)) || is_f32(lowering.input(node, 1))) &&
         is_depthwise(lowering, node) && lowering.output(node).shape[3] > 1;
}

bool is_wide_conv(const Lowering& lowering, const Node& node) {
  return has_constant_filter(lowering, node) && is_q16(lowering.input(node, 0)) &&
         is_q16(lowering.output(node)) && FilterSource(lowering, node).sums_fit_a_word();
}

SharedFilter pack_wide(const Lowering& lowering, const Node& node, Index runs) {
  return shared(lowering, node, runs, make_wide);
}

SharedFilter pack_dense(const Lowering& lowering, const Node& node, Index runs) {
  return shared(lowering, node, runs, make_dense);
}

SharedFilter pack_depthwise(const Lowering& lowering, const Node& node,
                            const DepthwiseLayout& layout) {
  return shared(lowering, node, layout, make_depthwise);
}

SharedFilter pack_sliding(const Lowering& lowering, const Node& node,
                          const std::vector<ChannelBlock>& blocks) {
  return shared(lowering, node, blocks, make_sliding);
}

}  // namespace isobit::cpu
