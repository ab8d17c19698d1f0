"""The ridgelet transform of exp(−‖x‖²/2) under the input weight N(0, Q), with the filter he4.

With q_j = j^−variance_decay, σ_j = q_j / (1 + q_j), D = Π(1 + q_j) and u(a) = 1 + Σ σ_j a_j²,

    Γ = D^−½ u^−5/2 he4(c / √u) · (ν ⊗ dc),      ν = ∫ N(0, 2sQ) s^(α/2 − 1) ds.

Its integral network is C · g, where C depends on the activation alone and

    g(x) = D^−½ ∫ Π(1 + 2s q_j σ_j)^−½ exp(−Σ s q_j x_j² / (1 + 2s q_j σ_j)) s^(α/2 − 1) ds.

Writing u^−2 = ∫ t e^−tu dt makes |Γ| a mixture of Gaussians over s and t. One quadrature rule in s
serves both the draws and g, so no resampling error lies between them.
"""

import math
from functools import cache, lru_cache
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ridgemc.common.arrays import Array, in_chunks
from ridgemc.common.folder import Folder
from ridgemc.common.spec import Dimension, NonNegative, key_error, validated
from ridgemc.errors import InputError
from ridgemc.measures.base import Measure, MeasureSpec, Moments, Reference
from ridgemc.measures.quadrature import adaptive_rule
from ridgemc.measures.tabulated import Tabulated
from ridgemc.networks.activations import ACTIVATIONS, Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.spaces import Space
from ridgemc.sampling.sources import Source

_FILTER = ACTIVATIONS["he4"]
_TABLE_ERROR = 1e-7  # relative to V; see Tabulated


class RidgeletSpec(MeasureSpec):
    dim: Annotated[Dimension, Field(le=10**5)]
    variance_decay: NonNegative = 2.0
    alpha: Annotated[float, Field(gt=0, lt=2)] = 1.0

    @model_validator(mode="after")
    def _converges(self) -> Self:
        if self.dim <= self.alpha:
            raise key_error("dim", f"must be above alpha = {self.alpha}, or V is infinite")
        return self

    def build(self, folder: Folder) -> Measure:
        return Ridgelet(self.dim, self.variance_decay, self.alpha)


class Ridgelet(Measure):
    def __init__(self, dim: int, variance_decay: float = 2.0, alpha: float = 1.0) -> None:
        keys = {"kind": "ridgelet", "dim": dim, "variance_decay": variance_decay, "alpha": alpha}
        self._spec = validated(RidgeletSpec, keys)
        self.inputs = Space(int(dim))
        log_q = -variance_decay * np.log(np.arange(1.0, dim + 1))
        log_determinant = np.logaddexp(0, log_q)
        self._sigma = np.exp(log_q - log_determinant)
        log_weights, self._variances = _scale_rule(log_q, log_q - log_determinant, alpha)
        self._weights = np.exp(log_weights - log_determinant.sum() / 2)  # they add up to g(0)
        if not self._weights.sum() > 1e-150:
            raise InputError("V underflows; raise variance_decay or lower dim")
        self._stds = np.sqrt(self._variances / 2)  # of a, given s and t = 1
        self._cumulative = np.cumsum(self._weights) / self._weights.sum()
        self._gamma_shape = 2 - alpha / 2
        mixture = math.gamma(self._gamma_shape) * 2 ** (-alpha / 2) * float(self._weights.sum())
        self._variation = 2 * _offsets().mass * mixture

    @property
    def moments(self) -> Moments:
        mean_variances = self._weights @ self._variances / self._weights.sum()
        squares = mean_variances / 2 / (self._gamma_shape - 1)  # E a_j², as E 1/t = 1/(shape − 1)
        bias_square = _offsets().mean(np.square) * (1 + self._sigma @ squares)
        return Moments.polar(self._variation, float(squares.sum() + bias_square))

    def draw(self, source: Source) -> Neurons:
        # Γ is symmetric in (a, c), and so is an even activation. Drawing z ≥ 0 and then a sign for
        # the whole neuron lets a net spend all its evenness on the half that matters.
        z = _offsets().quantiles(source.uniforms(1)[:, 0])
        leading = source.normals(min(2, self.inputs.dim))  # they matter more than s and t do
        a = self._stds[np.searchsorted(self._cumulative[:-1], source.uniforms(1)[:, 0])]
        t = source.gammas(self._gamma_shape)
        a[:, :2] *= leading
        a[:, 2:] *= source.normals(self.inputs.dim - leading.shape[1])
        signs = np.where(source.uniforms(1)[:, 0] < 0.5, -1, 1)
        c = signs * z * np.sqrt(1 + np.square(a) @ self._sigma / t)
        a *= (signs / np.sqrt(t))[:, None]
        return Neurons(a, c, np.copysign(self._variation, _FILTER(z))[:, None])

    def check(self, activation: Activation) -> None:
        _constant(activation, self._spec.alpha)

    def reference(self, x: Array, activation: Activation) -> Reference:
        constant, error = _constant(activation, self._spec.alpha)
        g = in_chunks(lambda rows: self._bells(rows) @ self._weights, x, len(self._weights))
        return Reference(constant * g[:, None], error * g + _TABLE_ERROR * self._variation)

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        factors = (covectors * _constant(activation, self._spec.alpha)[0]).real
        return np.asarray(-factors * x * ((self._bells(x) * self._weights) @ self._variances))

    def _arguments(self) -> dict[str, object]:
        return self._spec.model_dump()

    def _bells(self, x: Array) -> Array:
        return np.asarray(np.exp((x * x) @ self._variances.T * -0.5))


