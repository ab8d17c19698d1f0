"""The Taylor coefficients of the smooth activations, and bounds on their derivatives."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import ACTIVATIONS, GELU_CUBIC, GELU_LINEAR
from ridgemc.networks.kernels import elementary as xp
from ridgemc.networks.kernels.lanes import Lanes
from ridgemc.networks.neurons import Neurons

CRAMER = 1.0865  # |He_n(u)| exp(−u²/4) ≤ this × √n!, by Cramér's inequality
_ROOT_2_PI = math.sqrt(2 * math.pi)


class Smooth(NamedTuple):
    """For n ≥ 2, |β⁽ⁿ⁾(u)| ≤ size(n) · decay(d) wherever |u| ≥ d."""

    series: Callable[[Lanes, int], list[Lanes]]  # β⁽ⁿ⁾(u) / n!, for n up to an order
    size: Callable[[int], float]
    decay: Callable[[Lanes], Lanes]


def derivative_size(name: str, n: int) -> float:
    """At least sup |β⁽ⁿ⁾|, for n ≥ 1."""
    if n == 1:
        return ACTIVATIONS[name].lipschitz
    if name == "sigmoid":
        return _sigmoid_size(n)
    return math.inf if name == "relu" else SMOOTH["cos" if name == "cexp" else name].size(n)


def with_slope(name: str, u: Lanes) -> list[Lanes]:
    """β(u) and β′(u), for a real activation."""
    positive = xp.maximum(u, 0)
    if name == "relu":
        return [positive, u.filled(1).unless_negative(u)]
    if name == "relu2":
        return [positive * positive, positive * 2]
    return _sigmoid(u, 1) if name == "sigmoid" else SMOOTH[name].series(u, 1)


def largest_values(name: str, reach: Array) -> Array:
    """At least |β(u)| for |u| ≤ reach."""
    if name in ("relu", "gelu", "gelu_tanh", "silu", "softplus"):
        return reach + (name == "softplus")
    return np.full(len(reach), 3.0 if name == "he4" else 1.0)


def as_real(neurons: Neurons, name: str) -> tuple[Neurons, str]:
    """The same sum under ReLU or one of `SMOOTH`."""
    a, c, v = neurons
    if name == "sigmoid":  # (1 + tanh(u / 2)) / 2, and tanh(40) is 1
        parts = [(a / 2, c / 2, v / 2), (0 * a[:1], np.full(1, 40.0), v.sum(axis=0)[None] / 2)]
    elif name == "cexp":
        parts = [(a, c, v), (a, c - math.pi / 2, 1j * v)]
    else:
        return neurons, name
    joined = Neurons(*map(np.concatenate, zip(*parts, strict=True)))
    return joined, "tanh" if name == "sigmoid" else "cos"


def _tanh(u: Lanes, order: int, rates: Sequence[Lanes | float] = ()) -> list[Lanes]:
    """From y′ = (1 − y²) u′, where `rates` is the series of u′, if that is not 1.

    The first factor comes from exp, which keeps its digits where it is tiny.
    """
    small = xp.bell(abs(u) * 4)
    terms, factors = [xp.tanh(u)], [small * 4 / ((small + 1) * (small + 1))]
    for n in range(order):
        factors += [-_product_term(terms, terms, n)] if n else []
        terms.append((_product_term(factors, rates, n) if rates else factors[n]) * (1 / (n + 1)))
    return terms


def _product_term(first: list[Lanes], second: Sequence[Lanes | float], n: int) -> Lanes:
    head, *others = (first[n - k] * each for k, each in enumerate(second[: n + 1]))
    return sum(others, head)


def _sigmoid(u: Lanes, order: int, rates: Sequence[Lanes | float] = (1,)) -> list[Lanes]:
    halves = _tanh(u * 0.5, order, [rate * 0.5 for rate in rates])
    return [xp.expit(u), *(each * 0.5 for each in halves[1:])]


def _sigmoid_size(n: int) -> float:
    return _tanh_size(n) / 2.0 ** (n + 1)


def _tanh_decay(distance: Lanes) -> Lanes:
    return xp.minimum(xp.bell(distance * 4) * 4, 1)


def _times_u(u: Lanes, terms: list[Lanes]) -> list[Lanes]:
    return [_product_term(terms, [u, 1], n) for n in range(len(terms))]


def _gelu_tanh(u: Lanes, order: int) -> list[Lanes]:
    t = xp.maximum(xp.minimum(u, 30), -30)
    cubic = t * t * GELU_CUBIC
    rates = [cubic * 3 + GELU_LINEAR, t * (6 * GELU_CUBIC), t.filled(3 * GELU_CUBIC)]
    return _times_u(u, _sigmoid((cubic + GELU_LINEAR) * t, order, rates))


def _softplus(u: Lanes, order: int) -> list[Lanes]:
    value = xp.maximum(u, 0) + xp.log1p(xp.bell(abs(u) * 2))
    return [value, *(each * (1 / n) for n, each in enumerate(_sigmoid(u, order - 1), 1))]


def _erf(u: Lanes, order: int) -> list[Lanes]:
    bells = _bell_derivatives(u * math.sqrt(2), order)[:order]
    return _over_factorials([xp.erf(u), *(each * _erf_scale(n) for n, each in enumerate(bells, 1))])


def _erf_scale(n: int) -> float:
    return math.sqrt(2.0 ** (n + 1) / math.pi)


@cache
def _tanh_size(n: int) -> float:
    """The derivative is 1 − y² times a polynomial in y = tanh u."""
    slope, factor = Chebyshev([0.5, 0, -0.5]), Chebyshev([1])
    for _ in range(n - 1):
        factor = (factor * slope).deriv()
    return float(np.abs(factor.coef).sum())


def _bell_derivatives(u: Lanes, order: int) -> list[Lanes]:
    u = xp.maximum(xp.minimum(u, 100), -100)
    terms = [xp.bell(u * u)]
    terms.append(-(u * terms[0]))
    for n in range(1, order):
        terms.append(-(u * terms[n] + terms[n - 1] * n))
    return terms


def _bell_size(n: int) -> float:
    return CRAMER * math.sqrt(math.factorial(n))


def _hermite(shift: int) -> Smooth:
    def series(u: Lanes, order: int) -> list[Lanes]:
        return _over_factorials(_bell_derivatives(u, order + shift)[shift:])

    return Smooth(series, lambda n: _bell_size(n + shift), _bell_decay)


def _bell_decay(distance: Lanes) -> Lanes:
    return xp.bell(distance * distance * 0.5)


def _gelu(u: Lanes, order: int) -> list[Lanes]:
    """β′ = Φ − φ′, so that β″ = φ − φ″."""
    bells = [each * (1 / _ROOT_2_PI) for each in _bell_derivatives(u, order)]
    tail = xp.normal_tail(abs(u))
    value, cdf = xp.maximum(u, 0) - abs(u) * tail, tail + (tail * -2 + 1).unless_negative(u)
    higher = (bells[n - 2] - bells[n] for n in range(2, order + 1))
    return _over_factorials([value, cdf - bells[1], *higher])


def _cos(u: Lanes, order: int) -> list[Lanes]:
    cos, sin = xp.cos(u), xp.sin(u)
    return _over_factorials([(cos, -sin, -cos, sin)[n % 4] for n in range(order + 1)])


def _over_factorials(derivatives: list[Lanes]) -> list[Lanes]:
    return [each * (1 / math.factorial(n)) for n, each in enumerate(derivatives)]


SMOOTH = {
    "tanh": Smooth(_tanh, _tanh_size, _tanh_decay),
    "softplus": Smooth(_softplus, lambda n: _sigmoid_size(n - 1), lambda d: _tanh_decay(d * 0.5)),
    # |u| sech²(u / 2) stays below 0.9 times this decay.
    "silu": Smooth(
        lambda u, order: _times_u(u, _sigmoid(u, order)),
        lambda n: 0.9 * _sigmoid_size(n) + n * _sigmoid_size(n - 1),
        lambda d: _tanh_decay(d * 0.25),
    ),
    # Cauchy's estimate: within 2 of u ≥ 0, |β(z) − z| stays below 5 times this decay.
    "gelu_tanh": Smooth(
        _gelu_tanh,
        lambda n: 5 * math.factorial(n) / 2**n,
        lambda d: xp.bell(xp.maximum(d - 3, 0) * 2),
    ),
    "erf": Smooth(
        _erf, lambda n: _erf_scale(n) * _bell_size(n - 1), lambda d: _bell_decay(d * math.sqrt(2))
    ),
    "gaussian": _hermite(0),
    "he4": _hermite(4),
    "gelu": Smooth(_gelu, lambda n: (_bell_size(n - 2) + _bell_size(n)) / _ROOT_2_PI, _bell_decay),
    "cos": Smooth(_cos, lambda n: 1.0, lambda d: d.filled(1)),
}
