"""A kernel model f(x) = Σ α_i exp(−‖x − x_i‖² / 2ℓ²) as random Fourier features.

Under β(u) = exp(iu) it has c = 0, a ~ N(0, I / ℓ²) and the density γ(a) = Σ α_i exp(−i a · x_i).
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ridgemc.common.arrays import Array, finite_array, in_chunks, weight_array
from ridgemc.common.folder import Folder
from ridgemc.common.spec import PathText, Positive
from ridgemc.errors import InputError
from ridgemc.measures.base import Law, Measure, MeasureSpec, Reference
from ridgemc.measures.terms import Bells, Term
from ridgemc.measures.weighted import Weighted
from ridgemc.networks import checkpoints
from ridgemc.networks.activations import ACTIVATIONS, Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.layer import Layer
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.sources import Source


class FourierSpec(MeasureSpec):
    path: PathText
    length_scale: Positive
    law: Law = "base"  # coefficients of both signs cancel, so rejection is often hopeless
    bias: checkpoints.BiasKey = None

    def build(self, folder: Folder) -> Measure:
        with checkpoints.opened(folder.read(self.path)) as file:
            centres, coefficients = file.values("centres"), file.weights("coefficients")
            outputs = math.prod(coefficients.shape[1:])
            key = checkpoints.bias_key(file.shapes, "coefficients", outputs, self.bias)
            bias = file.weights(key) if key else None
            return Fourier(centres, coefficients, self.length_scale, bias).with_law(self.law)


class Fourier(Weighted):
    """From centres (n, d) and real or complex coefficients (n) or (n, m)."""

    def __init__(
        self,
        centres: ArrayLike,
        coefficients: ArrayLike,
        length_scale: float,
        bias: ArrayLike | None = None,
    ) -> None:
        points = finite_array(centres, "centres").astype(np.float64)
        alphas = weight_array(coefficients, "coefficients", allow_complex=True)
        if points.ndim != 2 or not points.size or alphas.shape[:1] != points.shape[:1]:
            raise InputError(
                f"centres has shape {points.shape} and coefficients {alphas.shape}; "
                "they must be (n, d), and (n) or (n, m)"
            )
        if not 0 < length_scale < np.inf:
            raise InputError(f"length_scale must be positive, not {length_scale!r}")
        # γ is itself a network, whose input is a.
        layer = Layer.checked(-points, np.zeros(len(points)), alphas * np.float64(1), bias)
        self.inputs, self.outputs = layer.inputs, layer.outputs
        self.scalar, self.bias = alphas.ndim == 1, layer.bias
        self._gamma, self._length_scale = layer.neurons, length_scale
        self._middle = points.mean(axis=0)  # distances from here lose no digits to an offset
        self._centres = (points - self._middle) / length_scale
        self.bound = float(self.outputs.norms(self._gamma.v).sum())

    @property
    def _moment_draws(self) -> int:
        return 0  # the fewest, since no bound rests on them under a complex activation

    def check(self, activation: Activation) -> None:
        if activation.built_in != "cexp":
            raise InputError(f"a fourier measure needs the activation cexp, not {activation.name}")

    def propose(self, source: Source) -> Neurons:
        a = source.normals(self.inputs.dim) / self._length_scale
        gamma = Evaluator(a, ACTIVATIONS["cexp"]).values(self._gamma)
        return Neurons(a, np.zeros(source.count), gamma)

    def reference(self, x: Array, activation: Activation) -> Reference:
        alphas = self._gamma.v
        return Reference(in_chunks(lambda rows: self._kernel(rows) @ alphas, x, len(alphas)))

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        pulls = self._kernel(x) * (covectors @ self._gamma.v.T).real
        towards = pulls @ self._centres - pulls.sum(axis=1, keepdims=True) * self._scaled(x)
        return np.asarray(towards / self._length_scale)

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        yield Bells(-self._gamma.a, self._length_scale, self._gamma.v)

    def _arguments(self) -> dict[str, object]:
        return {
            "centres": self._gamma.a,
            "coefficients": self._gamma.v,
            "length_scale": self._length_scale,
        }

    def _scaled(self, x: Array) -> Array:
        return np.asarray((x - self._middle) / self._length_scale)

    def _kernel(self, x: Array) -> Array:
        points, squares = self._scaled(x), self.inputs.squared_norms
        exponents = points @ self._centres.T - squares(self._centres) / 2
        return np.asarray(np.exp(exponents - squares(points)[:, None] / 2))
