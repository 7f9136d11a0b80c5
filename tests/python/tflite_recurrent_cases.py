"""Layers that keep a state."""

import itertools

import numpy as np
from ai_edge_litert import schema_py_generated as s

from agreement import DYNAMIC_RANGE_ERROR, SUM_ERROR
from tflite_builder import FLOAT32, Type
from tflite_case import Case, State, fixed, varying

TANH, RELU = s.ActivationFunctionType.TANH, s.ActivationFunctionType.RELU
TIME, BATCH, FEATURES, UNITS, PROJECTED = 7, 3, 10, 16, 6
INPUT, HIDDEN, CELL = Type("int8", 1 / 64, -9), Type("int8", 1 / 128, 3), Type("int16", 2**-11)
ERRORS = {"float": SUM_ERROR, "dynamic-range": DYNAMIC_RANGE_ERROR, "integer": None}


class Tensors:
    """Seeded weights, inputs and states in one scheme of quantisation."""

    def __init__(self, scheme):
        self.scheme, self.is_integer = scheme, scheme == "integer"
        self.generator = np.random.default_rng(0)

    def real(self, *shape):
        return self.generator.uniform(-1, 1, shape) * self.generator.uniform(0.3, 0.5)

    def weights(self, *shape, dtype="int8"):
        values = self.real(*shape)
        if self.scheme == "float":
            return fixed(values, FLOAT32)
        dtype = dtype if self.is_integer else "int8"
        scale = np.abs(values).max() / np.iinfo(dtype).max
        return fixed(np.round(values / scale), Type(dtype, scale))

    def bias(self, size, scale):
        if not self.is_integer:
            return fixed(self.real(size), FLOAT32)
        return fixed(np.round(self.real(size) / scale()), Type("int32", scale()))

    def gain(self):
        values = 1 + self.real(UNITS)
        if self.is_integer:
            return fixed(np.round(values * 1024), Type("int16", 1 / 1024))
        return fixed(values, FLOAT32)

    def input(self, *shape):
        x = varying(INPUT if self.is_integer else FLOAT32, shape, self.generator.integers(99))
        if not self.is_integer:
            x.values /= 3
        return x

    def state(self, size, type_):
        return State((BATCH, size), type_ if self.is_integer else FLOAT32)


def lstm_direction(make, features):
    """The weights, states and gains of an LSTM, for a set of features by name."""
    hidden = PROJECTED if "projection" in features else UNITS

    def gates(function, present=True):
        first = 1 if "cifg" in features else 0
        return [function(gate) if present and gate >= first else -1 for gate in range(4)]

    inputs = gates(lambda _: make.weights(UNITS, FEATURES))
    shape = (UNITS,) if "diagonal" in features else (UNITS, hidden)
    recurrent = gates(lambda _: make.weights(*shape))
    peepholes = gates(lambda _: make.weights(UNITS, dtype="int16"), "peephole" in features)[:3]
    gains = gates(lambda _: make.gain(), "norm" in features)

    def unit(gate):
        return 2**-20 if "norm" in features else INPUT.scale * inputs[gate].type.scale

    biases = gates(lambda gate: make.bias(UNITS, lambda: unit(gate)))
    projection = [-1, -1]
    if "projection" in features:
        matrix = make.weights(hidden, UNITS)
        projection = [matrix, make.bias(hidden, lambda: matrix.type.scale * HIDDEN.scale)]
    states = [make.state(hidden, HIDDEN), make.state(UNITS, CELL)]
    return [*inputs, *recurrent, *peepholes, *biases, *projection], states, gains


def sequence(make, time_major):
    return make.input(*((TIME, BATCH) if time_major else (BATCH, TIME)), FEATURES)


