#include "graph/compose/recurrent.h"

#include "graph/compose/control.h"
#include "graph/compose/formula.h"
#include "graph/compose/indexing.h"
#include "graph/compose/layout.h"
#include "graph/ops/rules.h"

namespace isobit {
namespace {

using enum Binary::Kind;

/// Takes one step's input products and the states, and gives the next states.
using Step = std::function<ValueIds(ValueId products, const ValueIds& states)>;

/// bool [time, batch, 1]: whether a step lies within its sequence. Nothing if all do.
std::optional<ValueId> live_steps(Builder& b, const Steps& steps, Index time, Index batch) {
  if (!steps.lengths || b.uniform(*steps.lengths) >= static_cast<double>(time)) return {};
  const ValueId lengths = reshape(b, cast(b, *steps.lengths, DType::Int64), {batch, 1});
  return binary(b, Less, positions(b, {time, 1, 1}, 0), lengths);
}

Recurrence recur(Builder& b, ValueId products, const ValueIds& initial, const Steps& steps,
                 const Step& step) {
  require_rank(b.type(products), 3, "sequence");
  const Index time = b.shape(products)[0];
  const Index batch = b.shape(products)[1];
  for (const ValueId state : initial) {
    require(b.rank(state) == 2 && b.shape(state)[0] == batch,
            "the state {} does not match a batch of {}", b.type(state), batch);
  }
  const auto in_order = [&](ValueId sequence) {
    return steps.reversed ? reverse(b, sequence, 0) : sequence;
  };
  const std::optional<ValueId> live = live_steps(b, steps, time, batch);
  const std::optional<ValueId> mask = live ? std::optional(in_order(*live)) : std::nullopt;
  products = in_order(products);

  const ValueId yes = b.scalar(1, DType::Bool);
  const auto turn = [&](ValueId number, const ValueIds& states) {
    const auto now = [&](ValueId sequence) {
      return time == 1 ? squeeze(b, sequence, {0}) : b.add(Gather{0}, {sequence, number});
    };
    ValueIds next = step(now(products), states);
    for (std::size_t i = 0; i < next.size(); ++i) {
      require(b.type(next[i]) == b.type(states[i]), "the weights turn a state of {} into {}",
              b.type(states[i]), b.type(next[i]));
      if (mask) next[i] = b.add(Select{}, {now(*mask), next[i], states[i]});
    }
    return Turn{yes, next, {next[0]}};
  };
  ValueIds results = loop(b, b.scalar(static_cast<double>(time), DType::Int64), yes, initial, turn);
  ValueId outputs = in_order(results.back());
  results.pop_back();
  if (live) outputs = b.add(Select{}, {*live, outputs, b.scalar(0, b.element(outputs))});
  return {outputs, std::move(results)};
}

/// Joins matrices one below the other. Quantised rows keep their scales.
ValueId join_rows(Builder& b, ValueIds matrices) {
  Element joined = b.dtype(matrices[0]);
  for (ValueId& matrix : matrices) {
    const Element& element = b.element(matrix);
    require_supported(element.axis == 0, "the scales of {} must follow its rows", b.type(matrix));
    require_axis(b.type(matrix), 0);
    for (Index row = 0; element.quantized() && row < b.shape(matrix)[0]; ++row) {
      joined.scales.push_back(element.scale(row));
      joined.zero_points.push_back(element.zero_point(row));
    }
    matrix = reinterpret(b, matrix, element.dtype);
  }
  return reinterpret(b, concat(b, matrices, 0), joined);
}

/// Several gates as one, with their units side by side.
Gate join_gates(Builder& b, const std::vector<Gate>& gates) {
  const auto biased = std::ranges::find_if(gates, [](const Gate& g) { return g.bias.has_value(); });
  ValueIds inputs;
  ValueIds recurrents;
  ValueIds biases;
  for (const Gate& gate : gates) {
    require_rank(b.type(gate.input_weights), 2, "weight matrix");
    inputs.push_back(gate.input_weights);
    recurrents.push_back(gate.recurrent_weights);
    if (biased == gates.end()) continue;
    const Type zeros{b.element(*biased->bias), {b.shape(gate.input_weights)[0]}};
    biases.push_back(gate.bias ? *gate.bias : filled(b, zeros, 0));
  }
  return {join_rows(b, inputs), join_rows(b, recurrents),
          biases.empty() ? std::nullopt : std::optional(concat(b, biases, 0))};
}

/// Layer normalisation of integer lines, without gain or bias, as float32. Its sums are integers
/// and the rest is single roundings, so it is exact.
ValueId standardize_exactly(Builder& b, ValueId x) {
  const auto total = [&](ValueId v) {
    return Formula(b, reduce(b, Reduce::Kind::Sum, v, {-1}, {DType::Int64}));
  };
  const Formula wide = Formula(b, x).as(DType::Int64);
  const Formula sum = total(wide);
  const Formula scaled = wide * static_cast<double>(b.shape(x).back());
  const Formula spread = (total(scaled * wide) - sum * sum).clamped({.low = 1});
  return (scaled - sum).as(DType::Float32) / spread.as(DType::Float32).apply(Unary::Kind::Sqrt);
}

class LstmCell {
 public:
  LstmCell(Builder& builder, const Lstm& layer, const Element& x)
      : b(builder),
        layer_(layer),
        sums_{x.quantized() ? Element(DType::Int16, kLstmSumScale, 0) : x},
        activations_{x.quantized() ? Element(DType::Int16, 0x1p-15F, 0) : x},
        gates_{&layer.forget, &layer.candidate, &layer.output} {
    if (layer.input) gates_.push_back(&*layer.input);
    std::vector<Gate> parts;
    for (const LstmGate* gate : gates_) {
      parts.push_back({gate->input_weights, gate->recurrent_weights,
                       gate->norm_gain ? std::nullopt : gate->bias});
      are_plain_ = are_plain_ && !gate->peephole && !gate->norm_gain;
    }
    joined_ = join_gates(b, parts);
  }

