"""a ~ N(0, Q) with diagonal Q, c ~ N(μ, σ²) and unit weight: f(x) = E β(μ + √(⟨Qx, x⟩ + σ²) Z)."""

from collections.abc import Iterator

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.common.spec import Dimension, NonNegative, validated
from ridgemc.errors import InputError
from ridgemc.measures.base import Measure, MeasureSpec, Moments, Reference
from ridgemc.measures.smoothing import CLOSED_FORMS, gaussian_mean
from ridgemc.measures.terms import Smoothed, Term
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.spaces import Space
from ridgemc.sampling.sources import Source


class GaussianSpec(MeasureSpec):
    dim: Dimension
    variance_decay: NonNegative = 0.0
    scale: NonNegative = 1.0
    bias_std: NonNegative = 0.0
    bias_mean: float = 0.0

    def build(self, folder: Folder) -> Measure:
        return Gaussian(**self.model_dump(exclude={"kind"}))


class Gaussian(Measure):
    """Q = scale² diag(j^−variance_decay).

    Few inputs span few dimensions. With U an orthonormal basis of Q^½ · inputs, a direction is
    Q^½ (Uz + (I − UUᵀ) w) for standard normal z and w, and the inputs see only z.
    """

    def __init__(self, dim: int, **keys: float) -> None:
        """The keywords are variance_decay (0), scale (1), bias_std (0) and bias_mean (0)."""
        self._spec = spec = validated(GaussianSpec, {"kind": "gaussian", "dim": dim, **keys})
        self.inputs = Space(spec.dim)
        self._stds = spec.scale * np.arange(1.0, spec.dim + 1) ** (-spec.variance_decay / 2)
        self._basis: Array | None = None

    @property
    def moments(self) -> Moments:
        bias_square = self._spec.bias_mean**2 + self._spec.bias_std**2
        return Moments.polar(1.0, float(np.sum(self._stds**2)) + bias_square)

    def draw(self, source: Source) -> Neurons:
        neurons = self.draw_in_span(source)
        if self._basis is None:
            return neurons
        a = source.independent().normals(self.inputs.dim)
        change = neurons.a - a @ self._basis
        for left in range(0, self.inputs.dim, 128):  # a second large array would double the time
            a[:, left : left + 128] += change @ self._basis[left : left + 128].T
        a *= self._stds
        return neurons._replace(a=a)

    def draw_in_span(self, source: Source) -> Neurons:
        c = np.full(source.count, self._spec.bias_mean)
        if self._spec.bias_std:
            c += self._spec.bias_std * source.normals(1)[:, 0]
        if self._basis is None:
            a = source.normals(self.inputs.dim)
            a *= self._stds
        else:
            a = source.normals(self._basis.shape[1])
        return Neurons(a, c, np.ones((source.count, 1)))

    def find_basis(self, span: Array) -> Array:
        return principal_basis(span * self._stds)

    def in_basis(self, basis: Array) -> Measure:
        return self.replaced(_basis=basis, projection=self._stds[:, None] * basis)

    def reference(self, x: Array, activation: Activation) -> Reference:
        values, error = gaussian_mean(activation, self._spec.bias_mean, self._variances(x))
        return Reference(values[:, None], error)

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        # f depends on x through one number, so a central difference is cheap, and good to 1e-8.
        variances = self._variances(x)
        steps = 1e-4 * variances
        sides = np.concatenate([variances + steps, variances - steps])
        above, below = gaussian_mean(activation, self._spec.bias_mean, sides)[0].reshape(2, -1)
        slopes = (covectors[:, 0] * (above - below)).real / np.where(steps, steps, np.inf)
        return np.asarray(slopes[:, None] * self._stds**2 * x)

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        if activation.name not in CLOSED_FORMS:
            raise InputError(f"under {activation.name}, a gaussian measure cannot be bounded")
        mean, variance = self._spec.bias_mean, self._spec.bias_std**2
        yield Smoothed(self._stds, mean, variance, np.ones((1, 1)), activation.name)

    def _arguments(self) -> dict[str, object]:
        return self._spec.model_dump()

    def _variances(self, x: Array) -> Array:
        return np.asarray(self.inputs.squared_norms(x * self._stds) + self._spec.bias_std**2)


def principal_basis(rows: Array) -> Array:
    """Orthonormal columns that span the rows, by decreasing singular value."""
    basis = np.linalg.svd(rows.T, full_matrices=False).U
    # Signs differ between LAPACK builds. Fixing them lets most machines agree to rounding.
    return np.asarray(basis * np.sign(basis[abs(basis).argmax(axis=0), np.arange(basis.shape[1])]))
