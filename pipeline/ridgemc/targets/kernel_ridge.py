"""Ridge regression with a Gaussian kernel, tuned by leaving out one row at a time."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.optimize.least_squares import squared_lengths

_MOST_CENTRES = 1024
_RIDGES = 10.0 ** np.arange(-12, 0.1, 0.25)


class KernelFit(NamedTuple):
    centres: Array
    length: float
    weights: Array
    bias: Array
    left_out: Array  # the residual of each row, had it been left out

    @property
    def score(self) -> float:
        return float(squared_lengths(self.left_out).mean())

    def values(self, x: Array) -> Array:
        return np.asarray(_kernel(x, self.centres, self.length) @ self.weights + self.bias)


def tuned(x: Array, y: Array) -> KernelFit:
    """The first rows are the centres."""
    unit = np.sqrt(x.clip(-10, 10).var(axis=0).sum()) or 1
    fit = cache(lambda power: _best_ridge(x, y, unit * 2.0**power))
    best = 0.0
    for step in (1, 0.5):
        for sign in (-1, 1):
            while abs(best) < 8 and fit(best + sign * step).score < 0.999 * fit(best).score:
                best += sign * step
    return fit(best)


def _best_ridge(x: Array, y: Array, length: float) -> KernelFit:
    kernel = _kernel(x, centres := x[:_MOST_CENTRES], length)
    values, vectors = np.linalg.eigh(kernel[: len(centres)])
    basis = vectors[:, is_large := values > 1e-12 * values[-1]] / np.sqrt(values[is_large])
    means, mean = kernel.mean(axis=0), y.mean(axis=0)
    features = (kernel - means) @ basis
    energies, rotation = np.linalg.eigh(features.T @ features)
    features, basis = features @ rotation, basis @ rotation
    squares, cross = features**2, features.T @ (y - mean)

    def fit(ridge: float) -> KernelFit:
        shrinkage = 1 / (abs(energies) + ridge * len(x))[:, None]
        rest = np.maximum(1 - 1 / len(x) - squares @ shrinkage, 1e-12)
        weights = basis @ (shrinkage * cross)
        left_out = (y - mean - features @ (shrinkage * cross)) / rest
        return KernelFit(centres, length, weights, mean - means @ weights, left_out)

    return min(map(fit, _RIDGES), key=lambda each: each.score)


def _kernel(x: Array, centres: Array, length: float) -> Array:
    squares = squared_lengths(x)[:, None] + squared_lengths(centres) - 2 * x @ centres.T
    return np.asarray(np.exp(squares / (-2 * length**2)))
