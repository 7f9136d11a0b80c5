// Layers that keep their state in variable tensors.

#include "graph/compose/recurrent.h"
#include "graph/ops/rules.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

using wire::ActivationFunctionType;

/// How an operator's input and output hold their steps.
enum class Layout : std::uint8_t { OneStep, TimeFirst, BatchFirst };

Layout layout_of(bool time_major) { return time_major ? Layout::TimeFirst : Layout::BatchFirst; }

ValueId to_time_first(Builder& b, ValueId x, Layout layout) {
  if (layout == Layout::OneStep) x = with_rank(b, x, 3);
  require_rank(b.type(x), 3, "input");
  return layout == Layout::BatchFirst ? transpose(b, x, {1, 0, 2}) : x;
}

ValueId from_time_first(Builder& b, ValueId y, Layout layout) {
  return layout == Layout::OneStep ? squeeze(b, y, {0}) : to_time_first(b, y, layout);
}

Activation activation_of(Builder& b, ActivationFunctionType kind) {
  return [&b, kind](ValueId x) { return activate(b, x, kind); };
}

/// Where one direction of a layer finds its tensors among the operator's inputs.
struct Direction {
  Index weights = 1;
  Index states = 0;
  bool reversed = false;
  /// A second input, and its weights.
  std::optional<Index> auxiliary;
  Index auxiliary_weights = 0;
};

/// One direction's input. An auxiliary input with weights adds features, and one without takes
/// the place of x for the backward direction.
class Feed {
 public:
  /// `probe` is the offset of an auxiliary weight matrix that is never left out alone.
  Feed(const OpContext& c, const Direction& direction, Layout layout, Index probe)
      : c_(c), direction_(direction) {
    x = c.input(0);
    const auto extra = direction.auxiliary ? c.optional_input(*direction.auxiliary) : std::nullopt;
    is_joined_ = extra && c.optional_input(direction.auxiliary_weights + probe);
    if (extra && is_joined_) x = concat(c.b, {x, *extra}, -1);
    if (extra && !is_joined_ && direction.reversed) x = *extra;
    x = to_time_first(c.b, x, layout);
  }

  ValueId input_weights(Index gate) const {
    const ValueId own = c_.weights(direction_.weights + gate);
    if (!is_joined_) return own;
    const ValueId extra = c_.weights(direction_.auxiliary_weights + gate);
    return concat(c_.b, {dequantize(c_.b, own), dequantize(c_.b, extra)}, 1);
  }

  ValueId state(Index i) const {
    return reshape(c_.b, c_.input(direction_.states + i), {c_.b.shape(x)[1], -1});
  }

  /// Keeps the states, and returns the outputs.
  ValueId finish(const Recurrence& result, Layout layout) const {
    for (Index i = 0; i < std::ssize(result.states); ++i) {
      c_.update(direction_.states + i, result.states[i]);
    }
    return from_time_first(c_.b, result.outputs, layout);
  }

  ValueId x = 0;

 private:
  const OpContext& c_;
  const Direction& direction_;
  bool is_joined_ = false;
};

void output_both(const OpContext& c, const ValueIds& directions, bool merges) {
  c.outputs(merges ? ValueIds{concat(c.b, directions, -1)} : directions);
}

ValueId run_rnn(const OpContext& c, const Direction& direction, Layout layout,
                ActivationFunctionType activation) {
  const Feed feed(c, direction, layout, 0);
  require_supported(is_float(c.b.dtype(feed.x)), "the input must be float");
  const Gate gate{feed.input_weights(0), c.weights(direction.weights + 1),
                  c.optional_input(direction.weights + 2)};
  return feed.finish(rnn(c.b, feed.x, feed.state(0), gate, activation_of(c.b, activation),
                         {direction.reversed, {}}),
                     layout);
}

void rnn_step(const OpContext& c) {
  const auto activation = c.options<wire::RNNOptions>().fused_activation_function();
  c.output(run_rnn(c, {.states = 4}, Layout::OneStep, activation));
}

