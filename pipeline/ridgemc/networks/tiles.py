"""Evaluation by whole arrays, a tile at a time: for users' own activations, and for GPUs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import RunError
from ridgemc.networks.activations import Activation
from ridgemc.networks.blas import serial_blas

# With fewer, tiles beat the kernels, and it is cheaper to check a · x + c than to bound it.
FEWEST_INPUTS = 4


def overflow_error(dtype: object) -> RunError:
    return RunError(f"a · x + c holds a NaN or can overflow {dtype}")


class Library(Protocol):
    """The few things that differ between array libraries."""

    tile: tuple[int, int]  # inputs and neurons

    def put(self, array: Array) -> Any: ...
    def get(self, array: Any) -> Array: ...
    def double(self, array: Any) -> Any: ...
    def activate(self, activation: Activation, u: Any) -> tuple[Any, ...]: ...
    def settings(self) -> AbstractContextManager[object]: ...


class OnNumPy:
    tile = (256, 256)

    def put(self, array: Array) -> Array:
        return array

    def get(self, array: Array) -> Array:
        return array

    def double(self, array: Array) -> Array:
        return array.astype(np.float64, copy=False)

    def activate(self, activation: Activation, u: Array) -> tuple[Array, ...]:
        values = activation(u)
        return (values.real, values.imag) if activation.is_complex else (values,)

    def settings(self) -> AbstractContextManager[object]:
        return np.errstate(all="ignore")  # the caller refuses what is not finite


class Tiles:
    """The array counterpart of the compiled kernels, with the same arguments."""

    def __init__(self, x: Array, activation: Activation, library: Library) -> None:
        self._x, self._activation, self._library = library.put(x), activation, library

    def prefix_sums(self, a: Array, c: Array, v: Array, cuts: Sequence[int]) -> Array:
        with self._library.settings(), self._one_core():
            return self._prefix_sums(a, c, v, cuts)

    def _prefix_sums(self, a: Array, c: Array, v: Array, cuts: Sequence[int]) -> Array:
        library = self._library
        rows, run = library.tile
        run *= rows // min(rows, max(1, len(self._x)))
        sums = np.zeros((len(cuts), len(self._x), v.shape[2]))
        a, c, v = (
            library.put(a),
            library.put(c),
            library.put(np.ascontiguousarray(v.transpose(1, 0, 2))),
        )
        edges = [*range(0, cuts[-1], run), cuts[-1]]
        for top in range(0, len(self._x), rows):
            x, w = self._x[top : top + rows], 0
            total = library.put(sums[0, top : top + rows].copy())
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
        with library.settings(), self._one_core():
            parts = self._activated(self._x, library.put(a), library.put(c))
        real, *imaginary = map(library.get, parts)
        return (real + 1j * imaginary[0] if imaginary else real).T

    def _one_core(self) -> AbstractContextManager[object]:
        """Callers share out the cores, except for the fewest inputs, which they leave to BLAS."""
        return serial_blas() if len(self._x) >= FEWEST_INPUTS else nullcontext()

    def _activated(self, x: Any, a: Any, c: Any) -> tuple[Any, ...]:
        u = x @ a.T
        u += c
        if len(x) < FEWEST_INPUTS and not np.isfinite(self._library.get(u)).all():
            raise overflow_error(u.dtype)
        return self._library.activate(self._activation, u)

    def _weighted(self, parts: tuple[Any, ...], v: Any) -> Any:
        terms = (part[:, : v.shape[1]] @ weights for part, weights in zip(parts, v, strict=True))
        return sum(map(self._library.double, terms))
