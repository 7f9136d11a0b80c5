"""Models quantised by ONNX Runtime's own tool, and quantised ops that it does not emit."""

import ml_dtypes
import numpy as np
import onnx
import pytest

from onnx_builder import DEVICES, assert_close, assert_matches_onnxruntime, load, normal, parse
from onnx_layers import assert_layers_within_a_step

# isort: split
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static
from onnxruntime.quantization.calibrate import CalibrationDataReader


def convolutional():
    return parse(
        """g (float[1, 3, 16, 16] x) => (float[1, 10] y) {
      c1 = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
      r1 = Relu(c1)
      p1 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r1)
      padded = Pad(p1, pads)
      c2 = Conv<group = 8>(padded, w2)
      r2 = Clip(c2, zero, six)
      gate = Sigmoid(r2)
      gated = Mul(r2, gate)
      sum = Add(gated, p1)
      leaked = LeakyRelu(c2)
      joined = Concat<axis = 1>(sum, leaked)
      grown = Resize<mode = "linear">(joined, "", scales)
      p2 = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(grown)
      c3 = Conv(p2, w3)
      p3 = GlobalAveragePool(c3)
      flat = Flatten(p3)
      logits = Gemm<transB = 1>(flat, w4, b4)
      y = Softmax(logits)
    }""",
        w1=normal(8, 3, 3, 3, scale=0.3),
        b1=normal(8),
        w2=normal(8, 1, 3, 3, scale=0.4),
        w3=normal(12, 16, 1, 1, scale=0.2),
        w4=normal(10, 12, scale=0.2),
        b4=normal(10),
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
        scales=np.float32([1, 1, 2, 2]),
        zero=np.float32(0),
        six=np.float32(6),
    )


def attention():
    return parse(
        """g (float[1, 6, 16] x) => (float[1, 6, 16] y) {
      n = LayerNormalization(x, gain, bias)
      product = MatMul(n, w1)
      q = Add(product, bias)
      heads = Reshape(q, split)
      left = Transpose<perm = [0, 2, 1, 3]>(heads)
      right = Transpose<perm = [0, 2, 3, 1]>(heads)
      scores = MatMul(left, right)
      scaled = Mul(scores, factor)
      weights = Softmax(scaled)
      mixed = MatMul(weights, left)
      back = Transpose<perm = [0, 2, 1, 3]>(mixed)
      merged = Reshape(back, whole)
      wide = MatMul(merged, w2)
      bent = Gelu(wide)
      y = Add(bent, x)
    }""",
        gain=normal(16),
        bias=normal(16, seed=1),
        w1=normal(16, 16, scale=0.2),
        w2=normal(16, 16, seed=1, scale=0.2),
        split=[1, 6, 2, 8],
        whole=[1, 6, 16],
        factor=np.float32(0.2),
    )


def upsampling():
    return parse(
        """g (float[1, 4, 9] x) => (float[1, 3, 2, 18] y) {
      line = Conv<pads = [2, 2], dilations = [2]>(x, w1)
      image = Unsqueeze(line, axes)
      y = ConvTranspose<strides = [2, 2], pads = [0, 1, 0, 1]>(image, w2, b2)
    }""",
        w1=normal(6, 4, 3),
        w2=normal(6, 3, 2, 4),
        b2=normal(3),
        axes=[2],
    )


def recurrent():
    return parse(
        """g (float[5, 2, 8] x) => (float[5, 2, 2, 6] y) {
      y = LSTM<hidden_size = 6, direction = "bidirectional">(x, w, r, b)
    }""",
        w=normal(2, 24, 8, scale=0.3),
        r=normal(2, 24, 6, scale=0.3),
        b=normal(2, 48, scale=0.3),
    )


def feed_for(model, seed=0):
    (x,) = model.graph.input
    return {x.name: normal(*(dim.dim_value for dim in x.type.tensor_type.shape.dim), seed=seed)}


class Samples(CalibrationDataReader):
    def __init__(self, model):
        self.feeds = (feed_for(model, seed) for seed in range(8))

    def get_next(self):
        return next(self.feeds, None)


