"""If, Loop, Scan, functions, and shapes that depend on data."""

import numpy as np
import pytest

import isobit
from onnx_builder import assert_matches_onnxruntime, load, normal, parse

BRANCHES = """g (bool c, float[3] x) => (float[?] y) {
  y = If(c) <then_branch = a () => (float[?] t) { t = Exp(x) },
             else_branch = b () => (float[?] e) { e = %s }>
}"""


def either_way():
    return [{"c": np.array(taken), "x": normal(3)} for taken in (True, False, True)]


@pytest.mark.parametrize(
    ("other", "op"),
    [("Neg(x)", "Neg"), ("Concat<axis = 0>(x, x)", "Concat")],
    ids=["alike", "longer"],
)
def test_an_untaken_branch_runs_no_task(other, op):
    model = parse(BRANCHES % other)
    assert_matches_onnxruntime(model, *either_way())
    loaded = load(model)
    for feed in either_way():
        ran = {line.op for line in loaded.profile(feed)} & {"Exp", op}
        assert ran == {"Exp" if feed["c"] else op}


def test_branches_of_one_shape_compile_once():
    model = load(parse(BRANCHES % "Neg(x)"))
    for feed in either_way():
        model.run(feed)
    assert model.compilations == 1


def test_a_branch_that_does_not_fit_fails_only_when_taken():
    model = load(parse(BRANCHES % "Reshape(x, shape)", shape=[2, 2]))
    fits, broken, _ = either_way()
    np.testing.assert_allclose(model.run(fits)[0], np.exp(fits["x"]), rtol=1e-6)
    with pytest.raises(isobit.Error, match=r"\(If\).*\(Reshape\)"):
        model.run(broken)


DOUBLING = """g (int64 most, bool start, float[2] x, float limit)
    => (float[2] last, float[?, 2] all) {
  last, all = Loop(%s, start, x) <body = b (int64 i, bool c, float[2] v)
      => (bool more, float[2] next, float[2] seen) {
    next = Add(v, v)
    top = ReduceMax<keepdims = 0>(next)
    more = Less(top, limit)
    turn = Cast<to = 1>(i)
    seen = Add(v, turn)
  }>
}"""


def doubling(most=50, start=True, limit=np.inf):
    return {
        "most": np.array(most),
        "start": np.array(start),
        "x": np.float32([1, -3]),
        "limit": np.array(limit, np.float32),
    }


@pytest.mark.parametrize("bound", ["most", "three", "twenty", '""'])
def test_a_loop_with_scan_outputs_stops_early_or_never_starts(bound):
    feeds = [doubling(limit=5), doubling(limit=1000), doubling(start=False), doubling(limit=5)]
    assert_matches_onnxruntime(parse(DOUBLING % bound, three=3, twenty=20), *feeds)


def test_a_count_of_turns_that_is_an_input():
    feeds = [doubling(most) for most in (7, 0, 1, -2, 30)]
    assert_matches_onnxruntime(parse(DOUBLING % "most"), *feeds)


def test_a_loop_whose_value_grows():
    model = parse("""g (int64 n, float[1] x) => (float[?] y) {
      y = Loop(n, "", x) <body = b (int64 i, bool c, float[?] v) => (bool more, float[?] next) {
        more = Identity(c)
        total = ReduceSum(v)
        next = Concat<axis = 0>(v, total)
      }>
    }""")
    assert_matches_onnxruntime(model, *[{"n": np.array(n), "x": normal(1)} for n in (6, 0, 2)])


def test_loops_and_branches_nest_and_read_outer_tensors():
    model = parse(
        """g (int64 n, float[3] x) => (float[3] y, float[?, 3] rows) {
      step = Sigmoid(x)
      y, rows = Loop(n, "", x) <body = outer (int64 i, bool c, float[3] v)
          => (bool more, float[3] next, float[3] row) {
        more = Identity(c)
        next = Loop(i, "", v) <body = inner (int64 j, bool d, float[3] w) => (bool on, float[3] z) {
          on = Identity(d)
          rest = Mod(j, two)
          odd = Cast<to = 9>(rest)
          z = If(odd) <then_branch = a () => (float[3] t) { t = Add(w, step) },
                       else_branch = b () => (float[3] e) { e = Mul(w, x) }>
        }>
        row = Sub(next, v)
      }>
    }""",
        two=2,
    )
    assert_matches_onnxruntime(model, *[{"n": np.array(n), "x": normal(3)} for n in (6, 1)])


def test_carried_values_may_swap_or_pass_through():
    model = parse("""g (int64 n, float[2] a, float[2] b) => (float[2] p, float[2] q, float[2] r) {
      p, q, r = Loop(n, "", a, b, a) <body = b (int64 i, bool c, float[2] u, float[2] v, float[2] w)
          => (bool more, float[2] first, float[2] second, float[2] third) {
        more = Identity(c)
        first = Identity(v)
        second = Identity(u)
        third = Identity(w)
      }>
    }""")
    feeds = [{"n": np.array(n), "a": normal(2), "b": normal(2, seed=1)} for n in (5, 6)]
    assert_matches_onnxruntime(model, *feeds)


