#include "graph/compose/indexing.h"
#include "graph/compose/normalization.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

float epsilon(const OpContext& c) { return c.attribute<float>("epsilon", 1e-5F); }

struct Moments {
  Formula mean;
  Formula variance;
};

Moments moments(Builder& b, const Formula& x, const Indices& axes) {
  const Formula mean(b, reduce(b, Reduce::Kind::Mean, x, axes, {}));
  const Formula centred = x - mean;
  return {mean, {b, reduce(b, Reduce::Kind::Mean, centred * centred, axes, {})}};
}

Outputs batch_normalization(const OpContext& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const auto parameter = [&](Index i) {
    return c.flag("spatial", true) ? along_axis(b, c.input(i), x, b.rank(x) > 1 ? 1 : 0)
                                   : c.input(i);
  };
  const ValueId gain = parameter(1);
  const ValueId bias = parameter(2);
  if (!c.flag("training_mode")) {
    return batch_norm(b, x, {parameter(3), parameter(4), epsilon(c)}, gain, bias, {});
  }
  Indices axes = axis_range(2, b.rank(x));
  axes.push_back(0);
  const auto [mean, variance] = moments(b, c.formula(0), axes);
  const auto momentum = c.attribute<float>("momentum", 0.9F);
  const auto running = [&](Index i, const Formula& seen) {
    const Formula kept = c.formula(i) * momentum;
    return kept + Formula(b, reshape(b, seen, {-1})) * (1 - momentum);
  };
  return ValueIds{batch_norm(b, x, {mean, variance, epsilon(c)}, gain, bias, {}), running(3, mean),
                  running(4, variance)};
}

Outputs layer_normalization(const OpContext& c) {
  const ValueId x = c.input(0);
  const ValueId y =
      normalize(c.b, {epsilon(c)}, x, c.axis(-1), c.input(1), c.optional_input(2), {});
  if (c.output_count() == 1) return y;
  const auto [mean, variance] = moments(c.b, c.formula(0), axis_range(c.axis(-1), c.b.rank(x)));
  return ValueIds{y, mean, (variance + epsilon(c)).apply(Unary::Kind::Rsqrt)};
}

Outputs rms_normalization(const OpContext& c) {
  return normalize(c.b, {epsilon(c), false}, c.input(0), c.axis(-1), c.input(1), {}, {});
}

ValueId normalize_groups(const OpContext& c, Index groups) {
  return group_norm(c.b, c.input(0), groups, epsilon(c), c.input(1), c.input(2), {});
}

Outputs mean_variance_normalization(const OpContext& c) {
  const auto [mean, variance] = moments(c.b, c.formula(0), c.attribute<Indices>("axes", {0, 2, 3}));
  const Formula deviation =
      variance.apply(Unary::Kind::Sqrt) + c.attribute<float>("epsilon", 1e-9F);
  return (c.formula(0) - mean) / deviation;
}

Outputs lp_normalization(const OpContext& c) {
  return lp_normalize(c.b, c.input(0), c.attribute<Index>("p", 2), {c.axis(-1)},
                      std::numeric_limits<float>::min(), {});
}

Outputs lrn(const OpContext& c) {
  const Index size = c.attribute<Index>("size");
  require(size > 0, "its size is {}", size);
  const LocalResponse op{(size - 1) / 2, size / 2,
                         c.attribute<float>("alpha", 1e-4F) / static_cast<float>(size),
                         c.attribute<float>("beta", 0.75F), c.attribute<float>("bias", 1)};
  return channels_first(c.b, local_response_norm(c.b, channels_last(c.b, c.input(0)), op, {}));
}

/// Before opset 13, these take all the axes from "axis" on as one.
Converter line_op(ValueId (*apply)(Builder&, ValueId, Index)) {
  return [apply](const OpContext& c) {
    const ValueId x = c.input(0);
    // A QLinearSoftmax names the opset of the node that it came from.
    if (c.attribute<Index>("opset", c.opset()) >= 13) return apply(c.b, x, c.axis(-1));
    const Index axis = c.axis(1);
    Shape lines = c.b.shape(x);
    lines[axis] = product(std::span(lines).subspan(axis));
    lines.resize(axis + 1);
    return reshape(c.b, apply(c.b, reshape(c.b, x, lines), axis), c.b.shape(x));
  };
}

ValueId hardmax(Builder& b, ValueId x, Index axis) {
  const Formula best(b, b.add(ArgReduce{axis}, {x}, DType::Int64));
  return best.equals(Formula(b, positions(b, b.shape(x), axis))).as(b.dtype(x));
}

}  // namespace

Converters normalization_converters() {
  using C = const OpContext&;
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization",
       [](C c) { return normalize_groups(c, c.attribute<Index>("num_groups")); }},
      {"Hardmax", line_op(hardmax)},
      {"InstanceNormalization",
       [](C c) { return normalize_groups(c, c.b.type(c.input(1)).elements()); }},
      {"LRN", lrn},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax",
       line_op([](Builder& b, ValueId x, Index axis) { return log_softmax(b, x, axis, {}); })},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
      {"Softmax",
       line_op([](Builder& b, ValueId x, Index axis) { return softmax(b, x, axis, 1, {}); })},
  };
}

}  // namespace isobit::onnx