def quantized(folder, quantize, model, *arguments, **options):
    del model.opset_import[1:]
    onnx.save(model, folder / "float.onnx")
    quantize(folder / "float.onnx", folder / "small.onnx", *arguments, **options)
    return onnx.load(folder / "small.onnx")


UNSIGNED = {"activation_type": QuantType.QUInt8}
MODES = {
    "qdq": {},
    "qdq per channel": {"per_channel": True, **UNSIGNED},
    "qdq unsigned weights": {"weight_type": QuantType.QUInt8, **UNSIGNED},
    "qdq 16 bits": {"activation_type": QuantType.QUInt16},
    "qdq 4-bit weights": {"weight_type": QuantType.QInt4, "per_channel": True},
    "qdq dedicated pairs": {"extra_options": {"DedicatedQDQPair": True}},
    "qdq float weights": {"extra_options": {"AddQDQPairToWeight": True, "QuantizeBias": False}},
    "qdq contrib ops": {"extra_options": {"UseQDQContribOps": True}},
    "qoperator": {"quant_format": QuantFormat.QOperator, **UNSIGNED},
    "qoperator per channel": {"quant_format": QuantFormat.QOperator, "per_channel": True},
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("network", [convolutional, attention, upsampling])
def test_static_quantisation(tmp_path, network, mode):
    model = quantized(tmp_path, quantize_static, network(), Samples(network()), **MODES[mode])
    feed = feed_for(model)
    assert assert_layers_within_a_step(model, feed) >= 2
    reference, cpu = (load(model, device=device) for device in DEVICES)
    # QOperator has no layer normalisation or transposed convolution, so those stay floats.
    if mode.startswith("qdq") or network is convolutional:
        assert cpu.placement.exact, cpu.placement.first_inexact_node
        np.testing.assert_array_equal(cpu.run(feed), reference.run(feed))


@pytest.mark.parametrize("mode", ["qdq per channel", "qdq dedicated pairs", "qoperator"])
def test_a_quantised_network_has_no_float_or_transpose_inside(tmp_path, mode):
    model = quantized(
        tmp_path, quantize_static, convolutional(), Samples(convolutional()), **MODES[mode]
    )
    _, _, *middle, _ = load(model).profile(feed_for(model))
    assert {line.output.split("[")[0] for line in middle} <= {"int8", "uint8"}
    assert not any("transpose" in line.kernel for line in middle)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("network", [convolutional, attention])
def test_dynamic_quantisation(tmp_path, network, weights, per_channel):
    model = quantized(
        tmp_path, quantize_dynamic, network(), weight_type=weights, per_channel=per_channel
    )
    assert {"ConvInteger", "MatMulInteger"} & {node.op_type for node in model.graph.node}
    assert_matches_onnxruntime(model, feed_for(model), feed_for(model, 1))


def test_dynamically_quantised_lstm(tmp_path):
    model = quantized(tmp_path, quantize_dynamic, recurrent(), per_channel=True)
    assert [node.op_type for node in model.graph.node] == ["DynamicQuantizeLSTM"]
    # ONNX Runtime also rounds the input and the state to 8 bits at each step, and Isobit does not.
    assert_matches_onnxruntime(model, feed_for(model), tolerance=4 / 255)


def bytes_of(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def test_integer_products_with_zero_points_that_are_inputs():
    model = parse("""g (uint8[2, 4, 5, 5] x, uint8[6, 2, 3, 3] w, uint8[2, 4, 5, 3] m,
        uint8 a, uint8 b) => (int32[2, 6, 3, 5] image, int32[2, 4, 5, 3] matrix) {
      image = ConvInteger<group = 2, pads = [1, 1, 1, 1], strides = [2, 1]>(x, w, a, b)
      matrix = MatMulInteger(x, m, a, b)
    }""")
    feed = {"x": bytes_of(2, 4, 5, 5), "w": bytes_of(6, 2, 3, 3), "m": bytes_of(2, 4, 5, 3)}
    assert_matches_onnxruntime(model, feed | {"a": np.array(7, "u1"), "b": np.array(201, "u1")})


@pytest.mark.parametrize("depth", [32, 37])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_block_wise_4_bit_weights(dtype, depth):
    blocks = -(-depth // 16)
    model = parse(
        f"""g (float[2, {depth}] x) => (float[2, 5] y) {{
      real = DequantizeLinear<axis = 0, block_size = 16>(w, scales, zeros)
      y = MatMul(x, real)
    }}""",
        w=bytes_of(depth, 5, dtype=dtype),
        scales=normal(blocks, 5),
        zeros=bytes_of(blocks, 5, dtype=dtype),
    )
    assert_matches_onnxruntime(model, feed_for(model))


@pytest.mark.parametrize("zeros", ["zeros", '""'])
@pytest.mark.parametrize("bits", [4, 8])
def test_matmul_n_bits(bits, zeros):
    model = parse(
        f"""g (float[2, 40] x) => (float[2, 6] y) {{
      y = com.microsoft.MatMulNBits<K = 40, N = 6, bits = {bits}, block_size = 16>(
          x, w, scales, {zeros})
    }}""",
        w=bytes_of(6, 3, 2 * bits),
        scales=normal(6, 3),
        zeros=bytes_of(6, 2 if bits == 4 else 3),
    )
    assert_matches_onnxruntime(model, feed_for(model))


def test_quantised_where():
    model = parse(
        """g (bool[9] c, uint8[9] a, uint8[9] b) => (uint8[9] y) {
      y = com.microsoft.QLinearWhere(c, a, fine, zero, b, coarse, zero, coarse, zero)
    }""",
        fine=np.float32(0.013),
        coarse=np.float32(0.1),
        zero=np.uint8(100),
    )
    assert_matches_onnxruntime(
        model, {"c": normal(9) > 0, "a": bytes_of(9), "b": bytes_of(9)[::-1].copy()}
    )


PAIRS = {"s": np.float32(0.02), "t": np.float32(0.007), "u": np.float32(0.09), "z": np.int8(-3)}


def between_pairs(body, **weights):
    """`body` takes a dequantised `v`, and gives a quantised `y`."""
    text = f"""g (int8[1, 4, 6, 4] x) => (int8 y) {{
      v = DequantizeLinear(x, s, z)
      {body}
    }}"""
    model = parse(text, **PAIRS, **weights)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


CONV = "k = DequantizeLinear(w, t) c = Conv(v, k)"


@pytest.mark.parametrize(
    ("body", "stays_narrow"),
    [
        (f"{CONV} a = Add(c, by_channel) r = Relu(a) y = QuantizeLinear(r, u, z)", True),
        (f"{CONV} r = Add(c, by_column) y = QuantizeLinear(r, u, z)", False),
        (f"{CONV} a = Relu(c) r = Add(a, c) y = QuantizeLinear(r, u, z)", False),
        ("k = DequantizeLinear(w, t) r = Conv(v, k, huge) y = QuantizeLinear(r, u, z)", False),
        ('r = Resize<mode = "linear">(v, "", scales) y = QuantizeLinear(r, t, z)', False),
        ("r = Pad(v, pads, t) y = QuantizeLinear(r, t, z)", False),
        ("r = Clip(v, t, u) y = QuantizeLinear(r, t, z)", False),
        ("r = InstanceNormalization(v, huge, huge) y = QuantizeLinear(r, u, z)", False),
    ],
)
def test_chains_between_pairs_are_exact(body, stays_narrow):
    model = between_pairs(
        body,
        w=bytes_of(4, 4, 1, 1, dtype=np.int8),
        by_channel=normal(4, 1, 1),
        by_column=normal(4),
        huge=np.float32([1, -2, 1e9, 0.5]),
        scales=np.float32([1, 1, 1.5, 2]),
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
    )
    feed = {"x": bytes_of(1, 4, 6, 4, dtype=np.int8)}
    assert assert_layers_within_a_step(model, feed) == 1
    reference, cpu = (load(model, device=device) for device in DEVICES)
    assert cpu.placement.exact
    assert_close(cpu.run(feed), reference.run(feed))
    if stays_narrow:
        assert all("int8[" in line.output for line in cpu.profile(feed))
