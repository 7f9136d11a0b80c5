#pragma once

#include <string_view>

#include "graph/builder.h"

// Complex tensors, whose elements are `kComplex`.

namespace isobit::tflite {

/// Whether an op's converter knows what to do with a complex input.
bool takes_complex(std::string_view op);

/// To and from float32 with a last axis of 2.
ValueId to_pairs(Builder& b, ValueId x);
ValueId from_pairs(Builder& b, ValueId pairs);

/// Part 0 is the real one.
ValueId complex_part(Builder& b, ValueId x, Index part);
ValueId complex_product(Builder& b, ValueId x, ValueId y);

}  // namespace isobit::tflite
