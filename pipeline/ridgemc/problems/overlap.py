"""Measured inputs that are fitting points too."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.inputs import InputSet
from ridgemc.inputs.base import rows_at_once
from ridgemc.inputs.hashing import row_keys
from ridgemc.sampling.streams import Stream

_GENERATED_ROWS = 2**20  # of generated inputs, which only an export can have put in a file
_RARELY = 0.25  # the share of rows that have a copy in their own set


def count_shared(points: InputSet, inputs: InputSet) -> int:
    """How many inputs are fitting points, perhaps rounded. Refuses an overlap that is no chance."""
    if points.is_random:
        return 0
    count = min(inputs.count, _GENERATED_ROWS) if inputs.is_random else inputs.count
    fit = points.rows(0, points.count)
    fit_keys = keys_of(points)
    near = _Neighbours(fit, inputs.rows(0, min(count, 256)))
    keys, equal, rounded, by_chance = [], 0, 0, 0.0
    for rows in blocks_of(inputs, count):
        keys.append(row_keys(rows))
        is_equal, is_near = near.holds(rows)
        is_equal |= np.isin(keys[-1], fit_keys)
        equal, rounded = equal + is_equal.sum(), rounded + (is_near & ~is_equal).sum()
        if (is_near & ~is_equal).any():
            shifted = np.mean([near.holds(rows[~is_equal], by)[1].sum() for by in (2.3, 3.7)])
            by_chance += max(shifted, near.crowding * (~is_equal).sum())
    # A grid, or many points in few dimensions, have a neighbour within rounding wherever one looks.
    is_rounded = bool(rounded > 2 * by_chance + 5 * math.sqrt(by_chance + 0.1))
    shared = int(equal + rounded * is_rounded)
    repeated = max(_repeated_share(np.concatenate(keys)), _repeated_share(fit_keys))
    if shared > inputs.count / 2 and repeated < _RARELY:
        raise InputError(
            f"these points include {shared:,} of the {inputs.count:,} inputs on which the error is "
            f"measured{', some after rounding' * is_rounded}, so it would come out too low; "
            "fit on other points"
        )
    return shared


def keys_of(points: InputSet) -> Array:
    return np.concatenate([row_keys(rows) for rows in blocks_of(points, points.count)])


class _Neighbours:
    """Finds the rows that equal a fitting point, up to the rounding that either set shows."""

    def __init__(self, fit: Array, sample: Array) -> None:
        from scipy.spatial import KDTree

        some = fit[:: -(-len(fit) // 256)]
        low, high = np.quantile(both := np.vstack([some, sample]), [0.1, 0.9], axis=0)
        far = np.where(high > low, 100 * (high - low), np.inf)  # an outlier must not set the scale
        spreads = np.ptp(both := both.clip(low - far, high + far), axis=0)
        # Enough for rounding twice, and less than the step between two values on one grid.
        rounding = 1.5 * np.maximum(_rounding(some), _rounding(sample))
        sizes = abs(both).max(axis=0)
        self._middle = np.median(some, axis=0)
        self._slack = slack = (
            spreads * (1e-6 if len(spreads) > 1 else 1e-9) + sizes * 1e-15 + 1e-300
        )
        self._tolerances = np.minimum(rounding[0] + rounding[1] * sizes, spreads / 16) + slack
        self._fit = fit
        mixing = Stream(0).generator().normal(size=(len(spreads), min(len(spreads), 8)))
        self._mixing = np.linalg.qr(mixing).Q / self._tolerances[:, None]
        self._tree = KDTree(fit @ self._mixing, balanced_tree=False)

    @cached_property
    def crowding(self) -> float:
        """The share of points that are near another. A shift hides this, if a column is a flag."""
        some = self._fit[:: -(-len(self._fit) // 1024)]
        is_equal, is_near = self.holds(some, rank=2)
        return float((is_near & ~is_equal).sum() / max((~is_equal).sum(), 1))

    def holds(self, rows: Array, shift: float = 0, rank: int = 1) -> tuple[Array, Array]:
        """Whether each row is a fitting point: as good as exactly, and up to rounding.

        It is first moved inwards by `shift` tolerances. Rank 2 passes over the nearest point.
        """
        rows = rows + shift * np.where(rows < self._middle, 1, -1) * self._tolerances
        reach = min(math.sqrt(rows.shape[1]) + 1e-6, 6)  # of the rounding errors, once mixed
        nearest = np.ravel(
            self._tree.query(rows @ self._mixing, [rank], distance_upper_bound=reach)[1]
        )
        gaps = abs(rows - self._fit.take(nearest, axis=0, mode="clip"))
        gaps[nearest == len(self._fit)] = np.inf
        return (gaps <= self._slack).all(axis=1), (gaps <= self._tolerances).all(axis=1)


def _rounding(rows: Array) -> Array:
    """For each column, the largest absolute and relative error that its digits allow: (2, dim)."""
    fractions, _ = np.frexp(rows)
    leading = rows / 10.0 ** np.floor(np.log10(np.where(rows, abs(rows), 1)))
    errors = np.zeros((2, rows.shape[1]))

    def note(kind: int, error: float, fits: Array) -> None:
        """A file may join rounded rows to others, so it is enough that more fit than by chance."""
        whole_rows = fits[rows.any(axis=1)].all(axis=1).sum()
        columns = fits.all(axis=0) | (whole_rows > 2 + 3 * len(rows) * 0.1 ** rows.shape[1])
        errors[kind, columns] = np.maximum(errors[kind, columns], error)

    for bits in (24, 11, 8):  # float32, float16 and bfloat16
        note(1, 2.0**-bits, fractions * 2**bits % 1 == 0)
    slack = np.where(errors[1], 2.0**-23, 2.0**-50)
    for digits in range(13):
        for kind, values in enumerate((rows, leading) if digits > 1 else (rows,)):
            scaled = values * 10.0**digits
            note(kind, 0.5 * 10.0**-digits, abs(scaled - scaled.round()) <= slack * abs(scaled))
    return errors


def blocks_of(inputs: InputSet, count: int) -> Iterator[Array]:
    step = rows_at_once(inputs.dim)
    return (inputs.rows(top, min(top + step, count)) for top in range(0, count, step))


def _repeated_share(keys: Array) -> float:
    repeats = np.unique(keys, return_counts=True)[1]
    return float(repeats[repeats > 1].sum() / len(keys))
