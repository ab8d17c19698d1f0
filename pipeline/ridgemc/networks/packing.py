"""What precedes a kernel, in one compiled call: threads lose much at each return to Python."""

from functools import cache
from typing import Any

import numba
import numpy as np

from ridgemc.arrays import Array
from ridgemc.networks.compiler import compiled, given


@cache
def packing_kernel(dtype: np.dtype[Any]) -> Any:
    """kernel(x, a, c, panels) fills panels (·, dim, lanes) from x, with zeros after its end.

    It returns the largest size of an element in each of x, a and c, or NaN where there is one.
    """
    real, word = dtype.type, np.dtype(f"i{dtype.itemsize}").type
    unsigned = word(np.iinfo(word).max)

    def largest_size(array: Array) -> Any:
        # The bits of sizes rise as they do, with NaN last, and a maximum of integers vectorises.
        elements, top = array.flat, word(0)
        for i in range(array.size):
            top = max(top, word(real(elements[i]).view(word) & unsigned))
        return word(top).view(real)

    largest = numba.njit(_nrt=False)(largest_size)

    def pack(x: Array, a: Array, c: Array, panels: Array) -> tuple[float, float, float]:
        count, dim, lanes = panels.shape
        for panel in range(count):
            for lane in range(lanes):
                row = panel * lanes + lane
                for k in range(dim):
                    panels[panel, k, lane] = x[row, k] if row < len(x) else 0
        return largest(x), largest(a), largest(c)

    element = numba.from_dtype(dtype)
    signature = (given(element, 2), given(element, 2), given(element, 1), element[:, :, ::1])
    return compiled(pack, signature, str(dtype))
