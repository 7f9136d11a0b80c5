"""Compares Isobit's devices with each other and with LiteRT's reference kernels."""

import numpy as np

import isobit
from tflite_builder import run_litert


def random_array(shape, dtype, seed=0):
    generator = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.floating):
        return generator.normal(0, 3, shape).astype(dtype)
    if np.dtype(dtype) == bool:
        return generator.random(shape) < 0.5
    limits = np.iinfo(dtype)
    return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def assert_near(content, inputs, expected, tolerance):
    """The devices give the same bytes, all within `tolerance` of `expected`."""
    reference, cpu = (
        isobit.load(content, device=name).run(inputs) for name in ("reference", "cpu")
    )
    for ours, fast, theirs in zip(reference, cpu, expected, strict=True):
        np.testing.assert_array_equal(fast, ours, err_msg="cpu and reference", strict=True)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        error = np.abs(ours.astype(np.float64) - theirs).max()
        assert error <= tolerance, f"{error} away from LiteRT"


def assert_matches_litert(content, inputs, exact=False):
    """8-bit results may be one step away, and floats a few roundings. Others must be equal."""
    interpreter = run_litert(content, inputs)
    expected = [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]
    tolerance = 0
    if expected[0].dtype in (np.int8, np.uint8) and not exact:
        tolerance = 1
        assert np.ptp(expected[0].astype(int)) > 8, "one step is too much of this result's range"
    elif expected[0].dtype == np.float32 and not exact:
        tolerance = 4 * np.spacing(np.abs(expected[0]).max())
    assert_near(content, inputs, expected, tolerance)