@cache
def _offsets() -> Tabulated:
    """The law of z = |c| / √u."""
    return Tabulated(_FILTER, 0, 10)


def _scale_rule(log_q: Array, log_sigma: Array, alpha: float) -> tuple[Array, Array]:
    """For ∫ Π(1 + 2s q σ)^−½ s^(α/2 − 1) ds: log weights, and 2sq / (1 + 2s q σ) at each node.

    The trapezoid rule in t, with log s = centre + 8 sinh(t / 8), follows both algebraic tails.
    """
    centre = -np.logaddexp.reduce(log_q + log_sigma)
    nodes = []
    for direction in (1, -1):
        peak = -math.inf
        for step in range(direction < 0, 2000):
            t = 0.25 * direction * step
            log_s = centre + 8 * math.sinh(t / 8)
            log_damping = np.logaddexp(0, math.log(2) + log_s + log_q + log_sigma)
            log_weight = math.log(math.cosh(t / 8) / 4) + alpha / 2 * log_s - log_damping.sum() / 2
            peak = max(peak, log_weight)
            if log_weight < peak - 30:
                break
            nodes.append((t, log_weight, np.exp(math.log(2) + log_s + log_q - log_damping)))
    _, log_weights, variances = zip(*sorted(nodes, key=lambda node: node[0]), strict=True)
    return np.array(log_weights), np.array(variances)


def _constant(activation: Activation, alpha: float) -> tuple[complex, float]:
    """C = (1/2π) ∫ β̂ ρ̂ |ω|^−α dω for the filter ρ, and its error."""
    at_unit_frequency = math.sqrt(2 * math.pi / math.e)
    closed_forms = {
        "he4": math.gamma((9 - alpha) / 2),
        "gaussian": math.gamma((5 - alpha) / 2),
        "relu": -math.sqrt(2 / math.pi) * 2 ** ((1 - alpha) / 2) * math.gamma((3 - alpha) / 2),
        "cos": at_unit_frequency,
        "cexp": at_unit_frequency,
        "tanh": 0.0,  # odd
        "erf": 0.0,
        "sigmoid": 0.0,  # odd, but for a constant, which the filter removes
    }
    if activation.built_in in closed_forms:
        return closed_forms[activation.name], 0.0
    return _integrated_constant(activation, alpha)


@lru_cache(maxsize=64)
def _integrated_constant(activation: Activation, alpha: float) -> tuple[complex, float]:
    """By Parseval, C = ∫ β κ, where κ has the Fourier transform ρ̂ |ω|^−α."""
    from scipy.special import hyp1f1

    order = (5 - alpha) / 2
    height = math.sqrt(2 / math.pi) * 2 ** (order - 1) * math.gamma(order)

    def integrand(t: Array) -> Array:
        return np.asarray(
            (activation(-t) + activation(t.copy())) * height * hyp1f1(order, 0.5, -t * t / 2)
        )

    with np.errstate(all="ignore"):
        nodes, terms, error = adaptive_rule(integrand, 0, 2.0**64)
    value, error = terms.sum(), error + abs(terms[nodes > 2.0**48].sum())
    if not error < 1e-4 * np.maximum(abs(value), 1):
        raise InputError(f"the constant C does not exist for the activation {activation.name}")
    return value.item(), float(error)
