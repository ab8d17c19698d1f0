"""E β(μ + √s Z) for a standard normal Z: an activation smoothed by a Gaussian."""

import math
from collections.abc import Callable

import numpy as np

from ridgemc.arrays import Array, in_chunks
from ridgemc.networks.activations import ACTIVATIONS, Activation


def gaussian_mean(activation: Activation, mean: float, variance: Array) -> tuple[Array, float]:
    """The values at each variance s, and a bound on their error."""
    if activation.built_in:
        return np.asarray(_CLOSED_FORMS[activation.name](mean, variance)), 0.0
    return _adaptive(activation, mean, variance)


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


_CLOSED_FORMS: dict[str, Callable[[float, Array], Array]] = {
    "relu": _relu,
    "gaussian": _hermite("gaussian", 0),
    "tanh": _tanh,
    "sigmoid": lambda mean, variance: (1 + _tanh(mean / 2, variance / 4)) / 2,
    "gelu": _gelu,
    "cos": lambda mean, variance: math.cos(mean) * np.exp(-variance / 2),
    "he4": _hermite("he4", 4),
    "cexp": lambda mean, variance: np.exp(1j * mean - variance / 2),
}


def _adaptive(activation: Activation, mean: float, variance: Array) -> tuple[Array, float]:
    """Integrate over u rather than Z, so that all inputs meet a kink of β at the same place."""
    from scipy.integrate import quad_vec

    values = np.full(variance.shape, activation(np.full((1, 1), mean)).item())
    std = np.sqrt(variance[variance > 0])
    if not std.size:
        return values, 0.0

    def integrand(offset: float) -> Array:
        both_sides = activation(np.array([[mean - offset, mean + offset]])).sum()
        return np.asarray(both_sides * _normal_density(np.minimum(offset / std, 40)) / std)

    reach = 12 * std.max()
    scales = np.geomspace(std.min(), reach, 2 + int(math.log2(reach / std.min())))[:-1]
    values[variance > 0], error = quad_vec(
        integrand, 0, reach, epsabs=1e-15, epsrel=1e-12, norm="max", points=scales, limit=2000
    )
    return values, float(error)
