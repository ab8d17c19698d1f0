"""Outer weights by ridge regression, and the greedy choice of neurons, from one Gram matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ridgemc.arrays import Array, real_columns

# Neurons enter products this many at a time, so that the bits do not depend on the width.
TILE = 256


@dataclass(frozen=True)
class NormalEquations:
    """Sums over the fitting points, for features Φ (points, neurons) and targets Y (points, m)."""

    gram: Array  # Φ*Φ; only its lower triangle of tiles is filled
    cross: Array  # Φ*Y
    feature_sums: Array
    target_sums: Array
    points: int

    @classmethod
    def of(cls, features: Array, targets: Array) -> "NormalEquations":
        """From features with a row for each neuron."""
        count = len(features)
        gram = np.zeros((count, count), features.dtype)
        cross = np.empty((count, targets.shape[1]), np.result_type(features, targets))
        for start in range(0, count, TILE):
            rows = slice(start, start + TILE)
            conjugated = features[rows].conj()
            cross[rows] = conjugated @ targets
            for columns in (slice(start), rows):  # BLAS halves the work on the diagonal
                np.matmul(conjugated, features[columns].T, out=gram[rows, columns])
        return cls(gram, cross, features.sum(axis=1), targets.sum(axis=0), len(targets))

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return NormalEquations(*(mine + theirs for mine, theirs in pairs))


class Regression:
    """Minimises ‖Φv + bias − Y‖² + λ‖v‖² on chosen neurons, with λ = ridge · mean ‖Φ_j‖².

    The bias is zero unless `intercept` is set.
    """

    def __init__(self, equations: NormalEquations, ridge: float, intercept: bool) -> None:
        self._equations, self._ridge = equations, ridge
        self._energies = equations.gram.diagonal().real
        self._feature_means = equations.feature_sums * (intercept / equations.points)
        self._target_means = equations.target_sums * (intercept / equations.points)

    def solve(self, chosen: Array) -> tuple[Array, Array]:
        """The outer weights (chosen, m) and the bias (m)."""
        from scipy import linalg

        order = np.argsort(chosen)  # rising indices stay within the lower triangle
        rising = chosen[order]
        system = self._equations.gram[np.ix_(rising, rising)]
        system -= np.outer(self._equations.feature_sums[rising].conj(), self._feature_means[rising])
        system[np.diag_indices_from(system)] += self._penalty(rising)
        factor = linalg.cho_factor(system, lower=True, overwrite_a=True, check_finite=False)
        solution = linalg.cho_solve(factor, self._cross(rising), check_finite=False)
        weights = solution[np.argsort(order)]
        return weights, self._target_means - self._feature_means[chosen] @ weights

    def select(self, count: int, output_weights: Array | None, begun: Sequence[int] = ()) -> Array:
        """Orthogonal least squares: each next neuron is the one that lowers the residual most.

        It is a Cholesky factorisation pivoted by that gain. The first choices are `begun`.
        """
        equations = self._equations
        pool = np.arange(len(self._energies))
        penalty = self._penalty(pool)
        # For each neuron, its part orthogonal to the chosen ones: ‖part‖², and ⟨part, Y⟩.
        unexplained = self._energies + penalty
        unexplained -= (equations.feature_sums.conj() * self._feature_means).real
        cross = self._cross(pool) * (1 if output_weights is None else np.sqrt(output_weights))
        factor = np.empty((count, len(pool)), equations.gram.dtype)
        chosen = np.empty(count, np.int64)
        for step in range(count):
            parts = real_columns(cross)
            gains = np.einsum("jk,jk->j", parts, parts) / unexplained
            gains[chosen[:step]] = -1
            chosen[step] = best = begun[step] if step < len(begun) else gains.argmax()
            length = np.sqrt(unexplained[best])
            column = self._column(best) - factor[:step, best].conj() @ factor[:step]
            factor[step] = column / length
            cross -= np.outer(factor[step], cross[best] / length)
            unexplained = np.maximum(unexplained - abs(factor[step]) ** 2, penalty)
        return chosen

    def _penalty(self, neurons: Array) -> float:
        # Below its own rounding error the Gram matrix may fail to be positive definite.
        ridge = max(self._ridge, 8 * len(neurons) * float(np.finfo(float).eps))
        return ridge * float(self._energies[neurons].mean()) or 1.0

    def _cross(self, neurons: Array) -> Array:
        sums = self._equations.feature_sums[neurons].conj()
        return np.asarray(self._equations.cross[neurons] - np.outer(sums, self._target_means))

    def _column(self, j: int) -> Array:
        gram, sums = self._equations.gram, self._equations.feature_sums
        column = np.concatenate([gram[j, :j].conj(), gram[j:, j]])
        return np.asarray(column - sums.conj() * self._feature_means[j])
