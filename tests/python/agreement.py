"""Compares Isobit's devices with each other and with LiteRT's reference kernels."""

import numpy as np

import isobit
from tflite_builder import outputs_of, run_litert

# For float results that are sums, as a share of the largest: some tens of float32 roundings.
SUM_ERROR = 4e-6
# LiteRT rounds the input of a layer with float input and integer weights to 8 bits. That is up to
# 1/254 of the largest input in every term, which a sum averages but a few layers compound.
DYNAMIC_RANGE_ERROR = 0.02


def random_array(shape, dtype, seed=0):
    generator = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.floating):
        return generator.normal(0, 3, shape).astype(dtype)
    if np.dtype(dtype) == bool:
        return generator.random(shape) < 0.5
    limits = np.iinfo(dtype)
    return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def as_pairs(array):
    """Isobit takes and gives a complex number as two floats."""
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array


def assert_near(content, inputs, expected, tolerance):
    """Both devices are within `tolerance` of `expected`. It may be a list, with one for each.

    They give the same bytes as each other, except for the floats of a model that is not exact.
    """
    models = [isobit.load(content, device=name) for name in ("reference", "cpu")]
    reference, cpu = (model.run([as_pairs(each) for each in inputs]) for model in models)
    limits = np.broadcast_to(tolerance, len(expected))
    for plain, fast, given, limit in zip(reference, cpu, expected, limits, strict=True):
        theirs = as_pairs(given)
        if models[0].placement.exact or theirs.dtype.kind != "f":
            np.testing.assert_array_equal(fast, plain, err_msg="cpu and reference", strict=True)
        for ours in (plain, fast):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            error = np.abs(ours.astype(np.float64) - theirs).max(initial=0)
            assert error <= limit, f"{error} away from LiteRT, where {limit} is allowed"


def allowance(expected, error=None):
    """Quantised results may be one step away, and floats a few roundings. Others must be equal.

    `error` takes the place of those: in steps, or for floats as a share of the largest value.
    """
    if expected.dtype in (np.int8, np.uint8, np.int16):
        steps = 1 if error is None else error
        assert np.ptp(expected.astype(int)) > 8 * steps, "the result's range is too small to tell"
        return steps
    if expected.dtype.kind not in "fc":
        return 0
    largest = np.abs(expected).max()
    return 4 * np.spacing(largest) if error is None else error * largest


def assert_matches_litert(content, inputs, exact=False, error=None, optimised=False):
    expected = outputs_of(run_litert(content, inputs, optimised))
    tolerances = [0 if exact else allowance(each, error) for each in expected]
    assert_near(content, inputs, expected, tolerances)
