"""A target that is known only at the rows of some data."""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.inputs import InputSet
from ridgemc.inputs.base import rows_at_once
from ridgemc.inputs.given import Given
from ridgemc.inputs.hashing import random_share, row_keys
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Stream
from ridgemc.targets.base import FEWEST_ROWS, Target


class Data(Target):
    def __init__(self, x: Given, y: Given, inputs: Space, outputs: Space) -> None:
        if x.count != y.count:
            raise InputError(f"x has {x.count:,} rows, but y has {y.count:,}")
        self._x, self._y, self.inputs, self.outputs = x.in_space(inputs), y, inputs, outputs
        self.scalar, self.examples = y.is_flat, y.scattered(37)

    def split(self, held_out: float, stream: Stream) -> tuple[InputSet, InputSet]:
        """The rows that are held out, and the others. Rows with equal inputs stay together."""
        step, keys, squares = rows_at_once(self.inputs.dim), [], []
        for top in range(0, self._x.count, step):
            keys.append(row_keys(x := self._x.rows(top, top + step)))
            squares.append(self.inputs.squared_norms(x))
        if (count := len(np.unique(all_keys := np.concatenate(keys)))) < FEWEST_ROWS:
            raise InputError(
                f"too few rows: {count} different inputs, and at least {FEWEST_ROWS} are needed"
            )
        is_held_out, sizes = (
            random_share(all_keys, held_out, stream.generator()),
            np.hstack(squares),
        )
        if (count := len(np.unique(all_keys[~is_held_out]))) < FEWEST_ROWS / 2:
            raise InputError(f"too few rows: held_out = {held_out} leaves {count} to fit")
        held, rest = np.flatnonzero(is_held_out), np.flatnonzero(~is_held_out)
        return Part(self._x, held, sizes[held]), Part(self._x, rest, sizes[rest])

    def values(self, points: InputSet, start: int, x: Array, chosen: Array | None = None) -> Array:
        assert isinstance(points, Part)
        values = _taken(self._y, points.places[start : start + len(x)])
        return values if chosen is None else values[chosen]


class Part(InputSet):
    """Some rows of x, in their order."""

    def __init__(self, x: Given, places: Array, squares: Array) -> None:
        self._x, self.places, self.count, self.dim = x, places, len(places), x.dim
        self.farthest, self.largest_square = int(squares.argmax()), float(squares.max())

    def rows(self, start: int, stop: int) -> Array:
        return _taken(self._x, self.places[start:stop])

    def extent(self) -> Array | None:
        return self._x.extent()


def _taken(array: Given, places: Array) -> Array:
    """Rows at rising places, read in runs that stay small however far apart these are."""
    runs = np.split(places, np.flatnonzero(np.diff(places // rows_at_once(array.dim))) + 1)
    return np.concatenate([array.rows(run[0], run[-1] + 1)[run - run[0]] for run in runs])
