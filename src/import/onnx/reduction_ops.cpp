#include "graph/compose/indexing.h"
#include "graph/compose/normalization.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

using Kind = Reduce::Kind;
using U = Unary::Kind;

/// Keeps the reduced axes.
using Reduction = std::function<ValueId(Builder&, const Formula&, const Indices&)>;

Formula reduced(Builder& b, Kind kind, ValueId x, const Indices& axes) {
  return {b, axes.empty() ? x : reduce(b, kind, x, axes, {b.element(x)})};
}

Converter reduce_op(const Reduction& reduction) {
  return [reduction](const OpContext& c) {
    Indices axes = c.list(1, "axes").value_or(Indices());
    if (axes.empty() && !c.flag("noop_with_empty_axes")) axes = axis_range(0, c.b.rank(c.input(0)));
    const ValueId y = cast(c.b, reduction(c.b, c.formula(0), axes), c.b.dtype(c.input(0)));
    return c.flag("keepdims", true) ? y : squeeze(c.b, y, axes);
  };
}

Converter reduce_op(Kind kind) {
  return reduce_op([kind](Builder& b, const Formula& x, const Indices& axes) {
    return reduced(b, kind, x, axes);
  });
}

ValueId l1_norm(Builder& b, const Formula& x, const Indices& axes) {
  return reduced(b, Kind::Sum, x.apply(U::Abs), axes);
}

ValueId sum_of_squares(Builder& b, const Formula& x, const Indices& axes) {
  return reduced(b, Kind::Sum, x * x, axes);
}

ValueId l2_norm(Builder& b, const Formula& x, const Indices& axes) {
  return unary(b, U::Sqrt, sum_of_squares(b, x.as(DType::Float32), axes));
}

ValueId log_sum(Builder& b, const Formula& x, const Indices& axes) {
  return reduced(b, Kind::Sum, x.as(DType::Float32), axes).apply(U::Log);
}

ValueId log_sum_exponentials(Builder& b, const Formula& x, const Indices& axes) {
  return log_sum_exp(b, x.as(DType::Float32), axes);
}

Converter arg_op(bool greatest) {
  return [greatest](const OpContext& c) {
    const Index axis = c.axis(0);
    const bool takes_last = c.flag("select_last_index");
    const ValueId x = takes_last ? reverse(c.b, c.input(0), axis) : c.input(0);
    Formula best(c.b, c.b.add(ArgReduce{axis, greatest}, {x}, DType::Int64));
    if (takes_last) best = best.number(static_cast<double>(c.b.shape(x)[axis] - 1)) - best;
    return c.flag("keepdims", true) ? ValueId{best} : squeeze(c.b, best, {axis});
  };
}

Converter accumulate_op(bool multiplies) {
  return [multiplies](const OpContext& c) {
    return accumulate(c.b, {c.integer(1), multiplies}, c.input(0), c.flag("exclusive"),
                      c.flag("reverse"));
  };
}

Outputs top_k_op(const OpContext& c) {
  const Index count = c.optional_input(1) ? c.integer(1) : c.attribute<Index>("k");
  const Ranked best = top_k(c.b, c.input(0), c.axis(-1), count, c.flag("largest", true));
  return ValueIds{best.values, best.positions};
}

/// The negative log likelihood of the targets, input 1, with the classes' weights in input 2.
ValueId likelihood_loss(const OpContext& c, ValueId log_probabilities) {
  Builder& b = c.b;
  const Formula target = c.formula(1).as(DType::Int64);
  const auto* ignored = c.find<Index>("ignore_index");
  const Formula counts =
      ignored != nullptr ? target.differs(static_cast<double>(*ignored)) : target.equals(target);
  const Formula label = target.where(counts, 0.0);
  Formula weight = counts.as(DType::Float32);
  if (c.optional_input(2)) weight = weight * Formula(b, gather(b, c.input(2), label, 0));
  const ValueId picked = gather_elements(b, log_probabilities, unsqueeze(b, label, {1}), 1);
  const Formula loss =
      (Formula(b, squeeze(b, picked, {1})).apply(U::Neg) * weight).where(counts, 0.0);

  const auto total = [&](ValueId x) {
    return Formula(b, reshape(b, reduced(b, Kind::Sum, x, axis_range(0, b.rank(x))), {}));
  };
  const auto kind = c.choice<std::optional<Kind>>(
      "reduction", {{"mean", Kind::Mean}, {"sum", Kind::Sum}, {"none", std::nullopt}});
  if (!kind) return loss;
  const Formula sum = total(loss);
  return kind == Kind::Sum ? sum : sum / total(weight);
}

Outputs cross_entropy_loss(const OpContext& c) {
  const ValueId log_probabilities = log_softmax(c.b, c.input(0), 1, {});
  return ValueIds{likelihood_loss(c, log_probabilities), log_probabilities};
}

}  // namespace

Converters reduction_converters() {
  return {
      {"ArgMax", arg_op(true)},
      {"ArgMin", arg_op(false)},
      {"CumProd", accumulate_op(true)},
      {"CumSum", accumulate_op(false)},
      {"NegativeLogLikelihoodLoss",
       [](const OpContext& c) { return likelihood_loss(c, c.input(0)); }},
      {"ReduceL1", reduce_op(l1_norm)},
      {"ReduceL2", reduce_op(l2_norm)},
      {"ReduceLogSum", reduce_op(log_sum)},
      {"ReduceLogSumExp", reduce_op(log_sum_exponentials)},
      {"ReduceMax", reduce_op(Kind::Max)},
      {"ReduceMean", reduce_op(Kind::Mean)},
      {"ReduceMin", reduce_op(Kind::Min)},
      {"ReduceProd", reduce_op(Kind::Product)},
      {"ReduceSum", reduce_op(Kind::Sum)},
      {"ReduceSumSquare", reduce_op(sum_of_squares)},
      {"SoftmaxCrossEntropyLoss", cross_entropy_loss},
      {"TopK", top_k_op},
  };
}

}  // namespace isobit::onnx
