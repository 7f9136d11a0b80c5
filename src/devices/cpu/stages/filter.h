#pragma once

#include <vector>

#include "devices/cpu/stages/lowering.h"
#include "devices/cpu/stages/panel_writer.h"
#include "devices/cpu/stages/window.h"

namespace isobit::cpu {

/// Programs for other input shapes use the same one.
using SharedFilter = std::shared_ptr<const PackedFilter>;

/// Calls `make`, unless a program holds the filter of an equal node that was packed in this layout.
SharedFilter share_filter(const Lowering& lowering, const Node& node, const Fingerprint& layout,
                          const std::function<PackedFilter()>& make);

/// The same for a layout that is a function and its last argument.
template <class Layout, class Argument>
SharedFilter shared(const Lowering& lowering, const Node& node, const Layout& layout,
                    PackedFilter (*make)(const Lowering&, const Node&, Argument)) {
  return share_filter(lowering, node, Fingerprint::of(make, layout),
                      [&] { return make(lowering, node, layout); });
}

/// Adds the panels of each group of a `Conv` node, or those of a depthwise sweep.
void add_group_panels(PanelWriter& writer, const Lowering& lowering, const Node& node,
                      bool as_depthwise);

Window conv_window(const Lowering& lowering, const Node& node);

/// Whether each output channel of a `Conv` node reads the input channel of the same number.
bool is_depthwise(const Lowering& lowering, const Node& node);

/// Whether a node is a `Conv` whose weights and bias can be packed before any run.
bool has_constant_filter(const Lowering& lowering, const Node& node);

/// Whether the 8-bit kernels can run a `Conv` node.
bool is_q8_conv(const Lowering& lowering, const Node& node);

/// The same for the float kernels.
bool is_float_conv(const Lowering& lowering, const Node& node);

/// Each output channel's weights are `runs` equal runs, and each run is padded to whole words.
SharedFilter pack_dense(const Lowering& lowering, const Node& node, Index runs);

/// Whether a float or int16 `Conv` takes the depthwise sweep, with a run for each tap.
bool sweeps_depthwise(const Lowering& lowering, const Node& node);

/// The runs follow the filter's own order.
SharedFilter pack_float(const Lowering& lowering, const Node& node);

/// Whether the int16 kernels can run a `Conv` node, which takes that no sum can pass 32 bits.
bool is_wide_conv(const Lowering& lowering, const Node& node);

/// For those kernels, in `runs` runs padded to whole words.
SharedFilter pack_wide(const Lowering& lowering, const Node& node, Index runs);

/// How a depthwise filter meets the woven rows of its input.
struct DepthwiseLayout {
  /// Each plane weaves four rows.
  Index planes = 1;
  /// How many output rows one set of planes serves.
  Index shared_rows = 1;
  /// The channels that are woven at a time.
  Index block = 1;
};

/// The panels are ordered by block, then by the output row's place among those that share planes.
/// The runs of a pass are ordered by plane, then by column.
SharedFilter pack_depthwise(const Lowering& lowering, const Node& node,
                            const DepthwiseLayout& layout);

/// Some bytes of each pixel.
struct ChannelBlock {
  Index first = 0;
  Index size = 0;
};

/// For the `Sliding` kernel, with a panel for each block.
SharedFilter pack_sliding(const Lowering& lowering, const Node& node,
                          const std::vector<ChannelBlock>& blocks);

SharedFilter pack_float_sliding(const Lowering& lowering, const Node& node,
                                const std::vector<ChannelBlock>& blocks);

/// A 3x3 filter for Winograd's tiles of `tile` outputs a side. Each panel is one for every point of
/// a tile, end to end, with no bias.
SharedFilter pack_winograd(const Lowering& lowering, const Node& node, Index tile);

}  // namespace isobit::cpu
