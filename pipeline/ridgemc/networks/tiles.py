"""Evaluation by whole arrays, a tile at a time: for users' own activations, and for GPUs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ridgemc.arrays import Array
from ridgemc.networks.activations import Activation


class _NumPy:
    """The few things that differ between array libraries."""

    def __init__(self, activation: Activation) -> None:
        self.tile = (256, 256)  # inputs and neurons
        self._activation = activation

    def put(self, array: Array) -> Any:
        return array

    def get(self, array: Any) -> Array:
        return np.asarray(array)

    def double(self, array: Any) -> Any:
        return array.astype(np.float64, copy=False)

    def activate(self, u: Any) -> tuple[Any, ...]:
        values = self._activation(u)
        return (values.real, values.imag) if self._activation.is_complex else (values,)


class Tiles:
    """The array counterpart of the compiled kernels, with the same arguments."""

    def __init__(self, x: Array, activation: Activation, device: str) -> None:
        self._library = _NumPy(activation)
        self._x = self._library.put(x)

    @np.errstate(all="ignore")  # the caller refuses what is not finite
    def prefix_sums(self, a: Array, c: Array, v: Array, cuts: Sequence[int]) -> Array:
        library = self._library
        rows, run = library.tile
        sums = np.zeros((len(cuts), len(self._x), v.shape[2]))
        a, c, v = library.put(a), library.put(c), library.put(v.transpose(1, 0, 2).copy())
        edges = [*range(0, cuts[-1], run), cuts[-1]]
        for top in range(0, len(self._x), rows):
            x, total, w = self._x[top : top + rows], 0.0, 0
            for start, stop in pairwise(edges):
                parts = self._activated(x, a[start:stop], c[start:stop])
                while cuts[w] < stop:  # a cut inside a run leaves the running total untouched
                    prefix = self._weighted(parts, v[:, start : cuts[w]])
                    sums[w, top : top + rows] = library.get(total + prefix)
                    w += 1
                total = total + self._weighted(parts, v[:, start:stop])
            sums[w:, top : top + rows] = library.get(total)
        return sums

    def features(self, a: Array, c: Array) -> Array:
        library = self._library
        real, *imaginary = map(library.get, self._activated(self._x, *map(library.put, (a, c))))
        return (real + 1j * imaginary[0] if imaginary else real).T

    def _activated(self, x: Any, a: Any, c: Any) -> tuple[Any, ...]:
        u = x @ a.T
        u += c
        return self._library.activate(u)

    def _weighted(self, parts: tuple[Any, ...], v: Any) -> Any:
        terms = (part[:, : v.shape[1]] @ weights for part, weights in zip(parts, v, strict=True))
        return sum(map(self._library.double, terms))
