"""A kernel model f(x) = Σ α_i k((x − x_i) / ℓ) as random Fourier features.

Under β(u) = exp(iu) it has c = 0, a from the kernel's spectral law, and the density
γ(a) = Σ α_i exp(−i a · x_i). Under cos, the phase of γ moves into c.
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from ridgemc.common.arrays import Array, finite_array, in_chunks, real_columns, weight_array
from ridgemc.common.folder import Folder
from ridgemc.common.spec import PathText, Positive
from ridgemc.errors import InputError
from ridgemc.measures.base import Law, Measure, MeasureSpec, Moments, Reference
from ridgemc.measures.stationary import Kernel, KernelName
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
    length_scale: Positive | Annotated[list[Positive], Field(min_length=1)]
    kernel: KernelName = "gaussian"
    nu: Positive | None = None
    law: Law = "base"  # coefficients of both signs cancel, so rejection is often hopeless
    bias: checkpoints.BiasKey = None

    def build(self, folder: Folder) -> Measure:
        with checkpoints.opened(folder.read(self.path)) as file:
            centres, coefficients = file.values("centres"), file.weights("coefficients")
            outputs = math.prod(coefficients.shape[1:])
            key = checkpoints.bias_key(file.shapes, "coefficients", outputs, self.bias)
            bias = file.weights(key) if key else None
        model = Fourier(centres, coefficients, self.length_scale, bias, self.kernel, self.nu)
        return model.with_law(self.law)


class Fourier(Weighted):
    """From centres (n, d) and real or complex coefficients (n) or (n, m)."""

    def __init__(
        self,
        centres: ArrayLike,
        coefficients: ArrayLike,
        length_scale: ArrayLike,
        bias: ArrayLike | None = None,
        kernel: str = "gaussian",
        nu: float | None = None,
    ) -> None:
        points = finite_array(centres, "centres").astype(np.float64)
        alphas = weight_array(coefficients, "coefficients", allow_complex=True)
        if points.ndim != 2 or not points.size or alphas.shape[:1] != points.shape[:1]:
            raise InputError(
                f"centres has shape {points.shape} and coefficients {alphas.shape}; "
                "they must be (n, d), and (n) or (n, m)"
            )
        lengths = np.asarray(length_scale, float).squeeze()
        if lengths.shape not in ((), points.shape[1:]) or not (lengths > 0).all():
            raise InputError(f"length_scale: give one positive number, or {points.shape[1]}")
        if (kernel == "matern") != (nu is not None) or not 0.25 <= (nu or 1) <= 50:
            raise InputError("nu: a matern kernel needs one from 0.25 to 50, and others have none")
        self._kernel, self._is_real = Kernel(kernel, nu), False
        # γ is itself a network, whose input is a.
        layer = Layer.checked(-points, np.zeros(len(points)), alphas * np.float64(1), bias)
        self.inputs, self.outputs = layer.inputs, layer.outputs
        self.scalar, self.bias = alphas.ndim == 1, layer.bias
        self._gamma, self._length_scale = layer.neurons, lengths
        self._middle = points.mean(axis=0)  # distances from here lose no digits to an offset
        self._centres = (points - self._middle) / lengths
        self.bound = float(self.outputs.norms(self._gamma.v).sum())

    @property
    def moments(self) -> Moments:
        moments = super().moments
        return moments if self._kernel.has_variance else moments._replace(size=math.inf)

    @property
    def _moment_draws(self) -> int:
        return 0  # the fewest, since each costs a pass over the centres

    @property
    def _has_one_phase(self) -> bool:
        return self.outputs.dim == 1 and self._gamma.v.dtype.kind != "c"

    def under(self, activation: Activation) -> Measure:
        if (is_real := activation.built_in == "cos") == self._is_real:
            return self
        factor = 1 if self._has_one_phase else 2 if is_real else 0.5
        return self.replaced(_is_real=is_real, bound=(self.bound or 0) * factor, _moments=None)

    def check(self, activation: Activation) -> None:
        if activation.built_in != ("cos" if self._is_real else "cexp"):
            raise InputError(
                f"a fourier measure needs the activation cos or cexp, not {activation.name}"
            )

    def propose(self, source: Source) -> Neurons:
        a = self._kernel.frequencies(source, self.inputs.dim) / self._length_scale
        evaluator, alphas = Evaluator(a, ACTIVATIONS["cexp"]), self._gamma.v
        if not self._is_real:
            return Neurons(a, np.zeros(source.count), evaluator.values(self._gamma))
        gamma = evaluator.values(self._gamma._replace(v=real_columns(alphas)))
        if self._has_one_phase:
            return Neurons(a, np.angle(gamma[:, 0]), abs(gamma))
        c = 2 * math.pi * (source.uniforms(1) - 0.5)
        return Neurons(a, c[:, 0], (2 * (gamma * np.exp(-1j * c)).real).view(alphas.dtype))

    def reference(self, x: Array, activation: Activation) -> Reference:
        alphas = self._gamma.v
        return Reference(in_chunks(lambda rows: self._matrix(rows) @ alphas, x, len(alphas)))

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        if self._kernel.name != "gaussian":
            return super().reference_gradient(x, activation, covectors)
        pulls = self._matrix(x) * (covectors @ self._gamma.v.T).real
        towards = pulls @ self._centres - pulls.sum(axis=1, keepdims=True) * self._scaled(x)
        return np.asarray(towards / self._length_scale)

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        if self._kernel.name != "gaussian":
            raise InputError(f"a model with a {self._kernel.name} kernel cannot be bounded")
        yield Bells(-self._gamma.a, self._length_scale, self._gamma.v)

    def _arguments(self) -> dict[str, object]:
        return {
            "centres": self._gamma.a,
            "coefficients": self._gamma.v,
            "length_scale": self._length_scale,
            "kernel": list(self._kernel),
        }

    def _scaled(self, x: Array) -> Array:
        return np.asarray((x - self._middle) / self._length_scale)

    def _matrix(self, x: Array) -> Array:
        return self._kernel.matrix(self._scaled(x), self._centres)