  ValueId input_products(ValueId x) const {
    return linear(b, x, joined_.input_weights, joined_.bias, sums_.element);
  }

  ValueIds step(ValueId products, ValueId hidden, ValueId cell) const {
    const Target stored{b.element(cell)};
    const ValueId sums = binary(b, Add, products, recurrent_products(hidden), sums_);
    const Index units = b.shape(cell)[1];
    require(b.shape(sums)[1] == units * std::ssize(gates_), "the weights do not match the cell {}",
            b.type(cell));
    const auto part = [&](ValueId all, const LstmGate& gate) {
      const Index position = std::ranges::find(gates_, &gate) - gates_.begin();
      return slice(b, all, 1, {position * units, units});
    };
    // One long activation costs less than three short ones.
    const ValueId opened = are_plain_ ? activate(layer_.gate_activation, sums) : sums;
    const auto open = [&](const LstmGate& gate) {
      if (are_plain_) return part(opened, gate);
      return activate(layer_.gate_activation, finish_sum(gate, part(sums, gate), cell));
    };

    const ValueId forget = open(layer_.forget);
    const ValueId input =
        layer_.input ? open(*layer_.input)
                     : binary(b, Sub, b.scalar(1, activations_.element), forget, activations_);
    const ValueId candidate =
        activate(layer_.candidate_activation,
                 finish_sum(layer_.candidate, part(sums, layer_.candidate), cell));
    const ValueId kept = binary(b, Mul, forget, cell, stored);
    cell = binary(b, Add, kept, binary(b, Mul, input, candidate, stored), stored);
    cell = clamp(b, cell, layer_.cell_bounds);

    const ValueId output = open(layer_.output);
    const bool rescales = layer_.projection && stored.element.quantized();
    const ValueId shown = binary(b, Mul, output, activate(layer_.cell_activation, cell),
                                 {rescales ? layer_.unprojected : b.element(hidden)});
    if (!layer_.projection) return {shown, cell};
    const ValueId projected =
        linear(b, shown, *layer_.projection, layer_.projection_bias, b.element(hidden));
    return {clamp(b, projected, layer_.projection_bounds), cell};
  }

