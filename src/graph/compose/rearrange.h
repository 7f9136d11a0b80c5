#pragma once

#include "graph/builder.h"

// Padding, and moves between the axes of an image, which is [batch, space..., channels] with one
// spatial axis for each entry of `block`.

namespace isobit {

/// What lies beyond the ends of `a b c`.
enum class Border : std::uint8_t {
  Edge,       ///< a a | a b c | c c
  Reflect,    ///< c b | a b c | b a
  Symmetric,  ///< b a | a b c | c b
  Wrap,       ///< b c | a b c | a b
};

/// Pads x with its own elements, by any amounts that are not negative.
ValueId pad_border(Builder& b, ValueId x, const Pad& amounts, Border border);

/// Cuts an axis to `size`, or extends it with zeros.
ValueId fit_axis(Builder& b, ValueId x, Index axis, Index size);

/// Which varies more slowly along the deep image's channels.
enum class DepthOrder : std::uint8_t {
  BlockFirst,    ///< The place in the block: TensorFlow's order, and ONNX's DCR.
  ChannelFirst,  ///< The channel: PyTorch's order, and ONNX's CRD.
};

ValueId space_to_depth(Builder& b, ValueId x, const Indices& block,
                       DepthOrder order = DepthOrder::BlockFirst);
ValueId depth_to_space(Builder& b, ValueId x, const Indices& block,
                       DepthOrder order = DepthOrder::BlockFirst);

/// The place in the block varies more slowly than the batch. Any number of axes may follow the
/// spatial ones.
ValueId space_to_batch(Builder& b, ValueId x, const Indices& block);
ValueId batch_to_space(Builder& b, ValueId x, const Indices& block);

}  // namespace isobit
