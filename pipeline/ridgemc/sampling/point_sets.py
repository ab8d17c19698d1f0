"""Samplers that spread a trial's neurons more evenly than independent draws do."""

from abc import abstractmethod

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.sampling.iid import Independent
from ridgemc.sampling.sources import Source
from ridgemc.sampling.streams import Stream


class PointSet(Source):
    """Every law comes from `points` in the unit cube, through its quantile function."""

    dimension = 2**62  # later coordinates are independent draws

    def __init__(self, stream: Stream, start: int, count: int) -> None:
        super().__init__(stream, start, count)
        self._column, self._length = 0, count
        self._rows: Array | slice = slice(None)

    @abstractmethod
    def points(self, stream: Stream, rows: range, columns: range) -> Array:
        """These coordinates of these points of a trial, each uniform strictly between 0 and 1.

        `stream` is the same for all rows. They start at a multiple of a power of two that is at
        least their number.
        """

    def uniforms(self, columns: int) -> Array:
        first, self._column = self._column, self._column + columns
        own = range(self.dimension)[first : self._column]
        rows = range(self._start, self._start + self._length)
        points = self.points(self._next_stream(), rows, own)[self._rows]
        if len(own) == columns:
            return points
        return np.hstack([points, self.independent().uniforms(columns - len(own))])

    def normals(self, columns: int) -> Array:
        from scipy.special import ndtri

        own = min(columns, max(0, self.dimension - self._column))
        normals = np.asarray(ndtri(self.uniforms(own)))
        if own == columns:
            return normals
        return np.hstack([normals, self.independent().normals(columns - own)])

    def gammas(self, shape: float) -> Array:
        from scipy.special import gammaincinv

        return np.asarray(gammaincinv(shape, self.uniforms(1)[:, 0]))

    def branch(self, number: int, rows: Array) -> Source:
        # Branches own different rows, so each can have the best of the remaining coordinates.
        branch = type(self)(self._stream.child(0, number), self._start, int(rows.sum()))
        branch._column, branch._length = self._column, self._length
        branch._rows = np.arange(self._length)[self._rows][rows]
        return branch

    def independent(self, count: int | None = None) -> Source:
        return Independent(self._next_stream(), self._start, self.count if count is None else count)
