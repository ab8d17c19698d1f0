"""What precedes a kernel, in one compiled call: threads lose much at each return to Python."""

import ctypes
import math
from functools import cache
from typing import Any

import numba
import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.compiler import compiled, given, inlined, panel_bytes


def lane_count(dtype: np.dtype[Any]) -> int:
    return panel_bytes() // dtype.itemsize


def aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(spare.data))
    return np.ndarray(shape, dtype, spare, -address % 64)


def empty_panels(count: int, dim: int, dtype: np.dtype[Any]) -> Array:
    lanes = lane_count(dtype)
    return aligned((-(-count // lanes), dim, lanes), dtype)


@cache
def packing_kernel(dtype: np.dtype[Any]) -> Any:
    """kernel(x, a, c, panels) fills panels (·, dim, lanes) from x, with zeros after its end.

    It returns the largest size of an element in each of x, a and c, or NaN where there is one.
    """
    real, word = dtype.type, np.dtype(f"i{dtype.itemsize}").type
    unsigned, lanes = word(np.iinfo(word).max), lane_count(dtype)

    @inlined
    def largest(array: Array) -> Any:
        # The bits of sizes rise as they do, with NaN last, and a maximum of integers vectorises.
        elements, top = array.flat, word(0)
        for i in range(array.size):
            top = max(top, word(real(elements[i]).view(word) & unsigned))
        return word(top).view(real)

    def pack(x: Array, a: Array, c: Array, panels: Array) -> tuple[float, float, float]:
        count, dim, _ = panels.shape
        for panel in range(count):
            rows = x[panel * lanes : (panel + 1) * lanes]
            if len(rows) == lanes:  # without a test, this loop unrolls
                for k in range(dim):
                    for lane in range(lanes):
                        panels[panel, k, lane] = rows[lane, k]
            else:
                for k in range(dim):
                    for lane in range(lanes):
                        panels[panel, k, lane] = rows[lane, k] if lane < len(rows) else 0
        return largest(x), largest(a), largest(c)

    element = numba.from_dtype(dtype)
    signature = (given(element, 2), given(element, 2), given(element, 1), element[:, :, ::1])
    return compiled(pack, signature, str(dtype))
