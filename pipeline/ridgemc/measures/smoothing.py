"""E β(μ + √s Z) for a standard normal Z: an activation smoothed by a Gaussian."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise, takewhile

import numpy as np
from numpy.polynomial import legendre

from ridgemc.common.arrays import Array, in_chunks
from ridgemc.errors import RunError
from ridgemc.measures.quadrature import Rule, adaptive_rule
from ridgemc.networks.activations import ACTIVATIONS, Activation

_RING_NODES, _PER_OCTAVE = 20, 4
_REACH = 16  # standard deviations


def gaussian_mean(
    activation: Activation, mean: float, variance: Array
) -> tuple[Array, Array | float]:
    """The values at each variance s, and a bound on their error."""
    if activation.built_in in CLOSED_FORMS:
        return np.asarray(CLOSED_FORMS[activation.name](mean, variance)), 0.0
    return _integrated(activation, mean, variance)


def _normal_density(z: Array) -> Array:
    return np.asarray(np.exp(-z * z / 2) / math.sqrt(2 * math.pi))


def _normal_cdf(z: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(ndtr(z))


def _relu(mean: float, variance: Array) -> Array:
    if not mean:
        return np.asarray(np.sqrt(variance / (2 * math.pi)))
    std = np.maximum(np.sqrt(variance), abs(mean) / 1e8)  # the ends of the tails no longer count
    return np.asarray(mean * _normal_cdf(mean / std) + std * _normal_density(mean / std))


def _gelu(mean: float, variance: Array) -> Array:
    std = np.sqrt(1 + variance)
    return np.asarray(mean * _normal_cdf(mean / std) + variance / std * _normal_density(mean / std))


def _hermite(name: str, order: int) -> Callable[[float, Array], Array]:
    """Smoothing only widens a derivative of the Gaussian."""

    def smoothed(mean: float, variance: Array) -> Array:
        std = np.sqrt(1 + variance)
        return np.asarray(ACTIVATIONS[name](mean / std) / std ** (order + 1))

    return smoothed


def _tanh(mean: float, variance: Array) -> Array:
    """The trapezoid rule, which is exact to rounding on an analytic integrand with wide features.

    tanh(u) = E sign(u − L) for a logistic L, so one may integrate over the narrower of Z and L.
    """
    if not mean:
        return np.zeros_like(variance)
    z, logistic = np.arange(-9, 9.1, 0.4), np.arange(-19, 19.1, 0.2)

    def over_z(std: Array) -> Array:
        return np.asarray(np.tanh(mean + np.outer(std, z)) @ _normal_density(z) * 0.4)

    def over_logistic(std: Array) -> Array:
        signs = 2 * _normal_cdf((mean - logistic) / std[:, None]) - 1
        return np.asarray(signs @ (0.1 / np.cosh(logistic) ** 2))

    std, values = np.sqrt(variance), np.empty_like(variance)
    for rows, rule in ((std < 0.5, over_z), (std >= 0.5, over_logistic)):
        if rows.any():
            values[rows] = in_chunks(rule, std[rows], len(logistic))
    return values


CLOSED_FORMS: dict[str, Callable[[float, Array], Array]] = {
    "relu": _relu,
    "gaussian": _hermite("gaussian", 0),
    "tanh": _tanh,
    "sigmoid": lambda mean, variance: (1 + _tanh(mean / 2, variance / 4)) / 2,
    "gelu": _gelu,
    "erf": lambda mean, variance: ACTIVATIONS["erf"](mean / np.sqrt(1 + 2 * variance)),
    "cos": lambda mean, variance: math.cos(mean) * np.exp(-variance / 2),
    "he4": _hermite("he4", 4),
    "cexp": lambda mean, variance: np.exp(1j * mean - variance / 2),
}


def _integrated(activation: Activation, mean: float, variance: Array) -> tuple[Array, Array]:
    """Over rings around the mean, on each of which every Gaussian is nearly a polynomial.

    So β is integrated once, against a ring's polynomials, however many variances there are.
    """
    values = np.full(variance.shape, activation(np.full((1, 1), mean)).item())
    errors, is_spread = np.zeros(variance.shape), np.sqrt(variance) > abs(mean) * 1e-9
    if not is_spread.any():
        return values, errors
    std = np.sqrt(variance[is_spread])
    first = math.floor(_PER_OCTAVE * math.log2(std.min()))
    last = math.ceil(_PER_OCTAVE * math.log2(_REACH * std.max()))
    edges = [0.0, *(2 ** (step / _PER_OCTAVE) for step in range(first, last + 1))]
    rings = (_ring(activation, mean, *ends) for ends in pairwise(edges))
    # Far out, a formula such as log(1 + exp(u)) may overflow where it no longer counts.
    finite = list(takewhile(lambda ring: np.isfinite(ring.terms).all(), rings))
    _check_reach(activation, finite, float(std.max()))
    nodes, terms = (np.concatenate([ring[part] for ring in finite]) for part in (0, 1))
    doubts = np.repeat([ring.error / _RING_NODES for ring in finite], _RING_NODES)
    both = np.column_stack([terms, doubts + 1e-15 * abs(terms)])

    def smoothed(stds: Array) -> Array:
        densities = _normal_density(np.minimum(nodes / stds[:, None], 40))
        return np.asarray(densities @ both / stds[:, None])

    found = in_chunks(smoothed, std, len(nodes))
    values[is_spread], errors[is_spread] = found[:, 0], found[:, 1].real
    return values, errors


def _check_reach(activation: Activation, rings: list[Rule], std: float) -> None:
    """The outermost ring must add nothing, even under the widest Gaussian."""
    masses = [abs(ring.terms @ _normal_density(ring.nodes / std)) for ring in rings]
    if not rings or rings[-1].nodes[-1] < 7 * std or masses[-1] > 1e-9 * sum(masses):
        raise RunError(
            f"the activation {activation.name} overflows, or grows too fast to be integrated, "
            f"where a · x + c has a spread of {std:.3g}; use smaller inputs, or a formula that "
            "stays finite"
        )


@lru_cache(maxsize=4096)
def _ring(activation: Activation, mean: float, inner: float, outer: float) -> Rule:
    """For ∫ β(u) g(|u − mean|) du, over the u whose distance lies between `inner` and `outer`."""
    sides = [
        adaptive_rule(activation, mean + low, mean + high)
        for low, high in ((-outer, -inner), (inner, outer))
    ]
    points, weights = legendre.leggauss(_RING_NODES)
    centre, half, degrees = (outer + inner) / 2, (outer - inner) / 2, np.arange(_RING_NODES)
    moments = sum(
        side.terms @ legendre.legvander((abs(side.nodes - mean) - centre) / half, degrees[-1])
        for side in sides
    )
    terms = weights * (legendre.legvander(points, degrees[-1]) @ (moments * (degrees + 0.5)))
    return Rule(centre + half * points, terms, sum(side.error for side in sides))
