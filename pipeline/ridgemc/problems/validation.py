"""The fitting points on which a fit's ridge is chosen."""

import math
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.inputs import InputSet
from ridgemc.inputs.given import Given
from ridgemc.problems.overlap import blocks_of, row_keys
from ridgemc.sampling.streams import Purpose, Stream

_MOST_POINTS = 512
_NEIGHBOURS = 64  # of as many points, among which near copies are sought


class ValidationPoints(NamedTuple):
    rows: Array  # rising places among the fitting points, no two of them equal
    repeats: Array  # how often each is among the fitting points
    # Leaving a point out then tells nothing, so points between these must be tried as well.
    have_near_copies: bool


def validation_points(points: InputSet, share: float) -> ValidationPoints:
    """At most this share of the different points, at random."""
    firsts, repeats = np.arange(points.count), np.broadcast_to(1, points.count)
    if isinstance(points, Given):
        keys = np.concatenate([row_keys(rows) for rows in blocks_of(points, points.count)])
        _, firsts, repeats = np.unique(keys, return_index=True, return_counts=True)
        firsts, repeats = np.sort(firsts), repeats[np.argsort(firsts)]
    count = min(_MOST_POINTS, math.ceil(share * len(firsts)))
    generator = Stream(0, (Purpose.VALIDATION,)).generator()
    chosen = generator.choice(len(firsts), count, replace=False)
    has_copies = False
    if isinstance(points, Given):
        x = np.concatenate([points.rows(row, row + 1) for row in firsts[chosen].tolist()])
        chosen, x = chosen[is_usual := _are_usual(x)], x[is_usual]
        has_copies = _have_near_copies(points, firsts, x[:_NEIGHBOURS])
    return ValidationPoints(firsts[np.sort(chosen)], repeats[np.sort(chosen)], has_copies)


def _are_usual(x: Array) -> Array:
    """The error at one far-off point would decide the ridge for all others."""
    distances = abs(x - np.median(x, axis=0)).max(axis=1)
    usual = np.quantile(distances, 0.98, method="lower")
    return np.asarray(distances <= (10 * usual or np.inf))


def _have_near_copies(points: Given, different: Array, some: Array) -> bool:
    """Whether most points have neighbours far nearer than the next, as augmented data have."""
    middle, unit = some.mean(axis=0), np.ptp(some, axis=0).max() or 1
    some, nearest, top = (some - middle) / unit, np.empty((len(some), 0)), 0
    for block in blocks_of(points, points.count):
        rows = (
            block[different[(top <= different) & (different < top + len(block))] - top] - middle
        ) / unit
        squares = (some**2).sum(axis=1)[:, None] - 2 * some @ rows.T + (rows**2).sum(axis=1)
        nearest, top = np.sort(np.hstack([nearest, squares]))[:, :_NEIGHBOURS], top + len(block)
    others = np.maximum(nearest[:, 1:], 1e-14)  # without each point itself
    return bool((others[:, 1:] > 16 * others[:, :-1]).any(axis=1).mean() > 0.75)
