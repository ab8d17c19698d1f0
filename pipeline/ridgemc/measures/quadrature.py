"""Integrals of a function whose features may lie at any scale, such as a user's activation."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ridgemc.common.arrays import Array

_NODES = 17
_PER_OCTAVE = 32  # pieces, so that a feature down to about 1/1000 of its distance from 0 is seen
_MOST_PIECES, _MOST_HALVINGS = 2**15, 50


class Rule(NamedTuple):
    """∫ function · g ≈ Σ terms · g(nodes), for a g that is smooth on the interval."""

    nodes: Array
    terms: Array
    error: float  # where |g| ≤ 1


def adaptive_rule(function: Callable[[Array], Array], low: float, high: float) -> Rule:
    """Start from pieces that shrink toward 0, and halve those on which it is no polynomial."""
    sizes = 2.0 ** (np.arange(-64 * _PER_OCTAVE, 512 * _PER_OCTAVE) / _PER_OCTAVE)
    edges = np.concatenate([-sizes, [0], sizes, np.linspace(low, high, _PER_OCTAVE + 1)])
    edges = np.unique(edges[(low <= edges) & (edges <= high)])
    centres, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    points, weights, last_coefficients = _chebyshev_rule()
    nodes, terms, error, settled = [], [], 0.0, 0.0
    for halvings in range(_MOST_HALVINGS + 1):
        places = centres[:, None] + halves[:, None] * points
        values = function(places) * halves[:, None]
        errors, masses = abs(values @ last_coefficients).sum(axis=1), abs(values) @ weights
        # A node's own rounding is magnified by the function's slope, and halving cannot cure that.
        noise = np.ptp(abs(values), axis=1) * abs(np.spacing(centres)) / halves
        rough = errors > np.maximum(1e-15 * (settled + masses.sum()), 4 * noise)
        rough &= halvings < _MOST_HALVINGS and 2 * rough.sum() <= _MOST_PIECES
        nodes.append(places[~rough].ravel())
        terms.append((values[~rough] * weights).ravel())
        error, settled = error + errors[~rough].sum(), settled + masses[~rough].sum()
        if not rough.any():
            break
        halves = np.tile(halves[rough] / 2, 2)
        centres = np.tile(centres[rough], 2) + halves * np.repeat([-1, 1], rough.sum())
    return Rule(np.concatenate(nodes), np.concatenate(terms), float(error))


@cache
def _chebyshev_rule() -> tuple[Array, Array, Array]:
    """Points, weights, and the map from values to their two highest Chebyshev coefficients.

    The points all but touch the ends, so that no jump can hide there. They avoid 0 / 0 at an end.
    """
    points = chebyshev.chebpts2(_NODES) * (1 - 2.0**-44)
    to_coefficients = np.linalg.inv(chebyshev.chebvander(points, _NODES - 1))
    integrals = np.zeros(_NODES)
    integrals[::2] = 2 / (1 - np.arange(0, _NODES, 2) ** 2)
    return points, integrals @ to_coefficients, to_coefficients[-2:].T
