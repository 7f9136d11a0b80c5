#include <algorithm>
#include <cctype>

#include "graph/compose/recurrent.h"
#include "graph/ops/rules.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

using Names = std::vector<std::string_view>;
using U = Unary::Kind;

/// Makes the node's activations in order. Those with parameters take the next from the lists.
class Activations {
 public:
  Activations(const OpContext& c, const Names& usual)
      : b(c.b),
        usual_(usual),
        names_(c.attribute<Names>("activations", {})),
        alphas_(c.attribute<std::vector<float>>("activation_alpha", {})),
        betas_(c.attribute<std::vector<float>>("activation_beta", {})) {
    if (const auto* clip = c.find<float>("clip")) limits_ = {-*clip, *clip};
  }

  Activation next(bool clips = true) {
    require(names_.empty() || taken_ < names_.size(), "its activations are too few");
    std::string name(names_.empty() ? usual_[taken_ % usual_.size()] : names_[taken_]);
    ++taken_;
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    return [&builder = b, limits = clips ? limits_ : Bounds{}, apply = named(name)](ValueId x) {
      return ValueId{apply(Formula(builder, x).clamped(limits))};
    };
  }

 private:
  using Apply = std::function<Formula(const Formula&)>;

  static float take(std::vector<float>& list, float otherwise) {
    if (list.empty()) return otherwise;
    const float first = list.front();
    list.erase(list.begin());
    return first;
  }

  Apply named(std::string_view name) {
    const auto of = [](const Unary& op) { return [op](const Formula& x) { return x.apply(op); }; };
    if (name == "sigmoid") return of({U::Sigmoid});
    if (name == "tanh") return of({U::Tanh});
    if (name == "softplus") return of({U::Softplus});
    if (name == "elu") return of({U::Elu, take(alphas_, 1)});
    if (name == "leakyrelu") return of({U::LeakyRelu, take(alphas_, 0.01F)});
    if (name == "hardsigmoid") return of({U::HardSigmoid, take(alphas_, 0.2F), take(betas_, 0.5F)});
    if (name == "relu") return [](const Formula& x) { return x.clamped({.low = 0}); };
    if (name == "softsign") return [](const Formula& x) { return x / (x.apply(U::Abs) + 1.0); };
    const float alpha = take(alphas_, 1);
    if (name == "thresholdedrelu") return [=](const Formula& x) { return x.where(x > alpha, 0.0); };
    const float beta = take(betas_, 0);
    if (name == "affine") return [=](const Formula& x) { return x * alpha + beta; };
    require_supported(name == "scaledtanh", "the activation '{}' is not supported", name);
    return [=](const Formula& x) { return (x * beta).apply(U::Tanh) * alpha; };
  }

  Builder& b;  // NOLINT(readability-identifier-naming)
  Names usual_;
  Names names_;
  std::vector<float> alphas_;
  std::vector<float> betas_;
  Bounds limits_;
  std::size_t taken_ = 0;
};

/// One direction of a layer. The inputs are X, W, R, B, the lengths and the first states.
struct Direction {
  const OpContext& c;
  Activations& activations;
  Index index;
  Index gates;
  ValueId x;
  Steps steps;

  Index units() const { return c.b.shape(c.input(2))[2]; }

  /// The rows of an input that belong to one gate.
  ValueId part(Index input, Index gate) const {
    const ValueId own = slice(c.b, c.input(input), 0, {index, 1});
    return squeeze(c.b, slice(c.b, own, 1, {gate * units(), units()}), {0});
  }

  std::optional<ValueId> optional_part(Index input, Index gate) const {
    return c.optional_input(input) ? std::optional(part(input, gate)) : std::nullopt;
  }

  Gate gate(Index i, bool has_both_biases = true) const {
    Gate result{part(1, i), part(2, i), optional_part(3, i)};
    if (result.bias && has_both_biases) {
      result.bias = binary(c.b, Binary::Kind::Add, *result.bias, part(3, gates + i));
    }
    return result;
  }

  ValueId state(Index input) const {
    if (!c.optional_input(input))
      return filled(c.b, {DType::Float32, {c.b.shape(x)[1], units()}}, 0);
    const Index axis = c.flag("layout") ? 1 : 0;
    return squeeze(c.b, slice(c.b, c.input(input), axis, {index, 1}), {axis});
  }
};

