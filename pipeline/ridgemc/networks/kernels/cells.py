"""Sort inputs into cells: runs of equal length that each fit a small box."""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.compiler import compiled, given, inlined
from ridgemc.networks.kernels.packing import empty_panels, packing_kernel

CELL_INPUTS = 128
_BUCKETS, _SAMPLES = CELL_INPUTS, 32


class Cells(NamedTuple):
    """A box is a centre, half-widths and an anchor, which is its point nearest to the origin.

    A map expanded about the anchor loses digits neither far from the origin nor beside an outlier.
    """

    order: Array  # the row of x for each sorted input
    panels: Array  # of the sorted inputs
    boxes: Array  # with a cell to each lane: (groups, 3, dim, lanes)


def sort_into_cells(x: Array) -> Cells:
    """x must be finite."""
    count, dim = x.shape
    panels = empty_panels(count, dim, x.dtype)
    order, lanes = np.arange(count, dtype=np.uint64), panels.shape[2]
    boxes = np.zeros((-(-count // (CELL_INPUTS * lanes)), 3, dim, lanes), x.dtype)
    scratch = np.empty((3, count), np.uint64)  # used only with more inputs than buckets
    _sorting_kernel(x.dtype)(x, order, scratch, boxes)
    packing_kernel(x.dtype)(x.take(order.view(np.int64), axis=0), x[:0], x[0], panels)
    return Cells(order, panels, boxes)


@inlined
def _extent(x: Array, rows: Array, axis: int, step: int) -> tuple[float, float]:
    low = high = x[rows[0], axis]
    for i in range(0, len(rows), step):
        low, high = min(low, x[rows[i], axis]), max(high, x[rows[i], axis])
    return np.float64(low), np.float64(high)


@inlined
def _sort_along_widest_axis(x: Array, rows: Array, scratch: Array) -> None:
    """A rough counting sort. That can only cost speed, as the boxes are measured afterwards."""
    axis, bottom, width = 0, 0.0, 1e-300
    for k in range(x.shape[1]):
        low, high = _extent(x, rows, k, len(rows) // _SAMPLES)
        if high - low > width:
            axis, bottom, width = k, low, high - low
    unsorted, buckets, ends, scale = scratch[0], scratch[1], scratch[2], _BUCKETS / width
    for bucket in range(_BUCKETS):
        ends[bucket] = 0
    for i in range(len(rows)):
        unsorted[i] = rows[i]
        buckets[i] = int(min(max((x[rows[i], axis] - bottom) * scale, 0), _BUCKETS - 1))
        ends[buckets[i]] += 1
    for bucket in range(1, _BUCKETS):
        ends[bucket] += ends[bucket - 1]
    for i in range(len(rows)):
        ends[buckets[i]] -= 1
        rows[ends[buckets[i]]] = unsorted[i]


@cache
def _sorting_kernel(dtype: np.dtype[Any]) -> Any:
    eps = float(np.finfo(dtype).eps)

    def sort(x: Array, order: Array, scratch: Array, boxes: Array) -> None:
        (count, dim), size = x.shape, CELL_INPUTS
        while size < count:
            size *= 2
        while size > CELL_INPUTS:  # the levels of a k-d tree
            for start in range(0, count - size // 2, size):
                _sort_along_widest_axis(x, order[start : start + size], scratch)
            size //= 2
        for cell, start in enumerate(range(0, count, size)):
            group, lane = divmod(cell, boxes.shape[3])
            for k in range(dim):
                low, high = _extent(x, order[start : start + size], k, 1)
                # Or rounding at a huge input could hide a kink among the small ones.
                margin = 4 * dim * eps * max(-low, high)
                boxes[group, 0, k, lane] = (high + low) / 2
                boxes[group, 1, k, lane] = (high - low) / 2 + margin
                boxes[group, 2, k, lane] = min(max(0, low), high)

    real, index = numba.from_dtype(dtype), numba.types.uint64
    signature = (given(real, 2), index[::1], index[:, ::1], real[:, :, :, ::1])
    return compiled(sort, signature, str(dtype))
