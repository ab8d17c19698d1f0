"""What a sampler hands to a measure: the random numbers for one block of neurons."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ridgemc.common.arrays import Array
from ridgemc.sampling.streams import Stream


class Source(ABC):
    """Random numbers with a row for each of `count` neurons.

    Every request gets fresh coordinates, so a measure must always make the same requests in the
    same order, the most influential first. A row does not depend on how many rows follow it.
    """

    is_independent = False  # whether the neurons are independent draws, as the bounds assume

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

    @abstractmethod
    def independent(self, count: int | None = None) -> Source:
        """Plain random numbers, whatever the sampler."""

    def _next_stream(self) -> Stream:
        self._requests += 1
        return self._stream.child(self._requests)
