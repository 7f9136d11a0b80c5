#pragma once

#include "import/onnx/context.h"

namespace isobit::onnx {

/// The parameters of a QuantizeLinear or a DequantizeLinear. They are scalars, lists along `axis`,
/// or shaped like the tensor with one entry for each `block` along that axis.
struct Scaling {
  ValueId scale;
  std::optional<ValueId> zero_point;
  Index axis = 1;
  Index block = 0;
};

/// With constant scales for the tensor or an axis, these are a `Convert`, which
/// `fold_quantization` looks for. Otherwise they are the same arithmetic on floats.
ValueId dequantize_linear(Builder& b, ValueId x, const Scaling& scaling);
/// `limits` narrow the stored values further than `dtype` does.
ValueId quantize_linear(Builder& b, ValueId x, const Scaling& scaling, DType dtype,
                        const Bounds& limits = {});

}  // namespace isobit::onnx
