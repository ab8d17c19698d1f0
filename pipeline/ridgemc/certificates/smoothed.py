"""The integral of a Gaussian measure, which is a function of one variance."""

import math
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev

from ridgemc.certificates.distances import OfDistances
from ridgemc.certificates.enclosure import Enclosure
from ridgemc.certificates.parts import EPS, Part
from ridgemc.common.arrays import Array
from ridgemc.inputs.generated import Box
from ridgemc.measures.smoothing import gaussian_mean
from ridgemc.measures.terms import Smoothed
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.kernels.taylor import CRAMER, derivative_size, largest_values
from ridgemc.networks.monomials import Monomials


class SmoothedPart(OfDistances):
    """v g(s), where the variance s is a quadratic. On each cell, g is interpolated."""

    def __init__(self, term: Smoothed, v: Array, region: Box) -> None:
        """`v` has a row for the real part of g, and one for any imaginary part."""
        super().__init__(region, term.stds)
        middle, self._term = region.middle * term.stds, term._replace(stds=np.zeros(0), v=v)
        self._least, self._pulls = term.variance, self._edges @ middle
        self._variance = term.variance + middle @ middle
        self._size = float(np.linalg.norm(v[0]))
        # What f changes by at most, for each unit of standard deviation.
        self.highest_order = 2 if term.activation == "relu" else Part.highest_order
        self._slope = derivative_size(term.activation, 1) * (
            0.4 if term.activation == "relu" else 0.8
        )
        largest = math.sqrt(self._variance) + self._lengths.sum()
        changes = (self._lengths**2 + 2 * abs(self._pulls)) / (largest or 1)
        self.importance = self._size * self._slope * changes
        [height] = largest_values(term.activation, np.full(1, np.inf))
        self.height = self._size * height
        self.swing = self._size * min(self._slope * float(self._lengths.sum()), 2 * height)
        self._doubt = EPS * (region.dim + 100) * largest**2  # about s
        self.margin = 1e-12 * self._size * (3 + 4 * (abs(term.mean) + largest))
        self.terms = 100

    def on_axes(self, kept: Array) -> Self:
        part, dropped = self._split(kept)
        part._pulls, everything = self._pulls[kept], np.arange(len(self._lengths))
        crossing = abs(self._block(dropped, np.append(kept, everything))).sum()
        part._doubt += 2 * abs(self._pulls[dropped]).sum() + crossing
        return part

    @np.errstate(all="ignore")
    def enclose(self, enclosure: Enclosure) -> None:
        basis, (centres, halves), v = enclosure.basis, enclosure.cells, self._term.v
        pulls = self._pulls[:, None] + self._gram @ centres
        variance = self._square(enclosure, pulls)
        variance[0] = ((pulls + self._pulls[:, None]) * centres).sum(axis=0)
        variance[0] += self._variance + self._doubt  # so that rounding never leaves it too small
        low = np.maximum(variance[0] - abs(variance[basis.degrees[1]]).sum(axis=0), self._least)
        high = np.maximum(variance[0] + abs(variance[1:]).sum(axis=0), low)
        polynomial, rest = self._interpolated(basis, variance, low, high)

        # Near the origin the derivatives of g may be huge, and less does better.
        if self._term.activation == "relu":
            crude, slack, bound = self._convex(basis, variance, low, high)
            is_crude = ~(rest < bound + (slack[0] + abs(slack[1:]).sum(axis=0)) / 2)
            sign = -1 if v.shape[1] == 1 and v[0, 0] < 0 else 1
            enclosure.add_slack(sign, np.where(is_crude, self._size * slack, 0))
        else:
            crude, bound = np.zeros_like(polynomial), self._slope * (high**0.5 - low**0.5)
            crude[0], is_crude = self._values(low), ~(rest < bound)
        polynomial, rest = np.where(is_crude, crude, polynomial), np.where(is_crude, bound, rest)
        for part, weights in zip((polynomial.real, polynomial.imag), v, strict=False):
            enclosure.coefficients += part[:, None] * weights[:, None]
        doubt = 2 * self._doubt
        rest += np.fmin(
            self._slope * doubt**0.5, doubt * self._derivative(1, (low - doubt).clip(0))
        )
        enclosure.add_rest(self._size * rest, self._lengths[:, None] * halves)

    def _interpolated(
        self, basis: Monomials, variance: Array, low: Array, high: Array
    ) -> tuple[Array, Array]:
        """g at Chebyshev's points, as a polynomial on the cell, and a bound on its error."""
        terms, middle, half = (
            basis.order + 1,
            (high + low) / 2,
            (high - low) / 2 + EPS * high + 1e-300,
        )
        nodes, scaled = chebyshev.chebpts1(terms), variance / half
        scaled[0] = (variance[0] - middle) / half
        powers = np.linalg.solve(np.vander(nodes), self._values(middle + np.outer(nodes, half)))
        polynomial = powers[0] * scaled
        polynomial[0] += powers[1]
        rest = 2 * (half / 2) ** terms * self._derivative(terms, low) / math.factorial(terms)
        for power in powers[2:]:
            polynomial, beyond = basis.product(polynomial, scaled)
            polynomial[0] += power
            rest += beyond
        return polynomial, rest

    def _convex(
        self, basis: Monomials, variance: Array, low: Array, high: Array
    ) -> tuple[Array, Array, Array]:
        """Under ReLU: a quadratic below f, and a second quadratic and a rest that cover the gap.

        f is convex in σ = √s = ‖y‖, and σ ≤ (s + τ²) / 2τ for any τ. Let y have the part q along
        its value y₀ at the centre, and w ≤ W across it. Then σ = q + w² / (σ + q), which is tight
        at the centre, and σ ≥ (σ₀ q + w²) / √(σ₀² + W²), which is at the corners.
        The mean of the two does best.
        """
        stds = np.sqrt([low, variance[0], high]) + 1e-150
        least, slope, most = np.exp((self._term.mean / stds) ** 2 / -2) / math.sqrt(2 * math.pi)
        below, std, (_, linear, square) = np.zeros_like(variance), stds[1], basis.degrees
        along, reach = variance[linear] / (2 * std), np.sqrt(abs(variance[square]).sum(axis=0))
        cornered = 0.5 / np.hypot(std, reach)
        shrunk = 0.5 + cornered * std
        bend = cornered + 0.5 / (stds[2] + std + abs(along).sum(axis=0))
        below[0], below[linear] = (shrunk - 1) * std, shrunk * along
        below[square] = bend * (variance[square] - basis.square(along))
        tau = np.maximum(std, 0.7 * reach)
        above = variance / (2 * tau)
        above[0] = (tau - std) ** 2 / (2 * tau)
        slack, below = slope * (above - below), slope * below
        below[0] += self._values(variance[0])
        return below, slack, (most - least) * np.ptp(stds, axis=0)

    def _values(self, variances: Array) -> Array:
        activation = ACTIVATIONS[self._term.activation]
        values, _ = gaussian_mean(activation, self._term.mean, variances.clip(0).ravel())
        return values.reshape(variances.shape)

    def _derivative(self, n: int, variance: Array) -> Array:
        """|g⁽ⁿ⁾| from this variance on. It is E β⁽²ⁿ⁾ / 2ⁿ, by the heat equation.

        Any m of those derivatives may go onto the Gaussian's density, at a price of √m! / σᵐ.
        """
        name, std = self._term.activation, np.sqrt(variance)
        bounds = [
            derivative_size(name, 2 * n - m) * math.sqrt(math.factorial(m)) / std**m
            for m in range(2 * n)
        ]
        if name == "relu":  # whose second derivative is a point mass
            density = CRAMER * math.sqrt(math.factorial(2 * n - 2) / (2 * math.pi))
            bounds.append(density / std ** (2 * n - 1))
        return np.asarray(np.min(bounds, axis=0) / 2**n)
