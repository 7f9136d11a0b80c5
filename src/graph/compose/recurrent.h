#pragma once

#include <functional>
#include <optional>

#include "graph/compose/arithmetic.h"

// Recurrent layers over x [time, batch, features], in one direction; a bidirectional layer is two
// of them. States are [batch, units]. The inputs of all steps are multiplied at once, and the steps
// are a `loop`.

namespace isobit {

/// Adds an elementwise function of a float. A format's clip of the argument belongs in here.
using Activation = std::function<ValueId(ValueId)>;

struct Steps {
  bool reversed = false;
  /// Integers [batch]. From its length on, a sequence gives zeros and keeps its state.
  std::optional<ValueId> lengths;
};

/// x * input_weights' + hidden * recurrent_weights' + bias
struct Gate {
  /// [units, features]
  ValueId input_weights = 0;
  /// [units, hidden units], or [units] for a diagonal matrix in an LSTM.
  ValueId recurrent_weights = 0;
  /// [units]. For quantised x, an integer in the units of the input product.
  std::optional<ValueId> bias;
};

struct Recurrence {
  /// [time, batch, hidden units], in the order of x whatever the direction.
  ValueId outputs = 0;
  /// After the last step: the hidden state, and for an LSTM the cell.
  ValueIds states;
};

/// hidden = activation(gate)
Recurrence rnn(Builder& b, ValueId x, ValueId hidden, const Gate& gate,
               const Activation& activation, const Steps& steps);

/// hidden = update * hidden + (1 - update) * candidate
struct Gru {
  Gate update;
  Gate reset;
  Gate candidate;
  /// Added to the candidate's recurrent product.
  std::optional<ValueId> recurrent_bias;
  /// Whether the reset gate scales that product and its bias, or else the state going into it.
  bool resets_product = false;
  Activation gate_activation;
  Activation candidate_activation;
};

Recurrence gru(Builder& b, ValueId x, ValueId hidden, const Gru& layer, const Steps& steps);

struct LstmGate : Gate {
  /// [units]. The gate also sees the cell times this: the old cell, or for the output gate the new.
  std::optional<ValueId> peephole;
  /// [units]. The sum is normalised and scaled by this, before a bias that is then a real value.
  std::optional<ValueId> norm_gain;
};

/// The scale of a quantised LSTM's 16-bit sums.
inline constexpr float kLstmSumScale = 0x1p-12F;

/// cell = forget * cell + input * candidate, and hidden = projection(output * activation(cell)).
///
/// With quantised x and states the layer is exact. Its activations then have 16 bits, 15 of them
/// after the point.
struct Lstm {
  /// If absent, it is one less the forget gate.
  std::optional<LstmGate> input;
  LstmGate forget;
  LstmGate candidate;
  LstmGate output;
  Activation gate_activation;
  Activation candidate_activation;
  Activation cell_activation;
  Bounds cell_bounds;
  float norm_epsilon = 0;

  /// [hidden units, units]
  std::optional<ValueId> projection;
  std::optional<ValueId> projection_bias;
  Bounds projection_bounds;
  /// How the projection's input is stored, if the layer is quantised.
  Element unprojected;
};

Recurrence lstm(Builder& b, ValueId x, ValueId hidden, ValueId cell, const Lstm& layer,
                const Steps& steps);

}  // namespace isobit
