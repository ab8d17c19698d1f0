"""Sums of ReLU neurons in few dimensions, where most of them need no activating.

On a small box most neurons keep one sign. The negative ones vanish, and the positive ones add up
to one affine map. Only those whose kink crosses the box meet its inputs one by one. Both sums are
taken in order, so their bits do not depend on the cuts.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numba import from_dtype, types

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.cells import CELL_INPUTS, Cells
from ridgemc.networks.kernels.compiler import compiled, given, inlined
from ridgemc.networks.kernels.dense import RUN, Variant, settle, term_adder
from ridgemc.networks.kernels.lanes import Memory, traced
from ridgemc.networks.kernels.packing import aligned, lane_count

FEWEST_NEURONS = 1024  # that repay sorting the inputs, if they are used only once


def suits(count: int, dim: int, largest_x: float) -> bool:
    """Whether cells will be small, and the maps' slopes of the same order as their values."""
    return dim <= 5 and count >= CELL_INPUTS * 2 ** (dim + 1) and 1e-6 < largest_x < 1e6


def prefix_sums(cells: Cells, a: Array, c: Array, v: Array, cuts: Sequence[int]) -> Array:
    """As `kernels.summing_kernel`, with the inputs back in their own order."""
    (count, dim, lanes), columns = cells.panels.shape, v.shape[2]
    rows = (count + len(cells.boxes) * (dim + 1), columns, lanes)  # of panels, then of maps
    sums = aligned(rows, a.dtype), np.empty(rows)
    gathered = tuple(np.empty((RUN, *each.shape[1:]), a.dtype) for each in (a, c, v))
    scratch = aligned((RUN, lanes), a.dtype), np.empty(RUN, np.uint64), gathered
    out = np.empty((len(cuts), len(cells.order), columns))
    kernel = _kernel(Variant.for_weights("relu", v, dim))
    kernel((a, c, v), np.array(cuts, np.int64), *cells, *sums, *scratch, np.empty(dim + 1), out)
    return out


def _collapse(
    variant: Variant,
    j: Any,
    a: Memory,
    c: Memory,
    v: Memory,
    boxes: Memory,
    maps: Memory,
    clearances: Memory,
) -> None:
    """Add a neuron to the map (dim + 1, columns, lanes) of each box on which it is positive.

    Its clearance is negative for the boxes that its kink crosses.
    """
    middle = at_anchor = c.spread(j)
    reach, slopes = middle.filled(0), [a.spread(j, k) for k in a.axis(1, variant.dim)]
    for k, slope in enumerate(slopes):
        middle += slope * boxes.load(0, k, 0)
        reach += abs(slope) * boxes.load(1, k, 0)
        at_anchor += slope * boxes.load(2, k, 0)
    clearances.store(abs(middle) - reach, j, 0)
    for column in v.axis(2, variant.columns):
        weight = v.spread(j, 0, column).unless_negative(middle - reach)
        for k, coefficient in enumerate([*slopes, at_anchor]):
            maps.store(maps.load(k, column, 0) + weight * coefficient, k, column, 0)


@cache
def _kernel(variant: Variant) -> Any:
    lanes, dim, fixed_columns = lane_count(variant.dtype), variant.dim or 0, variant.columns or 0
    cell_panels = CELL_INPUTS // lanes
    collapse, add_terms = traced(partial(_collapse, variant), lanes), term_adder(variant)

    @inlined
    def gather_crossing(run: Any, clearances: Array, crossing: Array, gathered: Any) -> int:
        (a, c, v), (new_a, new_c, new_v), count = run, gathered, np.uint64(0)
        for j in range(len(a)):  # without a branch, which could not be predicted
            crossing[count] = j
            count += np.uint64(clearances[j] < 0)
        for i in range(count):
            j = crossing[i]
            new_c[i] = c[j]
            for k in range(dim):
                new_a[i, k] = a[j, k]
            for column in range(fixed_columns or v.shape[2]):
                new_v[i, 0, column] = v[j, 0, column]
        return int(np.int64(count))

    @inlined
    def read_out(cells: Any, recent: Array, totals: Array, affine: Array, out: Array) -> None:
        order, panels, boxes = cells
        for cell, top in enumerate(range(0, len(panels), cell_panels)):
            group, box = divmod(cell, lanes)
            row = len(panels) + group * (dim + 1)
            for column in range(fixed_columns or out.shape[1]):
                for k in range(dim + 1):
                    affine[k] = totals[row + k, column, box] + recent[row + k, column, box]
                for panel in range(np.uint64(top), np.uint64(min(top + cell_panels, len(panels)))):
                    rows = order[np.int64(panel) * lanes :]
                    for lane in range(min(lanes, len(rows))):
                        total = totals[panel, column, lane] + recent[panel, column, lane]
                        for k in range(dim):
                            total += affine[k] * (panels[panel, k, lane] - boxes[group, 2, k, box])
                        out[rows[lane], column] = total + affine[dim]

    def collapsed_sums(
        neurons: tuple[Array, Array, Array],
        cuts: Array,
        order: Array,
        panels: Array,
        boxes: Array,
        recent: Array,
        totals: Array,
        clearances: Array,
        crossing: Array,
        gathered: tuple[Array, Array, Array],
        affine: Array,
        out: Array,
    ) -> None:
        (a, c, v), (new_a, new_c, new_v), start = neurons, gathered, 0
        for i in range(recent.size):
            recent.flat[i] = totals.flat[i] = 0
        for w in range(len(cuts)):
            while start < cuts[w]:
                end = min(cuts[w], (start // RUN + 1) * RUN)
                run = a[start:end], c[start:end], v[start:end]
                for cell, top in enumerate(range(0, len(panels), cell_panels)):
                    group, box = divmod(cell, lanes)
                    if box == 0:
                        some, maps = boxes[group], recent[len(panels) + group * (dim + 1) :]
                        for j in range(end - start):
                            collapse(j, run[0], run[1], run[2], some, maps, clearances)
                    count = gather_crossing(run, clearances[:, box], crossing, gathered)
                    inside = panels[top : top + cell_panels]
                    add_terms(new_a, new_c, new_v, 0, count, inside, recent[top:])
                if end % RUN == 0:
                    settle(recent, totals)
                start = end
            read_out((order, panels, boxes), recent, totals, affine, out[w])

    real, double = from_dtype(variant.dtype), types.float64[:, :, ::1]
    neurons = types.Tuple([given(real, 2), given(real, 1), given(real, 3)])
    cells = given(types.uint64, 1), given(real, 3), given(real, 4)
    gathered = types.Tuple([real[:, ::1], real[::1], real[:, :, ::1]])
    scratch = real[:, :, ::1], double, real[:, ::1], types.uint64[::1], gathered
    signature = (neurons, given(types.int64, 1), *cells, *scratch, types.float64[::1], double)
    return compiled(collapsed_sums, signature, str(variant))
