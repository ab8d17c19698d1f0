"""The fitting points on which a fit's ridge is chosen."""

import math
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.inputs import InputSet
from ridgemc.problems.overlap import blocks_of, keys_of
from ridgemc.sampling.streams import Purpose, Stream

_MOST_POINTS = 512
_PROBES = 128  # of either set, whose nearest fitting points are sought


class ValidationPoints(NamedTuple):
    rows: Array  # rising places among the fitting points, no two of them equal
    repeats: Array  # how often each is among the fitting points
    # Leaving a point out then tells little, so points between these must be tried as well.
    have_gaps: bool


def validation_points(points: InputSet, inputs: InputSet | None, share: float) -> ValidationPoints:
    """At most this share of the different points, at random. Without `inputs` they have no gaps."""
    firsts, repeats = np.arange(points.count), np.broadcast_to(1, points.count)
    if not points.is_random:
        _, firsts, repeats = np.unique(keys_of(points), return_index=True, return_counts=True)
        firsts, repeats = np.sort(firsts), repeats[np.argsort(firsts)]
    count = min(_MOST_POINTS, math.ceil(share * len(firsts)))
    generator = Stream(0, (Purpose.VALIDATION,)).generator()
    chosen = generator.choice(len(firsts), count, replace=False)
    have_gaps = False
    if not points.is_random:
        x = np.concatenate([points.rows(row, row + 1) for row in firsts[chosen].tolist()])
        chosen, x = chosen[is_usual := _are_usual(x)], x[is_usual]
        have_gaps = inputs is not None and _have_gaps(
            points, firsts, x[:_PROBES], inputs.scattered(_PROBES)
        )
    return ValidationPoints(firsts[np.sort(chosen)], repeats[np.sort(chosen)], have_gaps)


def _are_usual(x: Array) -> Array:
    """The error at one far-off point would decide the ridge for all others."""
    distances = abs(x - np.median(x, axis=0)).max(axis=1)
    usual = np.quantile(distances, 0.98, method="lower")
    return np.asarray(distances <= (10 * usual or np.inf))


def _have_gaps(points: InputSet, different: Array, some: Array, measured: Array) -> bool:
    """Whether measured inputs lie much farther from the points than these do from each other.

    So it is with augmented data, time series, and meshes that are finer along one axis.
    """
    middle, unit = some.mean(axis=0), np.ptp(some, axis=0).max() or 1
    probes = (np.vstack([some, measured]) - middle) / unit
    nearest, top = np.full((len(probes), 2), np.inf), 0
    for block in blocks_of(points, points.count):
        rows = block[different[(top <= different) & (different < top + len(block))] - top]
        rows, top = (rows - middle) / unit, top + len(block)
        squares = (probes**2).sum(axis=1)[:, None] - 2 * probes @ rows.T + (rows**2).sum(axis=1)
        nearest = np.partition(np.hstack([nearest, squares]), 1)[:, :2]
    among, beside = nearest[: len(some), 1], nearest[len(some) :, 0]  # a point is its own nearest
    return bool(np.median(beside) > max(3 * float(np.median(among)), 1e-14))
