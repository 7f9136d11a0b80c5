#pragma once

#include "graph/compose/windows.h"
#include "import/onnx/context.h"

namespace isobit::onnx {

/// The sizes between the batch and the channels of a channels-last image or filter.
Indices spatial_sizes(const Type& type);

/// The node's strides, dilations and padding, for a window of `taps` over `sizes`.
Slides read_slides(const OpContext& c, const Indices& sizes, const Indices& taps);

/// Checks the attribute "group" against a channels-last image and filter.
void check_groups(const OpContext& c, ValueId x, ValueId weights);

}  // namespace isobit::onnx
