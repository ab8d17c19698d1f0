"""Numba's cache on disk, and the private options of Numba that the kernels rely on."""

import os
import sys

import numba
import numpy as np
import pytest

from live_runs import finish
from ridgemc.networks.kernels.compiler import compiled

EVALUATE = """
import numpy as np, ridgemc
print(ridgemc.sample(ridgemc.Gaussian(2), 9, "relu")(np.ones((9, 2))).tolist())
"""


def zeroed_inside(content):
    """This still unpickles, where it hits a kernel's machine code."""
    start = max(content.find(b"\x7fELF"), 0) + 64
    return content[:start] + bytes(len(content[start : start + 512])) + content[start + 512 :]


@pytest.fixture
def evaluate(tmp_path):
    def in_a_new_process(**settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | settings
        done = finish(sys.executable, "-c", EVALUATE, env=environment)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return in_a_new_process


def written(cache):
    return {path: path.stat().st_mtime_ns for path in cache.rglob("*.nb?")}


def test_damaged_files_are_rebuilt_and_whole_ones_reused(evaluate, tmp_path):
    expected = evaluate()
    code, indexes = sorted(tmp_path.rglob("*.nbc")), sorted(tmp_path.rglob("*.nbi"))
    assert len(code) == 3
    code[0].write_bytes(zeroed_inside(code[0].read_bytes()))
    code[1].write_bytes(b"")
    indexes[2].write_bytes(indexes[2].read_bytes()[:40])
    assert evaluate() == expected

    rebuilt = written(tmp_path)
    assert evaluate() == expected
    assert written(tmp_path) == rebuilt


@pytest.mark.slow
def test_two_kinds_of_processor_share_no_file(evaluate, tmp_path):
    evaluate()
    first = written(tmp_path)
    evaluate(NUMBA_CPU_NAME="generic")
    both = written(tmp_path)
    assert first.items() < both.items()
    assert len(both) == 2 * len(first)


def test_kernels_are_compiled_without_reference_counting():
    def allocate(size):
        return np.zeros(size)

    with pytest.raises(numba.NumbaError, match="Only accept returning of array passed"):
        compiled(allocate, (numba.int64,), "test")
