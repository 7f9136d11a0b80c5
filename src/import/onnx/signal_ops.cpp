#include <numbers>

#include "graph/compose/signal.h"
#include "graph/compose/windows.h"
#include "graph/portable_math.h"
#include "import/onnx/converters.h"
#include "import/onnx/tensors.h"

namespace isobit::onnx {
namespace {

Outputs dft(const OpContext& c) {
  const ValueId x = c.input(0);
  const Index usual = c.opset() < 20 ? 1 : -2;
  const Index axis = c.optional_input(2) ? resolve_axis(c.integer(2), c.b.rank(x)) : c.axis(usual);
  Transform transform{axis, c.b.shape(x)[axis], c.flag("inverse"), c.flag("onesided")};
  if (transform.inverse && transform.one_sided) transform.length = 2 * (transform.length - 1);
  if (c.optional_input(1)) transform.length = c.integer(1);
  return fourier(c.b, x, transform);
}

Outputs stft(const OpContext& c) {
  Builder& b = c.b;
  // PyTorch leaves out the last axis of a real signal.
  const ValueId x = b.rank(c.input(0)) == 2 ? unsqueeze(b, c.input(0), {2}) : c.input(0);
  const Index length = c.optional_input(3) ? c.integer(3) : b.type(c.input(2)).elements();
  Formula frames(b, unfold(b, x, {length}, {{.stride = c.integer(1)}}, b.scalar(0, b.element(x))));
  if (c.optional_input(2)) frames = frames * Formula(b, reshape(b, c.input(2), {length, 1}));
  return fourier(b, frames, {.length = length, .one_sided = c.flag("onesided", true)});
}

/// a0 - a1 * cos(t) + a2 * cos(2t), with t going once round.
ValueId cosine_window(const OpContext& c, double a0, double a1, double a2) {
  const Shape shape = {c.integer(0)};
  check_shape(shape);
  const auto period = static_cast<double>(shape[0] - (c.flag("periodic", true) ? 0 : 1));
  std::vector<double> values(shape[0]);
  for (Index i = 0; i < shape[0]; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    values[i] = a0 - a1 * portable::cos(angle) + a2 * portable::cos(2 * angle);
  }
  return c.b.constant({working_dtype(c.data_type("output_datatype", DataType::Float)), shape},
                      values);
}

Outputs hamming_window(const OpContext& c) {
  const bool is_old = c.opset() < 29;
  return cosine_window(c, c.attribute<float>("alpha", is_old ? 25.0F / 46 : 0.54F),
                       c.attribute<float>("beta", is_old ? 21.0F / 46 : 0.46F), 0);
}

}  // namespace

Converters signal_converters() {
  using C = const OpContext&;
  return {
      {"BlackmanWindow", [](C c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
      {"DFT", dft},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](C c) { return cosine_window(c, 0.5, 0.5, 0); }},
      {"STFT", stft},
  };
}

}  // namespace isobit::onnx
