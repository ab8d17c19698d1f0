"""The normal equations of a least-squares fit, summed over blocks of points."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array, real_columns
from ridgemc.optimize.triangular import TILE

# Relative to a neuron's squared norm. A smaller ridge would drown in the Gram matrix's rounding.
LEAST_RIDGE = 1e-12


class Points(NamedTuple):
    features: Array  # with a row for each neuron: (neurons, points)
    targets: Array  # (points, m)
    repeats: Array | int = 1  # how often each point counts


@dataclass(frozen=True)
class NormalEquations:
    """Sums over the fitting points, for features Φ (points, neurons) and targets Y (points, m)."""

    gram: Array  # Φ*Φ; only its lower triangle of tiles is filled
    cross: Array  # Φ*Y
    feature_sums: Array
    target_sums: Array
    points: int

    @classmethod
    def of(cls, points: Points) -> NormalEquations:
        """Neurons enter products a tile at a time, so the bits do not depend on their number."""
        features, targets, repeats = points
        count, repeats = len(features), np.broadcast_to(repeats, len(targets))
        gram = np.zeros((count, count), features.dtype)
        cross = np.empty((count, targets.shape[1]), np.result_type(features, targets))
        counted = features if (repeats == 1).all() else features * repeats
        for start in range(0, count, TILE):
            rows = slice(start, start + TILE)
            conjugated = counted[rows].conj()
            cross[rows] = conjugated @ targets
            for columns in (slice(start), rows):  # BLAS halves the work on the diagonal
                np.matmul(conjugated, features[columns].T, out=gram[rows, columns])
        return cls(gram, cross, counted.sum(axis=1), repeats @ targets, int(repeats.sum()))

    def __add__(self, other: NormalEquations) -> NormalEquations:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return NormalEquations(*(mine + theirs for mine, theirs in pairs))

    def __sub__(self, other: NormalEquations) -> NormalEquations:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return NormalEquations(*(mine - theirs for mine, theirs in pairs))

    @property
    def energies(self) -> Array:
        """‖Φ_j‖² for each neuron."""
        return np.asarray(self.gram.diagonal().real)

    def means(self, intercept: bool) -> tuple[Array, Array]:
        """What centring takes from the features and the targets: nothing, without an intercept."""
        share = intercept / max(self.points, 1)
        return self.feature_sums * share, self.target_sums * share

    def column(self, j: int) -> Array:
        return np.concatenate([self.gram[j, :j].conj(), self.gram[j:, j]])

    def first(self, count: int) -> NormalEquations:
        cross, sums = self.cross[:count], self.feature_sums[:count]
        return replace(self, gram=self.gram[:count, :count], cross=cross, feature_sums=sums)

    def take(self, chosen: Array, size: int) -> NormalEquations:
        """Of these neurons in this order, followed by dead ones up to `size`."""
        count, gram = len(chosen), np.zeros((size, size), self.gram.dtype)
        some = self.gram[np.ix_(chosen, chosen)]
        gram[:count, :count] = np.where(chosen[:, None] >= chosen, some, some.conj().T)
        cross, sums = (with_zeros(each[chosen], size) for each in (self.cross, self.feature_sums))
        return replace(self, gram=gram, cross=cross, feature_sums=sums)


def penalties(ridge: float, energies: Array, energy: float) -> Array:
    """Each neuron's λ: the ridge times a typical ‖Φ_j‖², or the least that its own allows."""
    return np.asarray(np.maximum(ridge * energy, LEAST_RIDGE * np.maximum(energies, energy)))


def squared_lengths(rows: Array) -> Array:
    parts = real_columns(rows)
    return np.asarray(np.einsum("ik,ik->i", parts, parts))


def with_zeros(rows: Array, size: int) -> Array:
    """`rows`, followed by zeros up to `size`."""
    return np.concatenate([rows, np.zeros((size - len(rows), *rows.shape[1:]), rows.dtype)])
