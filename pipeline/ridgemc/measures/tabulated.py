"""Draws from a signed density on an interval, through a table of its distribution function."""

from collections.abc import Callable

import numpy as np

from ridgemc.common.arrays import Array

_CELLS = 2**15


class Tabulated:
    """The law |density| / mass, with each cell's own mass spread evenly over that cell.

    That moves the mean of a smooth function by about a twelfth of the squared cell width: under
    1e-7 for the intervals used here, and under 1e-10 on the unit interval.
    """

    def __init__(self, density: Callable[[Array], Array], low: float, high: float) -> None:
        self._low, self._step = low, (high - low) / _CELLS
        gauss_nodes = 0.5 + np.array([[-1], [1]]) / np.sqrt(12)
        self._points = low + self._step * (np.arange(_CELLS) + gauss_nodes)
        self._weights = abs(density(self._points)) * self._step / 2
        self._cumulative = np.concatenate([[0], np.cumsum(self._weights.sum(axis=0))])
        self.mass = float(self._cumulative[-1])

    def quantiles(self, levels: Array) -> Array:
        masses = levels * self.mass
        cells = np.searchsorted(self._cumulative[1:-1], masses, side="right")
        below, above = self._cumulative[cells], self._cumulative[cells + 1]
        within = (masses - below) / np.maximum(above - below, 1e-300)
        return np.asarray(self._low + self._step * (cells + within))

    def mean(self, function: Callable[[Array], Array]) -> float:
        return float(np.sum(self._weights * function(self._points))) / self.mass
