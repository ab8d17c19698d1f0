"""What a sampler hands to a measure: the random numbers for one block of neurons."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ridgemc.arrays import Array
from ridgemc.sampling.normals import standard_normals
from ridgemc.sampling.streams import Stream


class Source(ABC):
    """Random numbers with a row for each of `count` neurons.

    Every request gets fresh coordinates, so a measure must always make the same requests in the
    same order, the most influential first. A row does not depend on how many rows follow it.
    """

    def __init__(self, stream: Stream, start: int, count: int) -> None:
        """`stream` belongs to the whole trial, in which this block begins at neuron `start`."""
        self.count = count
        self._stream, self._start = stream, start
        self._requests = 0

    @abstractmethod
    def uniforms(self, columns: int) -> Array:
        """Uniform between 0 and 1: (count, columns)."""

    @abstractmethod
    def normals(self, columns: int) -> Array:
        """Standard normal: (count, columns)."""

    @abstractmethod
    def gammas(self, shape: float) -> Array:
        """Gamma with this shape and unit scale: (count)."""

    @abstractmethod
    def branch(self, number: int, rows: Array) -> Source:
        """A source for those rows of a mask that take one branch of a mixture."""

    def independent(self, count: int | None = None) -> Independent:
        """Plain random numbers, whatever the sampler."""
        return Independent(self._next_stream(), self._start, self.count if count is None else count)

    def _next_stream(self) -> Stream:
        self._requests += 1
        return self._stream.child(self._requests)


class Independent(Source):
    """The `iid` sampler."""

    def uniforms(self, columns: int) -> Array:
        return self._generator().random((self.count, columns))

    def normals(self, columns: int) -> Array:
        return standard_normals(self._generator(), self.count, columns)

    def gammas(self, shape: float) -> Array:
        return self._generator().standard_gamma(shape, self.count)

    def branch(self, number: int, rows: Array) -> Source:
        return Independent(self._stream.child(0, number), self._start, int(rows.sum()))

    def _generator(self) -> np.random.Generator:
        return self._next_stream().child(self._start).generator()
