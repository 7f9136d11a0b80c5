#pragma once

#include <optional>

#include "graph/builder.h"

// Arithmetic on real values, whether they are stored as floats or quantised. Where no core op
// takes the quantised form, these dequantise, compute and quantise, and a pass makes one table of
// any such chain with a single input.

namespace isobit {

/// The wanted encoding of a result, and how the model's format rounds into it.
struct Target {
  Element element;
  Ties ties = Ties::ToEven;
};

/// The same real values in another encoding. Returns x if it has that encoding already.
ValueId convert(Builder& b, ValueId x, const Target& target);

/// A quantised x as float32. Any other x as it is.
ValueId dequantize(Builder& b, ValueId x);

/// Converts the stored values, ignoring any scale.
ValueId cast(Builder& b, ValueId x, DType dtype);

ValueId unary(Builder& b, const Unary& op, ValueId x, const Target& target);
ValueId binary(Builder& b, Binary::Kind kind, ValueId x, ValueId y, const Target& target);

/// For plain values, whose result has the type of the operands.
ValueId unary(Builder& b, Unary::Kind kind, ValueId x);
ValueId binary(Builder& b, Binary::Kind kind, ValueId x, ValueId y);

/// Limits x to real bounds. For a quantised x, they round to its steps as `ties` says.
ValueId clamp(Builder& b, ValueId x, const Bounds& real, Ties ties = Ties::ToEven);

/// Keeps the reduced axes, with size 1.
ValueId reduce(Builder& b, Reduce::Kind kind, ValueId x, const Indices& axes, const Target& target);

/// softmax(beta * x) along an axis.
ValueId softmax(Builder& b, ValueId x, Index axis, float beta, const Target& target);

/// A convolution as `Conv` defines it, with an optional bias. If x is a float, the weights and
/// bias may be of any real type, and it is computed in float32.
ValueId conv(Builder& b, const Conv& op, ValueId x, ValueId weights, std::optional<ValueId> bias,
             const Element& output);

/// x[..., k] times weights[n, k], plus an optional bias[n]. A float x with 8-bit weights is
/// quantised on the fly.
ValueId linear(Builder& b, ValueId x, ValueId weights, std::optional<ValueId> bias,
               const Element& output);

/// NumPy's matmul. A constant matrix on the right may have a scale for each column.
ValueId matmul(Builder& b, ValueId x, ValueId y, const Element& output);

/// Normalises the axes from `first_axis` on together. `gain` and `bias` broadcast against x.
ValueId normalize(Builder& b, const Normalize& op, ValueId x, Index first_axis,
                  std::optional<ValueId> gain, std::optional<ValueId> bias, const Target& target);

}  // namespace isobit