def lstm_case(op, scheme, features):
    make = Tensors(scheme)
    weights, states, gains = lstm_direction(make, features)
    clips = (0.6, 0.3) if "clip" in features else (0, 0)
    activation = RELU if "relu" in features else TANH
    if op == "LSTM":
        x, options = make.input(BATCH, FEATURES), s.LSTMOptionsT(activation, *clips)
    else:
        x = sequence(make, "time-major" in features)
        options = s.UnidirectionalSequenceLSTMOptionsT(activation, *clips, "time-major" in features)
        options.diagonalRecurrentTensors = "diagonal" in features
    case = Case(op, [x, *weights, *states, *gains], states[0].type, options, error=ERRORS[scheme])
    case.note = "-".join([scheme, *features])
    if make.is_integer:
        sums = [Type("int16", 2**-12 * factor) for factor in (1, 1.3, 0.9, 2)]
        case.intermediates = [*sums, Type("int8", HIDDEN.scale, HIDDEN.zero_point)]
    return case


def lstm_cases():
    variants = [[], ["time-major", "clip"], ["cifg", "peephole"], ["projection", "clip"], ["norm"]]
    for op, scheme in itertools.product(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), ERRORS):
        for features in variants:
            yield lstm_case(op, scheme, features)
    for features in (["relu"], ["diagonal"], ["cifg", "peephole", "projection", "norm"]):
        yield lstm_case("UNIDIRECTIONAL_SEQUENCE_LSTM", "float", features)


def auxiliary_inputs(make, kind, time_major, count):
    """The second input of a bidirectional layer, and `count` weight matrices for it."""
    weights = [make.weights(UNITS, FEATURES) if kind == "joined" else -1 for _ in range(count)]
    return [-1 if kind == "none" else sequence(make, time_major), *weights]


def bidirectional_cases():
    # LiteRT's LSTM misplaces its state when it merges outputs that are not time-major.
    for kind, time_major, merges in [
        ("none", False, False),
        ("joined", True, False),
        ("crossed", True, True),
    ]:
        make, common = (
            Tensors("float"),
            {"count": 1 if merges else 2, "note": kind, "error": SUM_ERROR},
        )
        x = sequence(make, time_major)
        forward, forward_states, _ = lstm_direction(make, ["projection", "peephole"])
        backward, backward_states, _ = lstm_direction(make, ["projection"])
        operands = [x, *forward, *backward, *forward_states, *backward_states]
        operands += auxiliary_inputs(make, kind, time_major, 8)
        options = s.BidirectionalSequenceLSTMOptionsT(TANH, 0, 0, merges, time_major)
        yield Case("BIDIRECTIONAL_SEQUENCE_LSTM", operands, None, options, **common)

        operands = [x, *rnn_direction(make), *rnn_direction(make)]
        operands += auxiliary_inputs(make, kind, time_major, 2)
        options = s.BidirectionalSequenceRNNOptionsT(time_major, TANH, merges)
        yield Case("BIDIRECTIONAL_SEQUENCE_RNN", operands, None, options, **common)


def rnn_direction(make):
    matrices = [make.weights(UNITS, FEATURES), make.weights(UNITS, UNITS)]
    return [*matrices, make.bias(UNITS, None), make.state(UNITS, None)]


def rnn_cases():
    for scheme in ("float", "dynamic-range"):
        make, common = Tensors(scheme), {"note": scheme, "error": ERRORS[scheme]}
        operands = [make.input(BATCH, FEATURES), *rnn_direction(make)]
        yield Case("RNN", operands, None, s.RNNOptionsT(TANH), **common)
        operands = [sequence(make, False), *rnn_direction(make)]
        options = s.SequenceRNNOptionsT(False, RELU)
        yield Case("UNIDIRECTIONAL_SEQUENCE_RNN", operands, None, options, **common)


def svdf_cases():
    rank, memory, stored = 2, 4, Type("int16", 2**-8)
    for scheme, error in ERRORS.items():
        make = Tensors(scheme)
        times = make.weights(UNITS * rank, memory, dtype="int16")
        operands = [make.input(BATCH, FEATURES), make.weights(UNITS * rank, FEATURES), times]
        operands.append(make.bias(UNITS, lambda times=times: times.type.scale * stored.scale))
        operands.append(make.state(UNITS * rank * memory, stored))
        yield Case("SVDF", operands, None, s.SVDFOptionsT(rank, RELU), note=scheme, error=error)


CASES = [*lstm_cases(), *rnn_cases(), *bidirectional_cases(), *svdf_cases()]
