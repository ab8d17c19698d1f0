"""Standard normal numbers by the Box-Muller transform, on SIMD lanes.

Drawing directions is most of a high-dimensional study, and this takes a third of the time of
NumPy's ziggurat. It also depends on nothing but the generator's uniform numbers.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import types

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels import elementary
from ridgemc.networks.kernels.compiler import compiled
from ridgemc.networks.kernels.lanes import Memory, traced

_PAIRS = 16  # at a time, on every processor, since this decides which uniforms are paired


def standard_normals(generator: np.random.Generator, count: int, columns: int) -> Array:
    """(count, columns). A row does not depend on how many rows follow it."""
    numbers = generator.random((-(-count * columns // (2 * _PAIRS)), 2, _PAIRS))
    _kernel()(numbers)
    return numbers.reshape(-1)[: count * columns].reshape(count, columns)


def _transform(numbers: Memory, row: Any) -> None:
    first, second = numbers.load(row, 0, 0), numbers.load(row, 1, 0)
    radius = abs(elementary.log(first.filled(1) - first) * 2).sqrt()
    angle = second * (2 * math.pi)
    numbers.store(radius * elementary.cos(angle), row, 0, 0)
    numbers.store(radius * elementary.sin(angle), row, 1, 0)


@cache
def _kernel() -> Any:
    transform = traced(_transform, _PAIRS)

    def box_muller(numbers: Array) -> None:
        for row in range(len(numbers)):
            transform(numbers, row)

    return compiled(box_muller, (types.float64[:, :, ::1],), "float64")
