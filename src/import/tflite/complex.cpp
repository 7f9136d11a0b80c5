#include "import/tflite/complex.h"

#include <set>

#include "graph/compose/signal.h"
#include "graph/ops/rules.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

void real_fourier_2d(const OpContext& c) {
  const Indices lengths = c.integers(1);
  require(lengths.size() == 2, "the lengths {} are not a height and a width", lengths);
  const ValueId x = unsqueeze(c.b, c.input(0), {-1});
  const ValueId rows = fourier(c.b, x, {.axis = -2, .length = lengths[1], .one_sided = true});
  // The converter writes a transform along one axis with a height of 1.
  const ValueId bins = lengths[0] == 1 ? slice(c.b, rows, -3, {0, 1})
                                       : fourier(c.b, rows, {.axis = -3, .length = lengths[0]});
  c.output(from_pairs(c.b, bins));
}

}  // namespace

bool takes_complex(std::string_view op) {
  static const std::set<std::string_view> kOps = {"BROADCAST_TO",
                                                  "CAST",
                                                  "COMPLEX_ABS",
                                                  "CONCATENATION",
                                                  "EXPAND_DIMS",
                                                  "GATHER",
                                                  "IF",
                                                  "IMAG",
                                                  "MUL",
                                                  "PACK",
                                                  "RANK",
                                                  "REAL",
                                                  "RESHAPE",
                                                  "SHAPE",
                                                  "SLICE",
                                                  "SPLIT",
                                                  "SPLIT_V",
                                                  "SQUEEZE",
                                                  "STABLEHLO_CASE",
                                                  "STABLEHLO_COMPOSITE",
                                                  "STRIDED_SLICE",
                                                  "TILE",
                                                  "TRANSPOSE",
                                                  "UNPACK",
                                                  "WHILE"};
  return kOps.contains(op);
}

ValueId to_pairs(Builder& b, ValueId x) {
  require(b.element(x) == kComplex, "{} is not complex", b.type(x));
  Shape shape = b.shape(x);
  shape.push_back(2);
  return b.add(Reshape{std::move(shape)}, {x}, DType::Float32);
}

ValueId from_pairs(Builder& b, ValueId pairs) {
  require_axis(b.type(pairs), 0);
  const Shape& shape = b.shape(pairs);
  return b.add(Reshape{{shape.begin(), shape.end() - 1}}, {pairs}, kComplex);
}

ValueId complex_part(Builder& b, ValueId x, Index part) {
  return squeeze(b, slice(b, to_pairs(b, x), -1, {part, 1}), {-1});
}

ValueId complex_product(Builder& b, ValueId x, ValueId y) {
  const ValueIds left = {complex_part(b, x, 0), complex_part(b, x, 1)};
  const ValueIds right = {complex_part(b, y, 0), complex_part(b, y, 1)};
  const auto part = [&](Binary::Kind kind, Index first) {
    const ValueId term = binary(b, Binary::Kind::Mul, left[0], right[first]);
    return binary(b, kind, term, binary(b, Binary::Kind::Mul, left[1], right[1 - first]));
  };
  return from_pairs(b, stack(b, {part(Binary::Kind::Sub, 0), part(Binary::Kind::Add, 1)}, -1));
}

Converters signal_converters() {
  return {
      {"RFFT2D", real_fourier_2d},
      {"REAL", [](const OpContext& c) { c.output(complex_part(c.b, c.input(0), 0)); }},
      {"IMAG", [](const OpContext& c) { c.output(complex_part(c.b, c.input(0), 1)); }},
      {"COMPLEX_ABS",
       [](const OpContext& c) { c.output(magnitude(c.b, to_pairs(c.b, c.input(0)))); }},
  };
}

}  // namespace isobit::tflite