def test_an_endless_loop_meets_its_deadline():
    model = load(
        parse("""g (float x) => (float y) {
      y = Loop("", "", x) <body = b (int64 i, bool c, float v) => (bool more, float next) {
        more = Identity(c)
        next = Neg(v)
      }>
    }""")
    )
    with pytest.raises(isobit.Error) as caught:
        model.run(np.array(1, np.float32), timeout=0.02)
    assert caught.value.code == isobit.ErrorCode.DEADLINE_EXCEEDED


def test_a_scan_along_other_axes_and_backwards():
    model = parse("""g (float[2] s, float[2, T] x, float[T, 2] z)
        => (float[2] last, float[2, T] y) {
      last, y = Scan(s, x, z) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
          scan_input_directions = [1, 0], scan_output_axes = [1], scan_output_directions = [1],
          body = b (float[2] v, float[2] p, float[2] q) => (float[2] next, float[2] out) {
        scaled = Mul(v, p)
        next = Add(scaled, q)
        out = Tanh(next)
      }>
    }""")
    feeds = [{"s": normal(2), "x": normal(2, n), "z": normal(n, 2)} for n in (9, 3)]
    assert_matches_onnxruntime(model, *feeds)


def test_functions_pass_attributes_defaults_and_absent_inputs():
    model = parse("""g (float[5] x, float top) => (float[5] a, float[5] b) {
      a = local.Outer<steep = 0.5>(x, top)
      b = local.Inner(x)
    }
    <domain: "local", opset_import: ["local": 1]>
    Outer<steep>(v, high) => (w) { w = local.Inner<slope: float = @steep>(v, high) }
    <domain: "local", opset_import: ["": 21]>
    Inner<slope: float = 0.25>(v, high) => (w) {
      leaked = LeakyRelu<alpha: float = @slope>(v)
      w = Clip(leaked, "", high)
    }""")
    feed = {"x": np.float32([-4, -2, 0, 2, 4]), "top": np.array(3, np.float32)}
    a, b = load(model).run(feed)
    assert (a.tolist(), b.tolist()) == ([-2, -1, 0, 2, 3], [-1, -0.5, 0, 2, 4])


def test_nonzero_feeds_later_nodes():
    model = parse(
        """g (float[4, 5] x) => (int64[2, ?] places, float[?] values) {
      positive = Greater(x, zero)
      places = NonZero(positive)
      rows = Transpose(places)
      grown = Exp(x)
      values = GatherND(grown, rows)
    }""",
        zero=np.float32(0),
    )
    feeds = [{"x": normal(4, 5) + shift} for shift in np.float32([0, 9, -9, 1, 0])]
    assert_matches_onnxruntime(model, *feeds)


def test_suppression_keeps_a_varying_number_of_boxes():
    model = parse(
        """g (float[2, 60, 4] boxes, float[2, 3, 60] scores, float least) => (int64[?, 3] kept) {
      kept = NonMaxSuppression(boxes, scores, most, overlap, least)
    }""",
        most=20,
        overlap=np.float32(0.3),
    )
    given = {"boxes": normal(2, 60, 4), "scores": normal(2, 3, 60)}
    feeds = [given | {"least": np.array(least, np.float32)} for least in (-9, 1, 9)]
    assert_matches_onnxruntime(model, *feeds)


def test_a_long_while_loop_with_scan_outputs_takes_few_stages():
    source = parse(
        """g(float x, float most) => (float y, float[N] z) {
            y, z = Loop<body = b(int64 i, bool c, float a) => (bool d, float e, float s) {
                e = Add(a, x)  d = Less(e, most)  s = Cast<to = 1>(i)
            }>(M, C, x)
        }""",
        M=np.array(2**63 - 1),
        C=np.array(True),
    )
    model = load(source)
    for turns in 3, 256, 257, 4000:
        y, z = model.run([np.array(1, np.float32), np.array(turns + 1, np.float32)])
        assert y == turns + 1
        np.testing.assert_array_equal(z, np.arange(turns))
    assert model.compilations < 12


def test_a_constant_index_out_of_range_fails_only_the_branch_that_has_it():
    source = parse(
        """g(bool c, float[500] x) => (float[500] y) {
            y = If<then_branch = t() => (float[500] a) { a = Neg(x) },
                   else_branch = e() => (float[500] b) { b = Gather(table, indices) }>(c)
        }""",
        table=np.zeros(4, np.float32),
        indices=np.full(500, 9),
    )
    model, x = load(source), np.ones(500, np.float32)
    np.testing.assert_array_equal(model.run([np.array(True), x])[0], -x)
    with pytest.raises(isobit.Error, match=r"Gather.*index 9"):
        model.run([np.array(False), x])


def test_a_batch_leaves_an_input_whose_shape_is_given():
    source = parse(
        """g(float[1, 4] x, float[N, 4] w) => (float[1, N] y) { y = Gemm<transB = 1>(x, w) }"""
    )
    model = load(source, batch=3, shapes={"w": (5, 4)})
    assert [port.shape for port in model.inputs] == [(3, 4), (5, 4)]
    assert model.outputs[0].shape == (3, 5)
