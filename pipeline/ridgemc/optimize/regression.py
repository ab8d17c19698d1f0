"""Ridge regression on the first n neurons, for several n at once, with its leave-one-out errors.

A fit minimises ‖Φv + bias − Y‖² + λ ‖v − α · own‖², where `own` are the weights that the neurons
came with. So a large λ leads to those weights (α = 1) or to none (α = 0), whichever is better.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.optimize.least_squares import (
    NormalEquations,
    Points,
    penalties,
    squared_lengths,
    with_zeros,
)
from ridgemc.optimize.triangular import backward, cholesky, forward, padded, tiles, with_rows


class Fit(NamedTuple):
    weights: Array
    bias: Array
    ridge: float
    alpha: float
    misses: Array  # the squared error at each validation point, had it been left out
    score: float  # their mean
    residual: float  # the mean squared error there as it is
    variance: float  # ‖v − α · own‖² over the degrees of freedom

    @property
    def usual_score(self) -> float:
        """Without the few worst misses, as at a point that alone fixes some neuron's weight."""
        return float(np.sort(self.misses)[: math.ceil(0.98 * len(self.misses))].mean())


class Regression:
    """Of a whole number of tiles of neurons. A ridge is λ over `energy`, a typical ‖Φ_j‖².

    `repeats` says how often each validation point is among those of the equations, if at all.
    Without `intercept` the bias is zero. `seen_share` of the inputs to come are fitting points, as
    common tokens are, and for those the error that counts is the residual as it is.
    """

    def __init__(
        self,
        equations: NormalEquations,
        validation: Points,
        own: Array,
        energy: float,
        intercept: bool,
        seen_share: float = 0,
    ) -> None:
        self.validation, self.energy, self.points = validation, energy, equations.points
        self._own, self._intercept, self._energies = own, intercept, equations.energies
        self._feature_means, self._target_means = equations.means(intercept)
        self._gram, sums = equations.gram, equations.feature_sums.conj()
        if intercept:
            self._gram = self._gram - np.outer(sums, self._feature_means)
        self._cross = equations.cross - np.outer(sums, self._target_means)
        self._features = np.ascontiguousarray(self._centred(validation.features).conj())
        self._targets = validation.targets - self._target_means
        repeats = np.broadcast_to(validation.repeats, len(self._targets))
        self._is_fitted = repeats > 0
        self._unseen, self._seen = 1 - seen_share, seen_share * repeats / repeats.mean()
        self._qr: tuple[Array, Array, float] | None = None  # R, Q*Y and what Q leaves of ‖Y‖²

    def fits(self, ridge: float, most_alpha: Mapping[int, float]) -> Iterator[tuple[int, Fit]]:
        """For each width, with the α up to its limit that validates best.

        By QR, α is the limit itself: rounding hides the misses that would tell.
        """
        size, outputs = padded(max(most_alpha)), self._cross.shape[1]
        lower, solved = self._factorised(ridge, size)
        features = forward(lower, self._features[:size])
        for width, sums in _prefix_sums(features, solved, most_alpha):
            residuals, pulled = self._targets - sums[:, :outputs], sums[:, outputs:-1]
            leverages = sums[:, -1].real + self._intercept / self.points
            # Leaving out a point, with its copies, divides its residual by this.
            rest = np.maximum(1 - leverages * self.validation.repeats, 1e-15)
            growth = np.sqrt(self._unseen / rest**2 + self._seen)[:, None]
            alpha = most_alpha[width]
            if self._qr is None:
                alpha = _best_multiple(pulled * growth, residuals * growth, alpha)
            residuals = residuals - alpha * pulled
            weights = backward(lower, solved[:width, :outputs] + alpha * solved[:width, outputs:])
            bias = self._target_means - self._feature_means[:width] @ weights
            variance = squared_lengths(weights - alpha * self._own[:width]).sum()
            variance /= leverages[self._is_fitted].mean() * self.points or 1
            squares = squared_lengths(residuals)
            misses = squares * growth[:, 0] ** 2
            yield (
                width,
                Fit(
                    weights,
                    bias,
                    ridge,
                    alpha,
                    misses,
                    misses.mean(),
                    squares[self._is_fitted].mean(),
                    variance,
                ),
            )

    def by_qr(self, size: int, blocks: Iterable[Points]) -> Regression:
        """The same for the first neurons, from a second pass that does not square the features."""
        upper = np.zeros((size, size), self._gram.dtype)
        right, rest = np.zeros_like(self._cross[:size]), 0.0
        for features, targets, _ in blocks:
            rows = self._centred(with_zeros(features[:size], size)).T
            upper, right, left = with_rows(upper, right, rows, targets - self._target_means)
            rest += squared_lengths(left).sum()
        precise = copy.copy(self)
        precise._qr = upper, right, rest
        return precise

    def whole_residual(self, fit: Fit) -> float:
        """The sum of squared errors over all fitting points, once `by_qr` has seen them."""
        assert self._qr is not None
        upper, right, rest = self._qr
        return float(
            rest + squared_lengths(upper[:, : len(fit.weights)] @ fit.weights - right).sum()
        )

    def _factorised(self, ridge: float, size: int) -> tuple[Array, Array]:
        """L with L L* = Φ*Φ + λ, and L⁻¹ (Φ*Y, λ · own): a fit is linear in α, so both at once."""
        own = self._own[:size]
        if self._qr is None:
            lambdas = penalties(ridge, self._energies[:size], self.energy)
            lower = cholesky(self._gram, lambdas)
            return lower, forward(lower, np.hstack([self._cross[:size], lambdas[:, None] * own]))
        (upper, right, _), root = self._qr, math.sqrt(ridge) * math.sqrt(self.energy)
        sides = np.hstack([right, 0 * own]), root * np.eye(size), np.hstack([0 * right, root * own])
        upper, solved, _ = with_rows(upper, *sides, is_diagonal=True)
        return upper.conj().T, solved

    def _centred(self, features: Array) -> Array:
        means = self._feature_means[: len(features), None]
        return np.asarray(features - means) if self._intercept else features


def _prefix_sums(left: Array, right: Array, widths: Collection[int]) -> Iterator[tuple[int, Array]]:
    """Over the first rows, left* right and, in a last column, the squared norms of left's columns.

    Totals run by whole tiles, so they do not depend on the widths.
    """

    def sums(start: int, stop: int) -> Array:
        some = left[start:stop]
        squares = np.einsum("ji,ji->i", some.conj(), some)
        return np.column_stack([some.conj().T @ right[start:stop], squares])

    before = np.zeros(1)
    for tile in tiles(len(left)):
        for width in (each for each in widths if tile.start < each < tile.stop):
            yield width, before + sums(tile.start, width)
        before = before + sums(tile.start, tile.stop)
        if tile.stop in widths:
            yield tile.stop, before


def _best_multiple(direction: Array, goal: Array, most: float) -> float:
    """The α from 0 to `most` for which α · direction is nearest to `goal`."""
    along, square = (float(np.vdot(direction, each).real) for each in (goal, direction))
    return most if along >= most * square else max(along, 0) / (square or 1)
