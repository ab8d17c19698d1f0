"""Evaluate any neurons on one block of inputs, on one core."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ridgemc.arrays import Array, real_columns
from ridgemc.errors import RunError
from ridgemc.networks import kernels
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.tiles import Library, OnNumPy, Tiles

# Unrolling a short product gains a tenth, and costs a compilation for each dimension.
_UNROLLED_DIM, _UNROLLED_INPUTS = 16, 512


class Evaluator:
    """Inputs x (M, d), laid out once for all the neurons that will meet them."""

    def __init__(
        self, x: Array, activation: Activation, dtype: DTypeLike = np.float64, device: str = "cpu"
    ) -> None:
        self.x = x
        self.activation = activation
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self._device = device
        self._largest_input = _largest(x)

    def prefix_sums(self, neurons: Neurons, cuts: Sequence[int]) -> Array:
        """Σ v_j β(a_j · x + c_j) over j < cut, for rising cuts: (cuts, M, m), summed in float64."""
        a, c, compiles = self._checked(neurons.a, neurons.c)
        is_complex = self.activation.is_complex or neurons.v.dtype.kind == "c"
        v = self._cast(self._weights_by_part(neurons.v))
        if compiles:
            sums = self._compiled_sums(a, c, v, cuts)
        else:
            sums = self._tiles().prefix_sums(a, c, v, cuts)
        return finite(sums).view(np.complex128) if is_complex else finite(sums)

    def values(self, neurons: Neurons) -> Array:
        """The whole sum, (M, m)."""
        return np.asarray(self.prefix_sums(neurons, [len(neurons.a)])[0])

    def features(self, a: Array, c: Array) -> Array:
        """β(a_j · x_i + c_j), with a row for each neuron: (n, M)."""
        a, c, compiles = self._checked(a, c)
        if not compiles:
            return finite(self._tiles().features(a, c))
        count, _, lanes = self._panels.shape
        parts = np.empty((1 + self.activation.is_complex, len(a), count, lanes), self.dtype)
        kernels.feature_kernel(kernels.Variant(self.activation.name, self.dtype))(
            a, c, self._panels, parts
        )
        real, *imaginary = parts.reshape(len(parts), len(a), count * lanes)[..., : len(self.x)]
        return np.asarray(real + 1j * imaginary[0] if imaginary else real)

    def _checked(self, a: Array, c: Array) -> tuple[Array, Array, bool]:
        """Refuse arguments that could overflow, since ReLU or tanh would hide that they had."""
        largest_a = _largest(a)
        reach = largest_a * self._largest_input * a.shape[1] + _largest(c)
        limit = float(np.finfo(self.dtype).max)
        if not (reach < limit and largest_a < limit and self._largest_input < limit):
            raise RunError(f"a · x + c holds a NaN or can overflow {self.dtype}")
        compiles = self._device == "cpu" and self.activation.compiles(reach, self.dtype)
        return self._cast(a), self._cast(c), compiles

    def _cast(self, array: Array) -> Array:
        with np.errstate(over="ignore"):  # an infinite weight is refused once it is summed
            return np.ascontiguousarray(array, self.dtype)

    def _weights_by_part(self, v: Array) -> Array:
        """Real weights (n, parts, columns) for the real and imaginary parts of β."""
        if self.activation.is_complex:
            return np.stack([real_columns(v * (1 + 0j)), real_columns(v * 1j)], axis=1)
        return real_columns(v)[:, None]

    def _compiled_sums(self, a: Array, c: Array, v: Array, cuts: Sequence[int]) -> Array:
        (inputs, dim), columns = self.x.shape, v.shape[2]
        unrolled = columns == 1 and dim <= _UNROLLED_DIM and inputs >= _UNROLLED_INPUTS
        variant = kernels.Variant(
            self.activation.name,
            self.dtype,
            dim if unrolled else None,
            columns if columns <= 2 else None,
        )
        scratch = (len(self._panels), columns, self._panels.shape[2])
        recent, totals = _aligned_zeros(scratch, self.dtype), np.zeros(scratch)
        sums = np.empty((len(cuts), inputs, columns))
        kernels.summing_kernel(variant)(
            a, c, v, np.asarray(cuts, np.int64), self._panels, recent, totals, sums
        )
        return sums

    @cached_property
    def _panels(self) -> Array:
        (count, dim), lanes = self.x.shape, kernels.lane_count(self.dtype)
        full, rest = divmod(count, lanes)
        panels = _aligned_zeros((full + bool(rest), dim, lanes), self.dtype)
        by_input = panels.transpose(0, 2, 1)
        by_input[:full] = self.x[: full * lanes].reshape(full, lanes, dim)
        by_input[full:, :rest] = self.x[full * lanes :]
        return panels

    def _tiles(self) -> Tiles:
        library: Library = OnNumPy()
        if self._device == "cuda":
            from ridgemc.networks import gpu

            library = gpu.OnTorch(gpu.card())
        return Tiles(self._cast(self.x), self.activation, library)


def _largest(array: Array) -> float:
    """The largest size of an element, or NaN if there is one."""
    return float(np.maximum(array.max(initial=0), -array.min(initial=0)))


def finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise RunError("the network's value is a NaN or has overflowed")
    return values


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 64 // dtype.itemsize, dtype)
    skip = -spare.__array_interface__["data"][0] % 64 // dtype.itemsize
    return spare[skip : skip + size].reshape(shape)
