#pragma once

#include <functional>

#include "import/onnx/context.h"

namespace isobit::onnx {

/// A node's results. It may give more than the file asks for, as unused nodes are pruned.
struct Outputs {
  // NOLINTBEGIN(google-explicit-constructor)
  Outputs(ValueId value) : values{value} {}
  Outputs(const Formula& formula) : values{formula} {}
  Outputs(ValueIds several) : values(std::move(several)) {}
  // NOLINTEND(google-explicit-constructor)

  ValueIds values;
};

using Converter = std::function<Outputs(const OpContext&)>;
using Converters = std::map<std::string_view, Converter>;

/// Every op, by the name in `FileNode::op`. docs/onnx.md lists the same.
const Converters& converters();

Converters attention_converters();
Converters control_converters();
Converters elementwise_converters();
Converters indexing_converters();
Converters layout_converters();
Converters matrix_converters();
Converters normalization_converters();
Converters quantized_converters();
Converters recurrent_converters();
Converters reduction_converters();
Converters resize_converters();
Converters sampling_converters();
Converters signal_converters();
Converters window_converters();

}  // namespace isobit::onnx