Recurrence add_rnn(const Direction& d) {
  const ValueId hidden = d.state(5);
  return rnn(d.c.b, d.x, hidden, d.gate(0), d.activations.next(), d.steps);
}

Recurrence add_gru(const Direction& d) {
  const Gru layer{d.gate(0),
                  d.gate(1),
                  d.gate(2, false),
                  d.optional_part(3, d.gates + 2),
                  d.c.flag("linear_before_reset"),
                  d.activations.next(),
                  d.activations.next()};
  return gru(d.c.b, d.x, d.state(5), layer, d.steps);
}

Recurrence add_lstm(const Direction& d) {
  require_supported(!d.c.flag("input_forget"), "input_forget is not supported");
  const auto gate = [&](Index i) { return LstmGate{d.gate(i), d.optional_part(7, i)}; };
  const Lstm layer{.input = gate(0),
                   .forget = gate(2),
                   .candidate = {d.gate(3)},
                   .output = gate(1),
                   .gate_activation = d.activations.next(),
                   .candidate_activation = d.activations.next(),
                   .cell_activation = d.activations.next(false)};
  const ValueId hidden = d.state(5);
  return lstm(d.c.b, d.x, hidden, d.state(6), layer, d.steps);
}

Converter recurrent_op(Recurrence (*add_direction)(const Direction&), Index gates,
                       const Names& usual_activations) {
  return [=](const OpContext& c) {
    Builder& b = c.b;
    require_rank(b.type(c.input(0)), 3, "input");
    require_rank(b.type(c.input(2)), 3, "recurrent weight");
    const bool has_batch_first = c.flag("layout");
    const ValueId x = has_batch_first ? transpose(b, c.input(0), {1, 0, 2}) : c.input(0);
    const auto reversals = c.choice<std::vector<bool>>(
        "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
    Activations activations(c, usual_activations);
    // For the outputs and then each state, its value in each direction.
    std::vector<ValueIds> parts(1);
    for (Index i = 0; i < std::ssize(reversals); ++i) {
      const Recurrence result =
          add_direction({c, activations, i, gates, x, {reversals[i], c.optional_input(4)}});
      parts.resize(1 + result.states.size());
      parts[0].push_back(result.outputs);
      for (std::size_t k = 1; k < parts.size(); ++k) parts[k].push_back(result.states[k - 1]);
    }
    const ValueId y = stack(b, parts[0], 1);
    ValueIds outputs = {has_batch_first ? transpose(b, y, {2, 0, 1, 3}) : y};
    for (const ValueIds& state : std::span(parts).subspan(1)) {
      outputs.push_back(stack(b, state, has_batch_first ? 1 : 0));
    }
    return outputs;
  };
}

/// ONNX Runtime's LSTM with 8-bit weights, which are transposed and followed by their scales and
/// zero points in inputs 8 to 11. It runs in float32.
Outputs quantized_lstm(const OpContext& c) {
  Builder& b = c.b;
  const auto weights = [&](Index i, Index scale) {
    require_rank(b.type(c.input(i)), 3, "weight");
    const auto parameter = [&](Index k) {
      return Formula(b, reshape(b, c.input(k), {b.shape(c.input(i))[0], 1, -1})).as(DType::Float32);
    };
    const Formula stored = c.formula(i).as(DType::Float32);
    const Formula centred = stored - parameter(scale + 1);
    return transpose(b, centred * parameter(scale), {0, 2, 1});
  };
  Operands inputs = {c.input(0), weights(1, 8), weights(2, 10)};
  for (Index i = 3; i < 8; ++i) inputs.push_back(c.optional_input(i));
  return converters().at("LSTM")(c.with_inputs(inputs));
}

}  // namespace

Converters recurrent_converters() {
  return {
      {"GRU", recurrent_op(add_gru, 3, {"Sigmoid", "Tanh"})},
      {"LSTM", recurrent_op(add_lstm, 4, {"Sigmoid", "Tanh", "Tanh"})},
      {"RNN", recurrent_op(add_rnn, 1, {"Tanh"})},
      {"com.microsoft.DynamicQuantizeLSTM", quantized_lstm},
  };
}

}  // namespace isobit::onnx
