import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import isobit
from agreement import random_array
from dynamic_models import COUNT_TO, running_total
from isobit import ErrorCode
from test_api import convolution, raises

ONE = np.float32([1])
NEVER = np.int64(-1)
# Only so that a fault fails a test instead of hanging it.
PATIENCE = 20


def test_state_lasts_in_a_request_and_nowhere_else():
    model = isobit.load(running_total())
    assert model.summary.has_state
    first, second = model.request(), model.request()
    assert [first.run(ONE)[0].item() for _ in range(3)] == [1, 2, 3]
    assert second.run(ONE)[0] == 1
    model.profile(ONE)
    assert [model.run(ONE)[0].item() for _ in range(2)] == [1, 1]
    first.reset()
    assert (first.run(ONE)[0], second.run(ONE)[0]) == (1, 2)


def test_each_row_of_a_batch_has_its_own_state():
    request = isobit.load(running_total(), batch=2).request()
    request.run(np.float32([1, 10]))
    assert request.run(np.float32([2, 20]))[0].tolist() == [3, 30]


def test_a_stopped_run_leaves_the_state():
    request = isobit.load(running_total()).request()
    request.run(ONE)
    request.cancel()
    with raises(ErrorCode.CANCELLED, "cancelled"):
        request.run(ONE)
    with raises(ErrorCode.DEADLINE_EXCEEDED, "deadline"):
        request.run(ONE, timeout=0)
    assert request.run(ONE)[0] == 2


def test_dump_and_profile_outlive_the_model():
    request = isobit.load(convolution()).request()
    gc.collect()
    x = random_array((1, 32, 32, 16), "int8")
    (output,) = request.run(x)
    (layer,) = request.dump(x)
    assert (layer.nodes, layer.op, layer.tensor.scale) == (["conv"], "CONV_2D", np.float32(0.2))
    np.testing.assert_array_equal(layer.values, output, strict=True)
    assert ["conv"] in [layer.nodes for layer in request.profile(x)]


def test_a_timeout_stops_an_endless_loop():
    model = isobit.load(COUNT_TO)
    with raises(ErrorCode.DEADLINE_EXCEEDED, "deadline"):
        model.run(NEVER, timeout=0.01)
    for timeout in None, float("inf"), PATIENCE:
        assert model.run(np.int64(5), timeout=timeout)[0] == 5
    for timeout in -1, float("nan"):
        with raises(ErrorCode.INVALID_ARGUMENT, "timeout"):
            model.run(NEVER, timeout=timeout)


def wait_until_running(request):
    while True:
        try:
            request.reset()
        except isobit.Error as error:
            return error


def test_another_thread_may_only_cancel():
    request = isobit.load(COUNT_TO).request()
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(request.run, NEVER, timeout=PATIENCE)
        assert "is running" in str(wait_until_running(request))
        with raises(ErrorCode.INVALID_ARGUMENT, "is running"):
            request.run(np.int64(1))
        request.cancel()
    assert endless.exception().code == ErrorCode.CANCELLED
    assert request.run(np.int64(3))[0] == 3


def press_ctrl_c_during_a_run(request):
    def press():
        wait_until_running(request)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()


@pytest.fixture
def set_handler():
    previous = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_stops_an_endless_loop(set_handler):
    set_handler(signal.default_int_handler)
    request = isobit.load(COUNT_TO).request()
    press_ctrl_c_during_a_run(request)
    with pytest.raises(KeyboardInterrupt) as caught:
        request.run(NEVER, timeout=PATIENCE)
    assert caught.value.__context__ is None
    assert request.run(np.int64(3))[0] == 3


def test_a_run_goes_on_if_the_handler_does_not_raise(set_handler):
    request = isobit.load(COUNT_TO).request()
    limit = np.array(NEVER)
    set_handler(lambda *_: limit.fill(4))
    press_ctrl_c_during_a_run(request)
    assert request.run(limit, timeout=PATIENCE)[0] == 4