void rnn_sequence(const OpContext& c) {
  const auto& options = c.options<wire::SequenceRNNOptions>();
  c.output(run_rnn(c, {.states = 4}, layout_of(options.time_major()),
                   options.fused_activation_function()));
}

void rnn_both_ways(const OpContext& c) {
  const auto& options = c.options<wire::BidirectionalSequenceRNNOptions>();
  const auto run = [&](const Direction& direction) {
    return run_rnn(c, direction, layout_of(options.time_major()),
                   options.fused_activation_function());
  };
  output_both(c, {run({1, 4, false, 9, 10}), run({5, 8, true, 9, 11})}, options.merge_outputs());
}

/// Offsets from an LSTM's first weights. Gates come in the order input, forget, candidate, output.
constexpr Index kRecurrentWeights = 4;
constexpr Index kPeepholes = 8;
constexpr Index kBiases = 11;
constexpr Index kProjection = 15;
constexpr Index kNormGains = 19;
constexpr Index kCandidate = 2;
constexpr Index kIntermediates = 5;

/// A quantised LSTM lists the encodings of its gates' sums, and then of its projection's input.
Element intermediate(const OpContext& c, Index i) {
  require_supported(size(c.op.intermediates()) == kIntermediates,
                    "a quantised LSTM must list {} intermediate tensors", kIntermediates);
  return c.scope.subgraph().declared_type(at(c.op.intermediates(), i, "intermediate")).element;
}

/// A normalised gate's sum has a scale of its own. Normalising undoes any factor, so the weights
/// can take the one that brings the sum to the scale that all gates share.
void rescale_normalized(const OpContext& c, LstmGate& gate, ValueId gain, const Element& sum) {
  Builder& b = c.b;
  const auto rescale = [&](ValueId& weights) {
    Element element = b.element(weights);
    for (float& scale : element.scales) scale *= kLstmSumScale / sum.scale();
    weights = reinterpret(b, weights, element);
  };
  rescale(gate.input_weights);
  rescale(gate.recurrent_weights);
  if (gate.peephole) rescale(*gate.peephole);
  if (gate.bias)
    gate.bias = reinterpret(b, *gate.bias, {DType::Int32, b.element(gain).scale() / 1024, 0});
}

LstmGate lstm_gate(const OpContext& c, const Feed& feed, const Direction& direction, Index gate) {
  const Index first = direction.weights;
  LstmGate result{{feed.input_weights(gate), c.weights(first + kRecurrentWeights + gate),
                   c.optional_input(first + kBiases + gate)},
                  {},
                  {}};
  const Index peephole = first + kPeepholes + std::min(gate, kCandidate);
  if (gate != kCandidate && c.optional_input(peephole)) result.peephole = c.weights(peephole);
  // The bidirectional operator has no layer normalisation.
  if (!direction.auxiliary) result.norm_gain = c.optional_input(first + kNormGains + gate);
  if (result.norm_gain && c.b.element(feed.x).quantized()) {
    rescale_normalized(c, result, *result.norm_gain, intermediate(c, gate));
  }
  return result;
}

/// LiteRT clips the stored values of a quantised state, without regard to its zero point.
Bounds clip_bounds(float clip, const Element& state) {
  if (clip <= 0) return {};
  if (!state.quantized()) return {-clip, clip};
  const float steps = std::trunc(clip / state.scale());
  const auto zero_point = static_cast<float>(state.zero_point());
  return {(-steps - zero_point) * state.scale(), (steps - zero_point) * state.scale()};
}

