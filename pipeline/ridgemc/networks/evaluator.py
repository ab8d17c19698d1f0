"""Evaluate any neurons on one block of inputs, on one core."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ridgemc.common.arrays import Array, real_columns
from ridgemc.errors import RunError
from ridgemc.networks.activations import Activation
from ridgemc.networks.kernels import collapsing, dense
from ridgemc.networks.kernels.cells import Cells, sort_into_cells
from ridgemc.networks.kernels.packing import aligned, empty_panels, packing_kernel
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.tiles import FEWEST_INPUTS, Library, OnNumPy, Tiles, overflow_error

# Unrolling a short product gains a tenth, and costs a compilation for each dimension.
UNROLLED_DIM, _UNROLLED_INPUTS = 32, 512

NOT_FINITE = "the network's value is a NaN or has overflowed"


class Evaluator:
    """Inputs x (M, d), laid out once for all the neurons that will meet them."""

    def __init__(
        self, x: Array, activation: Activation, dtype: DTypeLike = np.float64, device: str = "cpu"
    ) -> None:
        self.x = x
        self.activation = activation
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self._device = device
        self._panels: Array | None = None
        self._largest_x = 0.0
        self._cells: Cells | None = None

    def prefix_sums(self, neurons: Neurons, cuts: Sequence[int], may_sort: bool = True) -> Array:
        """Σ v_j β(a_j · x + c_j) over j < cut, for rising cuts: (cuts, M, m), summed in float64.

        The method must not depend on the number of neurons, or a prefix's bits would.
        """
        a, c = self._cast(neurons.a), self._cast(neurons.c)
        v = self._cast(self._weights_by_part(neurons.v))
        if (panels := self._panels_for(a, c)) is None:
            sums = _finite(self._tiles().prefix_sums(a, c, v, cuts))
        elif may_sort and (cells := self._sorted_inputs()):
            sums = _finite(collapsing.prefix_sums(cells, a, c, v, cuts))
        else:
            inputs, dim = self.x.shape
            unrolled = v.shape[2] == 1 and dim <= UNROLLED_DIM and inputs >= _UNROLLED_INPUTS
            variant = dense.Variant.for_weights(self.activation.name, v, dim if unrolled else None)
            sums = self._compiled_sums(variant, panels, a, c, v, cuts)
        is_complex = self.activation.is_complex or neurons.v.dtype.kind == "c"
        return sums.view(np.complex128) if is_complex else sums

    def values(self, neurons: Neurons) -> Array:
        """The whole sum, (M, m)."""
        width = len(neurons.a)
        return np.asarray(self.prefix_sums(neurons, [width], width >= collapsing.FEWEST_NEURONS)[0])

    def with_gradients(self, neurons: Neurons) -> Array | None:
        """A real scalar sum and then its gradient, (M, 1 + d); or None if no kernel gives both."""
        if self.activation.is_complex or neurons.v.shape[1] > 1 or neurons.v.dtype.kind == "c":
            return None
        a, c, v = map(self._cast, neurons)
        if (panels := self._panels_for(a, c)) is None:
            return None
        variant = dense.Variant(self.activation.name, self.dtype, None, 1, with_gradient=True)
        return np.asarray(self._compiled_sums(variant, panels, a, c, v[:, None], [len(a)])[0])

    def features(self, a: Array, c: Array) -> Array:
        """β(a_j · x_i + c_j), with a row for each neuron: (n, M)."""
        a, c = self._cast(a), self._cast(c)
        if (panels := self._panels_for(a, c)) is None:
            return _finite(self._tiles().features(a, c))
        count, _, lanes = panels.shape
        parts = np.empty((1 + self.activation.is_complex, len(a), count, lanes), self.dtype)
        variant = dense.Variant(self.activation.name, self.dtype)
        dense.feature_kernel(variant)(a, c, panels, parts)
        real, *imaginary = parts.reshape(len(parts), len(a), count * lanes)[..., : len(self.x)]
        return np.asarray(real + 1j * imaginary[0] if imaginary else real)

    def _panels_for(self, a: Array, c: Array) -> Array | None:
        """The inputs as the kernels take them, or None if these neurons need tiles.

        Refuses arguments that could overflow, since ReLU or tanh would hide that they had.
        """
        count, dim = self.x.shape
        if count < FEWEST_INPUTS:
            return None
        pack = packing_kernel(self.dtype)
        has_kernel = self._device == "cpu" and self.activation.built_in
        if (panels := self._panels) is None:
            panels = empty_panels(count if has_kernel else 0, dim, self.dtype)
            self._largest_x, largest_a, largest_c = pack(self._cast(self.x), a, c, panels)
            self._panels = panels  # last, as other threads may share this evaluator
        else:
            _, largest_a, largest_c = pack(a[:0], a, c, np.empty((0, 0, 0), self.dtype))
        reach = largest_a * self._largest_x * dim + largest_c
        if not reach < float(np.finfo(self.dtype).max):
            raise overflow_error(self.dtype)
        return panels if has_kernel and reach < self.activation.reach(self.dtype) else None

    def _sorted_inputs(self) -> Cells | None:
        """The inputs in cells, if neurons can collapse on them."""
        (count, dim), is_relu = self.x.shape, self.activation.built_in == "relu"
        if is_relu and not self._cells and collapsing.suits(count, dim, self._largest_x):
            self._cells = sort_into_cells(self._cast(self.x))
        return self._cells

    def _cast(self, array: Array) -> Array:
        if array.dtype == self.dtype:
            return np.ascontiguousarray(array)
        with np.errstate(over="ignore"):  # what is infinite is refused later
            return np.ascontiguousarray(array, self.dtype)

    def _weights_by_part(self, v: Array) -> Array:
        """Real weights (n, parts, columns) for the real and imaginary parts of β."""
        if self.activation.is_complex:
            return np.stack([real_columns(v * (1 + 0j)), real_columns(v * 1j)], axis=1)
        return real_columns(v)[:, None]

    def _compiled_sums(
        self,
        variant: dense.Variant,
        panels: Array,
        a: Array,
        c: Array,
        v: Array,
        cuts: Sequence[int],
    ) -> Array:
        inputs, columns = len(self.x), v.shape[2] + variant.with_gradient * a.shape[1]
        scratch = (len(panels), columns, panels.shape[2])
        recent, totals = aligned(scratch, self.dtype), np.empty(scratch)
        sums = np.empty((len(cuts), inputs, columns))
        is_finite = dense.summing_kernel(variant)(
            a, c, v, np.array(cuts, np.int64), panels, recent, totals, sums
        )
        if not is_finite:
            raise RunError(NOT_FINITE)
        return sums

    def _tiles(self) -> Tiles:
        library: Library = OnNumPy()
        if self._device == "cuda":
            from ridgemc.networks import gpu

            library = gpu.OnTorch(gpu.card())
        return Tiles(self._cast(self.x), self.activation, library)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise RunError(NOT_FINITE)
    return values
