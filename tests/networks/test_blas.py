"""BLAS has one thread while ridgemc computes, and its own number again afterwards."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import plain
import ridgemc
from ridgemc.networks.blas import serial_blas


def counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_a_call_gives_the_threads_back():
    rng, seen = np.random.default_rng(3), set()

    def activation(u):
        seen.update(counts() if u.size > 10_000 else ())
        return np.tanh(u)

    network = ridgemc.Network(**plain.random_layer(rng, 500, 8), activation=activation)
    with threadpool_limits(2, "blas"):
        network(rng.normal(size=(5000, 8)))
        assert (seen, counts()) == ({1}, {2})


@pytest.mark.parametrize("is_limited", [False, True])
@pytest.mark.parametrize("first", [0, 1])
def test_the_thread_that_leaves_last_need_not_have_entered_first(first, is_limited):
    with ThreadPoolExecutor(1) as other, threadpool_limits(2) if is_limited else nullcontext():
        threads = [lambda call: call(), lambda call: other.submit(call).result()]
        early, late, before = threads[first], threads[1 - first], [on(counts) for on in threads]
        held, held_longer = serial_blas(), serial_blas()
        early(held.__enter__)
        assert early(counts) == {1}
        late(held_longer.__enter__)
        early(lambda: held.__exit__(None, None, None))
        assert late(counts) == {1}
        late(lambda: held_longer.__exit__(None, None, None))
        assert [on(counts) for on in threads] == before


FIRST_RUN = """
import sys, threading, threadpoolctl, ridgemc

def watch(frame, event, argument):
    if event == "call" and frame.f_code.co_name in ("_cholesky", "_cho_solve", "_minimize_lbfgsb"):
        libraries = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
        seen.update(each["num_threads"] for each in libraries)

seen, ball = set(), {"kind": "ball", "count": 50}
keys = {"measure": ridgemc.Gaussian(2), "activation": "relu", "inputs": ball, "trials": 1}
workflow = ridgemc.Workflow(method="polish", widths=[4], **keys)
assert "scipy.linalg" not in sys.modules
threading.setprofile(watch)
sys.setprofile(watch)
ridgemc.run(workflow)
assert seen == {1}, seen
"""


def test_a_blas_that_is_loaded_during_a_run_has_one_thread_too():
    subprocess.run([sys.executable, "-c", FIRST_RUN], check=True)