template <class Options>
ValueId run_lstm(const OpContext& c, const Direction& direction, Layout layout) {
  Builder& b = c.b;
  const auto& options = c.options<Options>();
  const Feed feed(c, direction, layout, 1);
  const bool is_quantized = b.element(feed.x).quantized();
  const ValueId hidden = feed.state(0);
  const ValueId cell = feed.state(1);
  const auto gate = [&](Index i) { return lstm_gate(c, feed, direction, i); };
  // LiteRT's integer kernel disregards the option.
  const Activation squash = activation_of(
      b, is_quantized ? ActivationFunctionType::TANH : options.fused_activation_function());
  Lstm layer{.input = c.optional_input(direction.weights) ? std::optional(gate(0)) : std::nullopt,
             .forget = gate(1),
             .candidate = gate(2),
             .output = gate(3),
             .gate_activation = [&](ValueId x) { return unary(b, Unary::Kind::Sigmoid, x); },
             .candidate_activation = squash,
             .cell_activation = squash,
             .cell_bounds = clip_bounds(options.cell_clip(), b.element(cell)),
             .norm_epsilon = 1e-8F,
             .projection_bias = c.optional_input(direction.weights + kProjection + 1),
             .projection_bounds = clip_bounds(options.proj_clip(), b.element(hidden))};
  if (c.optional_input(direction.weights + kProjection)) {
    layer.projection = c.weights(direction.weights + kProjection);
  }
  if (is_quantized) layer.unprojected = intermediate(c, kIntermediates - 1);
  return feed.finish(lstm(b, feed.x, hidden, cell, layer, {direction.reversed, {}}), layout);
}

void lstm_step(const OpContext& c) {
  require_supported(c.options<wire::LSTMOptions>().kernel_type() == 0,
                    "the BASIC kernel type is not supported");
  c.output(run_lstm<wire::LSTMOptions>(c, {.states = 18}, Layout::OneStep));
}

void lstm_sequence(const OpContext& c) {
  using Options = wire::UnidirectionalSequenceLSTMOptions;
  c.output(run_lstm<Options>(c, {.states = 18}, layout_of(c.options<Options>().time_major())));
}

void lstm_both_ways(const OpContext& c) {
  using Options = wire::BidirectionalSequenceLSTMOptions;
  const auto& options = c.options<Options>();
  const auto run = [&](const Direction& direction) {
    return run_lstm<Options>(c, direction, layout_of(options.time_major()));
  };
  output_both(c, {run({1, 35, false, 39, 40}), run({18, 37, true, 39, 44})},
              options.merge_outputs());
}

/// Each filter keeps its last outputs, and a unit is a weighted sum over those of `rank` filters.
void svdf(const OpContext& c) {
  Builder& b = c.b;
  const auto& options = c.options<wire::SVDFOptions>();
  const ValueId x = c.input(0);
  const ValueId time_weights = c.weights(2);
  require_rank(b.type(x), 2, "input");
  require_rank(b.type(time_weights), 2, "matrix of time weights");
  const Index batch = b.shape(x)[0];
  const Index length = b.shape(time_weights)[1];
  const ValueId old = reshape(b, c.input(4), {batch, b.shape(time_weights)[0], length});
  const ValueId newest = unsqueeze(b, linear(b, x, c.weights(1), {}, b.element(old)), {2});
  const ValueId memory = concat(b, {slice(b, old, 2, {1, length - 1}), newest}, 2);
  c.update(4, memory);

  const bool is_quantized = b.element(x).quantized();
  const auto number = [&](ValueId v) {
    return is_quantized ? centred(b, v, DType::Int32) : dequantize(b, v);
  };
  const ValueId weights = number(time_weights);
  const ValueId terms = reshape(b, binary(b, Binary::Kind::Mul, number(memory), weights),
                                {batch, -1, options.rank() * length});
  ValueId sum = squeeze(b, reduce(b, Reduce::Kind::Sum, terms, {2}, {b.element(terms)}), {2});
  if (const auto bias = c.optional_input(3)) sum = binary(b, Binary::Kind::Add, sum, *bias);
  if (!is_quantized) return c.output(sum, options.fused_activation_function());
  // LiteRT's integer kernel applies no activation.
  const Element unit(DType::Int32, b.element(old).scale() * b.element(time_weights).scale(), 0);
  c.output(convert(b, reinterpret(b, sum, unit), c.target()));
}

}  // namespace

Converters recurrent_converters() {
  return {
      {"RNN", rnn_step},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn_sequence},
      {"BIDIRECTIONAL_SEQUENCE_RNN", rnn_both_ways},
      {"LSTM", lstm_step},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_sequence},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", lstm_both_ways},
      {"SVDF", svdf},
  };
}

}  // namespace isobit::tflite
