"""The layer F(x) = ψ * β(k * x) on a torus: an atom a_y = k(y − ·), b_y = ψ(· − y) at each node."""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from ridgemc.common.arrays import Array, weight_array
from ridgemc.common.folder import Folder
from ridgemc.common.spec import Dimension, PathText, Positive, Whole, key_error
from ridgemc.errors import InputError, RunError
from ridgemc.measures.base import Measure, MeasureSpec, Reference
from ridgemc.measures.discrete import Discrete
from ridgemc.measures.terms import Ridges, Term
from ridgemc.networks import checkpoints
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.spaces import Space

MAX_NODES = 2**16


class ConvolutionSpec(MeasureSpec):
    nodes: Dimension | None = None
    axes: Annotated[Whole, Field(ge=1, le=2)] = 1
    kernel_width: Positive = 0.05
    output_width: Positive = 0.1
    path: PathText | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.nodes is None) == (self.path is None):
            raise key_error("nodes", "give either nodes, or the path of the two kernels")
        if self.nodes and self.nodes**self.axes > MAX_NODES:
            raise key_error("nodes", f"the grid is limited to {MAX_NODES:,} nodes in all")
        return self

    def build(self, folder: Folder) -> Measure:
        if self.path is None:
            return Convolution(self._bump(self.kernel_width), self._bump(self.output_width))
        with checkpoints.opened(folder.read(self.path)) as file:
            kernels = {key: file.weights(key) for key in ("kernel", "output_kernel")}
            others = {key: shape for key, shape in file.shapes.items() if key not in kernels}
            for key in checkpoints.stray_biases(others, kernels["kernel"].size):
                raise InputError(
                    f"{key!r} looks like a bias, which a convolution cannot have; remove it"
                )
            return Convolution(**kernels)

    def _bump(self, width: float) -> Array:
        """The von Mises density of unit integral, which is nearly a Gaussian of this width."""
        assert self.nodes is not None
        angles = np.arange(self.nodes) * (2 * math.pi / self.nodes)
        bump = np.exp((np.cos(angles) - 1) / (2 * math.pi * width) ** 2)
        return np.asarray(reduce(np.multiply.outer, [bump / bump.mean()] * self.axes))


class Convolution(Discrete):
    """From the values of k (real) and ψ on one grid, with offset zero at index 0."""

    scalar = False

    def __init__(self, kernel: ArrayLike, output_kernel: ArrayLike) -> None:
        k = weight_array(kernel, "kernel").astype(np.float64)
        psi = weight_array(output_kernel, "output_kernel", allow_complex=True)
        if k.ndim not in (1, 2) or psi.shape != k.shape or not 0 < k.size <= MAX_NODES:
            raise InputError(
                f"kernel has shape {k.shape} and output_kernel {psi.shape}; they must share one "
                f"grid of one or two axes and at most {MAX_NODES:,} nodes"
            )
        self.inputs = self.outputs = Space.on_grid(*k.shape)
        self._kernel, self._psi = k / k.size, psi / np.float64(k.size)  # with the cells' volume
        size = self.inputs.dual.squared_norms(self._kernel.ravel())
        mass = self.outputs.norms(self._psi.ravel())
        self._set_masses(np.full(k.size, mass), np.full(k.size, size))

    def atoms(self, indices: Array) -> Neurons:
        a = _shifted(_reflected(self._kernel), indices)
        return Neurons(a, np.zeros(len(indices)), _shifted(self._psi, indices))

    def features(self, evaluator: Evaluator) -> Array:
        return self._activated(evaluator.x, evaluator.activation).T

    def weigh(self, features: Array, factors: Array) -> Array:
        """Spectra before the factor ψ̂, which by Parseval can go into the norm instead."""
        forward, _ = _transforms(features, self._psi)
        weighted = (features.T * factors[:, None]).reshape(len(factors), -1, *self._psi.shape)
        return forward(weighted, s=self._psi.shape).reshape(*weighted.shape[:2], -1)

    def weighed_outputs(self, features: Array) -> Space:
        forward, _ = _transforms(features, self._psi)
        weights = abs(forward(self._psi)) ** 2 / self.count**2
        if weights.size < self.count:  # a real transform leaves out the mirrored frequencies
            weights[..., 1 : (self._psi.shape[-1] + 1) // 2] *= 2
        return Space(weights.size, weights.ravel())

    def reference(self, x: Array, activation: Activation) -> Reference:
        return Reference(_convolved(self._activated(x, activation), self._psi))

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        slopes = activation.slope(_convolved(x, self._kernel))
        inner = (slopes * _convolved(covectors, _reflected(self._psi))).real
        return _convolved(inner, _reflected(self._kernel))

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        for nodes in np.array_split(np.arange(self.count), 1 + self.count**2 // 2**22):
            yield Ridges(*self.atoms(nodes), activation.name)

    def _arguments(self) -> dict[str, object]:
        return {"kernel": self._kernel, "output_kernel": self._psi}

    def _activated(self, x: Array, activation: Activation) -> Array:
        arguments = _convolved(x, self._kernel)
        if not np.isfinite(arguments).all():
            raise RunError("k * x has overflowed")
        return activation(arguments)


def _transforms(*arrays: Array) -> tuple[Callable[..., Array], Callable[..., Array]]:
    from scipy import fft

    if all(map(np.isrealobj, arrays)):
        return fft.rfftn, fft.irfftn
    return fft.fftn, fft.ifftn


def _convolved(functions: Array, kernel: Array) -> Array:
    """The circular convolution of each flattened function along the last axis."""
    on_grid = functions.reshape(*functions.shape[:-1], *kernel.shape)
    forward, back = _transforms(functions, kernel)
    spectrum = forward(on_grid, s=kernel.shape)
    spectrum *= forward(kernel)
    return np.asarray(back(spectrum, s=kernel.shape, overwrite_x=True)).reshape(functions.shape)


def _reflected(values: Array) -> Array:
    """t ↦ values(−t)."""
    return np.roll(np.flip(values), 1, axis=tuple(range(values.ndim)))


def _shifted(values: Array, nodes: Array) -> Array:
    """t ↦ values(t − y) for each node y, flattened."""
    doubled = np.tile(values, (2,) * values.ndim)
    windows = np.lib.stride_tricks.sliding_window_view(doubled, values.shape)
    places = np.unravel_index(nodes, values.shape)
    corners = tuple(size - place for size, place in zip(values.shape, places, strict=True))
    return np.asarray(windows[corners].reshape(len(nodes), values.size))
