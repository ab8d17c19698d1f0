"""Elementary functions on SIMD lanes, within a few units in the last place.

Each reduces its argument to a short interval and evaluates a polynomial there. The polynomials
are truncated Chebyshev series, computed while the kernel compiles.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.lanes import Lanes

_LN2 = math.log(2)


def maximum(u: Lanes, floor: float) -> Lanes:
    return u.limited("<", floor)


def minimum(u: Lanes, ceiling: float) -> Lanes:
    return u.limited(">", ceiling)


def bell(square: Lanes) -> Lanes:
    """exp(−square / 2), for square ≥ 0."""
    power, excess = _exponential(square, -0.5)
    return (excess + 1) * power


def expit(u: Lanes) -> Lanes:
    power, excess = _exponential(maximum(u, -_largest_exponent(u) * _LN2), -1)
    return u.filled(1) / (power * excess + (power + 1))


def tanh(u: Lanes) -> Lanes:
    # tanh u = −m / (m + 2) with m = expm1(−2u), which keeps tiny arguments exact.
    power, excess = _exponential(maximum(u, -20), -2)
    negated = (u.filled(1) - power) - power * excess
    return negated / (u.filled(2) - negated)


def normal_tail(t: Lanes) -> Lanes:
    """P(Z > t) for a standard normal Z and t ≥ 0."""
    t = minimum(t, _last_tail(t))
    return tail_over_bell(t) * bell(t * t)


def tail_over_bell(t: Lanes) -> Lanes:
    from scipy.special import erfcx

    # It is nearly linear in w, which maps the half line to a bounded interval.
    knee = 4.0

    def ratio(w: Array) -> Array:
        s = knee * (1 + w) / (1 - w)
        return np.asarray(erfcx(s / math.sqrt(2)) / 2)

    last = _last_tail(t)
    t = minimum(t, last)
    interval = (-1, (last - knee) / (last + knee))
    return _polynomial(ratio, (t - knee) / (t + knee), interval, (8, 20))


def _last_tail(t: Lanes) -> float:
    return math.sqrt(2 * _largest_exponent(t) * _LN2)


def erf(u: Lanes) -> Lanes:
    from scipy import special

    # Near 0 a polynomial keeps the digits that 1 − erfc would lose.
    size = minimum(abs(u), 1)
    near = _polynomial(lambda s: special.erf(s**0.5) / s**0.5, size * size, (0, 1), (6, 12)) * size
    far = normal_tail(abs(u) * math.sqrt(2)) * -2 + 1
    value = near + (far - near).unless_negative(size - 1)
    return value.unless_negative(u) * 2 - value


def log1p(x: Lanes) -> Lanes:
    """For x from 0 to 1."""
    s = x / (x + 2)
    return s * _polynomial(_artanh_quotient, s * s, (0, 1 / 9), (4, 10))


def _artanh_quotient(square: Array) -> Array:
    return np.asarray(2 * np.arctanh(square**0.5) / square**0.5)


def log(x: Lanes) -> Lanes:
    """For normal positive x, written as 2^k m with m between √½ and √2."""
    digits = int(np.finfo(x.dtype).nmant)
    exponent_bits = (x * math.sqrt(2)).shifted_right(digits)
    k = exponent_bits.xor(x.filled(2.0**digits)) - (2.0**digits + _largest_exponent(x))
    power = exponent_bits.shifted_left(digits)
    s = (x - power) / (x + power)  # log m = 2 artanh s
    quotient = _polynomial(_artanh_quotient, s * s, (0, 0.03), (3, 7))
    return k * _LN2 + s * quotient


def cos(u: Lanes) -> Lanes:
    sign, rest = _half_turns(u)
    square = rest * rest
    quotient = _polynomial(lambda s: -(_sinc(s / 4) ** 2) / 2, square, _QUARTER_TURN, (3, 7))
    return (quotient * square + 1).xor(sign)


def sin(u: Lanes) -> Lanes:
    sign, rest = _half_turns(u)
    return (_polynomial(_sinc, rest * rest, _QUARTER_TURN, (4, 8)) * rest).xor(sign)


# Squares of reduced angles. The margin covers rounding in u / π up to `Activation.reach`.
_QUARTER_TURN = (0.0, (0.505 * math.pi) ** 2)


def _sinc(square: Array) -> Array:
    root = np.sqrt(square)
    return np.asarray(np.sin(root) / root)


def _half_turns(u: Lanes) -> tuple[Lanes, Lanes]:
    """The sign bit of (−1)^k, and the rest u − kπ, for the nearest integer k."""
    magic = _rounding_constant(u)
    shifted = u.fused(1 / math.pi, magic)
    turns = shifted - magic
    high = float(u.dtype.type(math.pi))
    low = (math.pi - high) + math.sin(math.pi)  # sin(math.pi) is what math.pi lacks of π
    return shifted.shifted_left(8 * u.dtype.itemsize - 1), turns.fused(-low, turns.fused(-high, u))


def _exponential(u: Lanes, rate: float) -> tuple[Lanes, Lanes]:
    """exp(rate · u) as 2^k and e, where it equals 2^k (1 + e). The rate is negative.

    Results too small for a normal float have 2^k = 0; the caller keeps them from being too large.
    """
    bias, slope = _largest_exponent(u), rate / _LN2
    u = minimum(u, -bias / slope)
    magic = _rounding_constant(u) + bias
    shifted = u.fused(slope, magic)
    rest = u.fused(slope, u.filled(magic) - shifted)
    quotient = _polynomial(lambda r: _LN2 * _exprel(_LN2 * r), rest, (-0.5, 0.5), (4, 10))
    return shifted.shifted_left(np.finfo(u.dtype).nmant), quotient * rest


def _exprel(t: Array) -> Array:
    return np.asarray(np.divide(np.expm1(t), t, out=np.ones_like(t), where=t != 0))


def _largest_exponent(u: Lanes) -> int:
    return int(np.finfo(u.dtype).maxexp) - 1


def _rounding_constant(u: Lanes) -> float:
    """Adding this rounds to an integer, and leaves that integer in the lowest bits."""
    return 1.5 * 2.0 ** int(np.finfo(u.dtype).nmant)


def _polynomial(
    function: Callable[[Array], Array],
    at: Lanes,
    interval: tuple[float, float],
    degrees: tuple[int, int],
) -> Lanes:
    """Horner's rule for a fit to `function`, whose degrees are for single and double precision."""
    degree = degrees[at.dtype == np.float64]

    def fit(target: Callable[[Array], Array]) -> Polynomial:
        # Many more nodes than terms average out the rounding errors of the target's values.
        return Chebyshev.interpolate(target, 200, interval).cutdeg(degree).convert(kind=Polynomial)

    rough = fit(function)
    refined = rough + fit(lambda t: function(t) - rough(t))  # the change of basis rounds too
    *lower, leading = map(float, refined.coef.real)
    total = at.filled(leading)
    for coefficient in reversed(lower):
        total = (total * at + coefficient).in_step()
    return total
