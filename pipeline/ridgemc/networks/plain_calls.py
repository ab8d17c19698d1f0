"""Calls that need no `Evaluator`: a built-in real activation, and all arrays in one precision."""

import math
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array, real_columns
from ridgemc.networks.activations import Activation
from ridgemc.networks.cores import core_count, on_all_cores, slices
from ridgemc.networks.evaluator import UNROLLED_DIM
from ridgemc.networks.kernels import direct
from ridgemc.networks.kernels.dense import Variant
from ridgemc.networks.layer import Layer
from ridgemc.networks.tiles import FEWEST_INPUTS

_CACHED_BYTES = 2**23  # of weights, which the kernel reads anew for every few inputs
_BLAS_WEIGHTS, _BLAS_NUMBERS = 2**19, 128  # from which BLAS shares out one input's products


class PlainCall:
    def __init__(self, layer: Layer, activation: Activation) -> None:
        a, c, v = layer.neurons
        bias = np.zeros(v.shape[1], v.dtype) if layer.bias is None else layer.bias.reshape(-1)
        self._arrays = a, c, real_columns(v), real_columns(bias).reshape(-1)
        self._row, self._output_shape = a.shape[1:], layer.v.shape[1:]
        self._dtype, self._outputs, self._output_type = a.dtype, v.shape[1], v.dtype
        self._activation, self._bytes = activation, a.nbytes + v.nbytes
        self._numbers = a.shape[1] + len(self._arrays[3])
        self._has_kernel = self._numbers <= direct.MOST_NUMBERS
        self._is_for_blas = self._numbers >= _BLAS_NUMBERS and a.size + v.size >= _BLAS_WEIGHTS
        is_alike = bias.dtype == v.dtype and a.dtype == c.dtype == v.real.dtype
        self.is_possible = bool(is_alike and activation.built_in and not activation.is_complex)

    def suits(self, count: int) -> bool:
        """Whether the `Evaluator` would be no faster on so many inputs."""
        width, dim = self._arrays[0].shape
        if count < FEWEST_INPUTS:
            return self.is_possible
        has_shortcuts = dim <= UNROLLED_DIM and width >= 256 and count * width >= 2**22
        is_cached = self._bytes <= _CACHED_BYTES and width <= 2**16  # more would cost digits too
        return self.is_possible and self._has_kernel and is_cached and not has_shortcuts

    def values(self, x: Array) -> Array | None:
        """At x (..., d), unless that has another type or shape, or `fill` fails."""
        if x.dtype != self._dtype or x.shape[-1:] != self._row:
            return None
        rows = x if x.ndim == 2 else x.reshape(-1, *self._row)
        out = np.empty((len(rows), self._outputs), self._output_type)
        return out.reshape(x.shape[:-1] + self._output_shape) if self.fill(rows, out) else None

    def fill(self, x: Array, out: Array) -> bool:
        """Set out (M, m), or return False if a value is not finite or out of the kernel's range."""
        out = out if out.dtype == x.dtype else out.view(x.dtype)
        if not self._has_kernel or (self._is_for_blas and len(x) == 1):
            return self._by_blas(x, out)
        if self._bytes > _CACHED_BYTES:
            return self._by_runs(x, out)
        return bool(self._kernel(np.ascontiguousarray(x), *self._arrays, out))

    @cached_property
    def _kernel(self) -> Any:
        v = self._arrays[2][:, None]
        return direct.direct_kernel(Variant.for_weights(self._activation.name, v, None))

    def _by_blas(self, x: Array, out: Array) -> bool:
        """Its threads are awake sooner than ours."""
        a, c, v, bias = self._arrays
        with np.errstate(all="ignore"):
            u = x @ a.T
            u += c
            np.add(self._activation.function(u) @ v, bias, out=out)
            return math.isfinite(np.vdot(u, u) + np.vdot(out, out))  # the cheapest test

    def _by_runs(self, x: Array, out: Array) -> bool:
        """With a run of neurons for each core."""
        (a, c, v, bias), x = self._arrays, np.ascontiguousarray(x)

        def add_up(run: slice) -> Array:
            sums = np.empty_like(out)
            is_sound = self._kernel(x, a[run], c[run], v[run], bias * (run.start == 0), sums)
            return sums if is_sound else np.full_like(out, np.nan)

        with np.errstate(all="ignore"):
            out[...] = reduce(add, on_all_cores(add_up, slices(len(a), core_count())))
        return bool(np.isfinite(out).all())