 private:
  ValueId recurrent_products(ValueId hidden) const {
    const ValueId weights = joined_.recurrent_weights;
    if (b.rank(weights) != 1) return linear(b, hidden, weights, {}, sums_.element);
    return binary(b, Mul, tile(b, hidden, {1, std::ssize(gates_)}), weights, sums_);
  }

  ValueId activate(const Activation& activation, ValueId x) const {
    return convert(b, activation(dequantize(b, x)), activations_);
  }

  ValueId finish_sum(const LstmGate& gate, ValueId sum, ValueId cell) const {
    if (gate.peephole)
      sum = binary(b, Add, sum, binary(b, Mul, cell, *gate.peephole, sums_), sums_);
    if (!gate.norm_gain) return sum;
    if (!sums_.element.quantized()) {
      return normalize(b, {layer_.norm_epsilon}, sum, -1, gate.norm_gain, gate.bias, sums_);
    }
    ValueId real = binary(b, Mul, standardize_exactly(b, sum), dequantize(b, *gate.norm_gain));
    if (gate.bias) real = binary(b, Add, real, dequantize(b, *gate.bias));
    return convert(b, real, sums_);
  }

  Builder& b;  // NOLINT(readability-identifier-naming)
  const Lstm& layer_;
  Target sums_;
  Target activations_;
  std::vector<const LstmGate*> gates_;
  bool are_plain_ = true;
  Gate joined_;
};

}  // namespace

Recurrence rnn(Builder& b, ValueId x, ValueId hidden, const Gate& gate,
               const Activation& activation, const Steps& steps) {
  const Element& real = b.element(x);
  const auto step = [&](ValueId products, const ValueIds& states) -> ValueIds {
    return {activation(
        binary(b, Add, products, linear(b, states[0], gate.recurrent_weights, {}, real)))};
  };
  return recur(b, linear(b, x, gate.input_weights, gate.bias, real), {hidden}, steps, step);
}

Recurrence gru(Builder& b, ValueId x, ValueId hidden, const Gru& layer, const Steps& steps) {
  const Element& real = b.element(x);
  const Gate all = join_gates(b, {layer.update, layer.reset, layer.candidate});
  const ValueId gate_weights =
      join_rows(b, {layer.update.recurrent_weights, layer.reset.recurrent_weights});
  const auto step = [&](ValueId products, const ValueIds& states) -> ValueIds {
    const ValueId old = states[0];
    const Index units = b.shape(old)[1];
    const ValueIds inputs = split(b, products, 1, {2 * units, units});
    const ValueId sums = binary(b, Add, inputs[0], linear(b, old, gate_weights, {}, real));
    const ValueIds gates = split(b, layer.gate_activation(sums), 1, {units, units});
    const auto multiply = [&](ValueId state) {
      return linear(b, state, layer.candidate.recurrent_weights, layer.recurrent_bias, real);
    };
    const ValueId recalled = layer.resets_product ? binary(b, Mul, gates[1], multiply(old))
                                                  : multiply(binary(b, Mul, gates[1], old));
    const ValueId candidate = layer.candidate_activation(binary(b, Add, inputs[1], recalled));
    return {binary(b, Add, candidate, binary(b, Mul, gates[0], binary(b, Sub, old, candidate)))};
  };
  return recur(b, linear(b, x, all.input_weights, all.bias, real), {hidden}, steps, step);
}

Recurrence lstm(Builder& b, ValueId x, ValueId hidden, ValueId cell, const Lstm& layer,
                const Steps& steps) {
  const LstmCell unit(b, layer, b.element(x));
  return recur(b, unit.input_products(x), {hidden, cell}, steps,
               [&](ValueId products, const ValueIds& states) {
                 return unit.step(products, states[0], states[1]);
               });
}

}  // namespace isobit
