"""The cells that branch and bound has yet to settle.

Along each axis a cell is a node of a binary tree over [−1, 1]: 1 is the whole, and n has the halves
2n and 2n + 1. So cells are exact, and small to keep and send.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ridgemc.certificates.error import Error
from ridgemc.common.arrays import Array
from ridgemc.networks.expansion import Cells
from ridgemc.optimize.least_squares import with_zeros

_BYTES = 2**27  # of one frontier


class Bounded(NamedTuple):
    nodes: Array  # (cells, axes)
    upper: Array
    axis: Array  # along which to split each next, or −1 if it is as small as can be

    @classmethod
    def whole(cls, axes: int) -> Bounded:
        nodes = np.ones((1, axes), np.int64 if axes <= 16 else np.int32)
        return cls(nodes, np.full(1, np.inf), np.zeros(1, np.int8))

    def take(self, rows: slice | Array) -> Bounded:
        return Bounded(*(each[rows] for each in self))


class Halves(NamedTuple):
    cells: Bounded
    highest: float  # the error at the best of their centres
    place: Array  # that centre


def halved(error: Error, parents: Bounded) -> Halves:
    count, nodes = len(parents.upper), np.vstack([parents.nodes] * 2)
    nodes[np.arange(2 * count), np.tile(parents.axis, 2)] *= 2
    nodes[np.arange(count), parents.axis] += 1
    fractions, levels = np.frexp(np.ascontiguousarray(nodes.T))
    halves = np.ldexp(2.0, -levels)
    centres = 4 * fractions - 3 + halves
    upper, central, blame = error.bounds(Cells(centres, halves))
    upper = np.minimum(upper, np.tile(parents.upper, 2))
    if error.is_ball:
        upper[((abs(centres) - halves).clip(0) ** 2).sum(axis=0) > 1 + 1e-13] = 0
        central[(centres**2).sum(axis=0) > 1] = 0
    can_split = levels < (50 if nodes.itemsize == 8 else 30)
    blame = np.where(np.isfinite(blame).all(axis=0), blame, 0) + 1e-290 * halves
    axis = np.where(can_split.any(axis=0), np.where(can_split, blame, -1).argmax(axis=0), -1)
    best = np.nan_to_num(central, posinf=0).argmax()
    return Halves(Bounded(nodes, upper, axis.astype(np.int8)), central[best], centres[:, best])


class Frontier:
    """When it is full, the lowest cells are given up, and their bounds stand."""

    def __init__(self, axes: int) -> None:
        self._cells, self._count, self._settled = Bounded.whole(axes), 1, 0.0
        self._free = np.zeros(0, int)
        self._most = _BYTES // (self._cells.nodes.nbytes + 9)

    @property
    def upper(self) -> float:
        return max(self._settled, float(self._cells.upper[: self._count].max(initial=0)))

    def pop(self, count: int, above: float) -> Bounded:
        """The worst cells, of those whose bound is above a level."""
        upper = self._cells.upper[: self._count]
        rows = np.flatnonzero(upper > max(above, self._settled))
        if len(rows) > count:
            least = np.partition(upper[rows], -count)[-count]
            rows = rows[upper[rows] >= least]
            rows = rows[np.argsort(-upper[rows], kind="stable")[:count]]
        worst, self._free = self._cells.take(rows), rows
        upper[rows] = 0
        return worst

    def push(self, cells: Bounded, above: float) -> None:
        """Cells that are not above the level need no more work."""
        is_open = (cells.upper > above) & (cells.axis >= 0)
        self._settled = max(self._settled, float(cells.upper[~is_open].max(initial=0)))
        cells = cells.take(is_open)
        extra = max(0, len(cells.upper) - len(self._free))
        if self._count + extra > len(self._cells.upper):
            self._make_room(len(cells.upper))
            extra = len(cells.upper)
        rows = np.append(self._free, self._count + np.arange(extra))[: len(cells.upper)]
        for array, values in zip(self._cells, cells, strict=True):
            array[rows] = values
        self._count, self._free = self._count + extra, self._free[len(rows) :]

    def _make_room(self, count: int) -> None:
        upper = self._cells.upper[: self._count]
        if len(upper) > self._most // 2:
            self._settled = max(
                self._settled, np.partition(upper, -self._most // 2)[-self._most // 2]
            )
        kept = self._cells.take(np.flatnonzero(upper > self._settled))
        self._count, self._free = len(kept.upper), self._free[:0]
        size = 2 * self._count + count
        self._cells = Bounded(*(with_zeros(each, size) for each in kept))
