#include "graph/compose/indexing.h"
#include "graph/ops/rules.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// As [batch, heads, sequence, head size]. An input of rank 3 has its heads side by side.
ValueId by_heads(const OpContext& c, ValueId x, std::string_view count) {
  if (c.b.rank(x) == 4) return x;
  require_rank(c.b.type(x), 3, "input");
  const Shape& shape = c.b.shape(x);
  const auto heads = c.attribute<Index>(count);
  require(heads > 0, "{} is {}", count, heads);
  return transpose(c.b, reshape(c.b, x, {shape[0], shape[1], heads, shape[2] / heads}),
                   {0, 2, 1, 3});
}

/// Undoes `by_heads`, if the node's first input needed it.
ValueId like_input(const OpContext& c, ValueId y) {
  if (c.b.rank(c.input(0)) == 4) return y;
  const Shape& shape = c.b.shape(y);
  return reshape(c.b, transpose(c.b, y, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

/// A matrix product in which several heads of x may share one of y.
ValueId grouped_product(Builder& b, ValueId x, ValueId y) {
  const Shape& shape = b.shape(x);
  const Index groups = b.shape(y)[1];
  require(groups > 0 && shape[1] % groups == 0, "{} heads cannot share {}", shape[1], groups);
  const ValueId rows = reshape(b, x, {shape[0], groups, shape[1] / groups * shape[2], shape[3]});
  return reshape(b, matmul(b, rows, y, {}), {shape[0], shape[1], shape[2], b.shape(y)[3]});
}

/// What is added to scores [batch, heads, queries, keys], if anything is.
std::optional<Formula> attention_bias(const OpContext& c, const Shape& scores) {
  Builder& b = c.b;
  const Formula zero(b, b.scalar(0, DType::Float32));
  std::optional<Formula> bias;
  if (c.optional_input(3)) {
    ValueId mask = with_rank(b, c.input(3), 4);
    if (b.dtype(mask) == DType::Bool) mask = zero.where({b, mask}, kMasked);
    if (const Index missing = scores[3] - b.shape(mask)[3]; missing > 0) {
      mask = b.add(Pad{{0, 0, 0, 0}, {0, 0, 0, missing}}, {mask, zero.number(kMasked)});
    }
    bias = Formula(b, cast(b, mask, DType::Float32));
  }
  const auto allow_only = [&](const Formula& allowed) {
    bias = bias.value_or(zero).where(allowed, kMasked);
  };

  // Queries are the last of the keys that exist, if it is known where those end.
  const Formula key(b, positions(b, scores, 3));
  Formula query(b, positions(b, scores, 2));
  if (c.optional_input(4)) query = query + static_cast<double>(b.shape(c.input(4))[2]);
  if (c.optional_input(6)) {
    const Formula length(b, reshape(b, c.input(6), {-1, 1, 1, 1}));
    query = query + length - static_cast<double>(scores[2]);
    allow_only(key < length);
  }
  if (c.flag("is_causal")) allow_only(key <= query);
  const auto left = static_cast<double>(c.attribute<Index>("left_window_size", -1));
  const auto right = static_cast<double>(c.attribute<Index>("right_window_size", -1));
  if (left >= 0) allow_only(query - key <= left);
  if (right >= 0) allow_only(key - query <= right);
  return bias;
}

Outputs attention(const OpContext& c) {
  Builder& b = c.b;
  const auto with_past = [&](Index now, Index past) {
    const ValueId x = by_heads(c, c.input(now), "kv_num_heads");
    return c.optional_input(past) ? concat(b, {c.input(past), x}, 2) : x;
  };
  const ValueId queries = by_heads(c, c.input(0), "q_num_heads");
  const ValueId keys = with_past(1, 4);
  const ValueId values = with_past(2, 5);
  const auto scale =
      c.attribute<float>("scale", 1 / std::sqrt(static_cast<float>(b.shape(queries)[3])));

  // The steps that the fourth output chooses from.
  const Formula scores =
      Formula(b, grouped_product(b, queries, transpose(b, keys, {0, 1, 3, 2}))) * scale;
  const auto cap = c.attribute<float>("softcap", 0);
  const Formula capped = cap > 0 ? (scores / cap).apply(Unary::Kind::Tanh) * cap : scores;
  const std::optional<Formula> bias = attention_bias(c, b.shape(scores));
  const Formula biased = bias ? capped + *bias : capped;
  Formula weights(b, softmax(b, biased, -1, 1, {}));
  if (bias) {
    // A query that may see no key gives zeros.
    const Formula best(b, reduce(b, Reduce::Kind::Max, *bias, {-1}, {}));
    if (b.uniform(best) != 0) weights = weights.where(best.differs(kMasked), 0.0);
  }
  const ValueIds steps = {scores, capped, biased, weights};
  const auto shown = c.attribute<Index>("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(steps), "qk_matmul_output_mode is {}", shown);
  return ValueIds{like_input(c, grouped_product(b, weights, values)), keys, values, steps[shown]};
}

Outputs rotary_embedding(const OpContext& c) {
  Builder& b = c.b;
  const ValueId x = by_heads(c, c.input(0), "num_heads");
  const Index size = b.shape(x)[3];
  const auto given = c.attribute<Index>("rotary_embedding_dim", 0);
  const Index half = (given > 0 ? given : size) / 2;
  const auto factors = [&](Index i) {
    const ValueId rows = c.optional_input(3) ? gather(b, c.input(i), c.input(3), 0) : c.input(i);
    return Formula(b, unsqueeze(b, rows, {1}));
  };
  const Formula cos = factors(1);
  const Formula sin = factors(2);
  const bool interleaved = c.flag("interleaved");
  const Index step = interleaved ? 2 : 1;
  const Formula first(b, slice(b, x, 3, {0, half, step}));
  const Formula second(b, slice(b, x, 3, {interleaved ? 1 : half, half, step}));
  const ValueId pairs =
      stack(b, {first * cos - second * sin, first * sin + second * cos}, interleaved ? -1 : -2);
  Shape turned = b.shape(x);
  turned[3] = 2 * half;
  ValueIds parts = {reshape(b, pairs, turned)};
  if (2 * half < size) parts.push_back(slice(b, x, 3, {2 * half, size - 2 * half}));
  return like_input(c, concat(b, parts, 3));
}

}  // namespace

Converters attention_converters() {
  return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace isobit::onnx
