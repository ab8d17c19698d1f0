"""Evenly spaced points of a box."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.common.spec import Whole
from ridgemc.errors import InputError
from ridgemc.inputs.base import MAX_COUNT, InputSet
from ridgemc.inputs.generated import Box
from ridgemc.inputs.region import RegionSpec, for_each_axis, one_or_each
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Stream


class Grid(Box):
    """The last axis runs fastest, and each has both its ends."""

    is_random = False

    def __init__(
        self, shape: list[int], low: Array, high: Array, space: Space, stream: Stream
    ) -> None:
        super().__init__(math.prod(shape), low, high, space, stream)
        self._shape = np.array(shape)
        corner = (self._shape - 1) * (abs(high) > abs(low))
        self.farthest = int(np.ravel_multi_index(corner, shape))

    def coefficients(self, start: int, stop: int) -> Array:
        places = np.column_stack(np.unravel_index(np.arange(start, stop), self._shape))
        return np.asarray(2 * places / (self._shape - 1) - 1)

    def alike(self, points: InputSet) -> InputSet:
        """Random points of its box, with as large a share near the faces as it has on them."""
        if type(points) is not Box or not np.array_equal(
            [points.low, points.high], [self.low, self.high]
        ):
            return points
        return _NearFaces(points, np.minimum(2 / self._shape, 0.4))


class _NearFaces(InputSet):
    is_random = True

    def __init__(self, box: Box, shares: Array) -> None:
        self._box, self._shares = box, shares
        self.count, self.dim, self.largest_square = box.count, box.dim, box.largest_square

    def rows(self, start: int, stop: int) -> Array:
        u, rim = self._box.coefficients(start, stop), self._shares / 50
        inner = abs(u) * (1 - rim) / (1 - self._shares)
        return self._box.embed(np.sign(u) * np.minimum(inner, 1 - (1 - abs(u)) / 50))


class GridSpec(RegionSpec):
    points: Annotated[Any, one_or_each(Annotated[Whole, Field(ge=2)])]

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        shape = for_each_axis("points", self.points, space.dim)
        if space.dim > math.log2(MAX_COUNT) or math.prod(shape) > MAX_COUNT:
            raise InputError(f"points: in {space.dim} dimensions that is over {MAX_COUNT:,} inputs")
        return Grid(shape, *self.ends(space.dim), space, stream)
