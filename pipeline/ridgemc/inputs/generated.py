"""Sets that are affine images of the unit box or ball, and random points in them."""

import math
from functools import reduce
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ridgemc.common.arrays import Array, power_of_two_below
from ridgemc.common.folder import Folder
from ridgemc.common.spec import Dimension, NonNegative, Whole
from ridgemc.errors import InputError
from ridgemc.inputs.base import MAX_COUNT, CompactSet, InputSet, InputsSpec
from ridgemc.inputs.region import RegionSpec, ScaledSpec
from ridgemc.networks.spaces import Space
from ridgemc.sampling.normals import standard_normals
from ridgemc.sampling.streams import Stream

_SINE_ELEMENTS = 2**26


class Box(CompactSet):
    """x_j = centre_j + scales_j · u_j, with coefficients u uniform on [−1, 1]."""

    is_random = True

    def __init__(self, count: int, low: Array, high: Array, space: Space, stream: Stream) -> None:
        self.count, self.dim = count, space.dim
        self.low, self.high = low, high
        self.centre, self.scales = high / 2 + low / 2, high / 2 - low / 2
        self.largest_square = self._largest_square(space)
        self._stream = stream
        self._page = power_of_two_below(2**18 // len(low), at_most=2**13)

    @property
    def edges(self) -> Any:
        """The matrix, perhaps sparse, with x = middle + u @ edges."""
        from scipy.sparse import diags_array

        return diags_array(self.scales, format="csr")

    @property
    def middle(self) -> Array:
        return self.embed(np.zeros(len(self.scales)))

    def extent(self) -> Array | None:
        return np.array([self.low, self.high])

    def coefficients(self, start: int, stop: int) -> Array:
        firsts = range(start - start % self._page, stop, self._page)
        pages = [
            self.draw(self._stream.child(first).generator(), min(self._page, stop - first))
            for first in firsts
        ]
        return (pages[0] if len(pages) == 1 else np.concatenate(pages))[start - firsts[0] :]

    def draw(self, generator: np.random.Generator, count: int) -> Array:
        coefficients = generator.random((count, len(self.scales)))
        coefficients *= 2  # in place, this takes half the time of `generator.uniform`
        coefficients -= 1
        return coefficients

    def embed(self, coefficients: Array) -> Array:
        x = np.asarray(coefficients * self.scales)
        if self.centre.any():  # the sum may round to just outside
            np.clip(x + self.centre, self.low, self.high, out=x)
        return x

    def pull_back(self, gradients: Array) -> Array:
        return np.asarray(gradients * self.scales)

    def project(self, coefficients: Array) -> Array:
        return np.asarray(np.clip(coefficients, -1, 1))

    def _largest_square(self, space: Space) -> float:
        return float(space.squared_norms(abs(self.centre) + self.scales))


class Ball(Box):
    """The same with u uniform in the Euclidean unit ball."""

    def draw(self, generator: np.random.Generator, count: int) -> Array:
        # Dropping two coordinates of a point on a sphere leaves it uniform in the ball.
        sphere = standard_normals(generator, count, len(self.scales) + 2)
        return np.asarray(sphere[:, 2:] / Space(sphere.shape[1]).norms(sphere)[:, None])

    def project(self, coefficients: Array) -> Array:
        lengths = np.linalg.norm(coefficients, axis=1, keepdims=True)
        return np.asarray(coefficients / np.maximum(lengths * (1 + 1e-12), 1))  # never outside

    def _largest_square(self, space: Space) -> float:
        square = np.max(self.scales**2 * (1 if space.weights is None else space.weights))
        offset = space.norms(self.centre)  # with it, an upper bound unless the ball is round
        return float(square + offset * (offset + 2 * math.sqrt(square)))


class Sines(Box):
    """A box of coefficients of the rows of `modes`."""

    def __init__(
        self, count: int, scales: Array, modes: Array, space: Space, stream: Stream
    ) -> None:
        self._modes = modes
        super().__init__(count, -scales, scales, space, stream)

    @property
    def edges(self) -> Array:
        return np.asarray(self.scales[:, None] * self._modes)

    def embed(self, coefficients: Array) -> Array:
        return np.asarray(super().embed(coefficients) @ self._modes)

    def pull_back(self, gradients: Array) -> Array:
        return super().pull_back(gradients @ self._modes.T)

    def extent(self) -> Array | None:
        return None

    def span(self) -> Array | None:
        return self._modes if len(self._modes) <= self.count else super().span()

    def _largest_square(self, space: Space) -> float:
        # Exact where the modes are orthogonal, as on a uniform grid, and otherwise an upper bound.
        edges = self.edges
        weighted = edges if space.weights is None else edges * space.weights
        return float(abs(weighted @ edges.T).sum())


class DrawnSpec(InputsSpec):
    is_generated = True
    count: Annotated[Whole, Field(ge=1, le=MAX_COUNT)]


class BoxSpec(RegionSpec, DrawnSpec):
    shape: ClassVar[type[Box]] = Box

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        return self.shape(self.count, *self.ends(space.dim), space, stream)


class BallSpec(BoxSpec):
    shape = Ball


class FunctionsSpec(DrawnSpec):
    """Inputs that are functions on a grid: the measure's, or one of so many `nodes`."""

    nodes: Dimension | None = None

    def own_space(self, folder: Folder) -> Space:
        if self.nodes is None:
            raise InputError("nodes: is missing, and there is no measure to tell it")
        return Space.on_grid(self.nodes)

    def grid(self, space: Space) -> tuple[int, ...]:
        grid = space.grid or (space.dim,)
        if self.nodes and set(grid) != {self.nodes}:
            raise InputError(f"nodes is {self.nodes}, but the study's grid has {grid[0]}")
        return grid


class SineSpec(ScaledSpec, FunctionsSpec):
    """√2 sin(nπt) at the midpoints of the measure's grid; on a square grid, their products."""

    modes: Dimension
    decay: NonNegative = 1.0

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        grid = self.grid(space)
        if self.modes >= min(grid):
            raise InputError(f"modes = {self.modes} must be below the grid's {min(grid)} nodes")
        if self.modes ** len(grid) * space.dim > _SINE_ELEMENTS:
            raise InputError(f"modes × nodes is limited to {_SINE_ELEMENTS:,}; lower modes")
        orders = np.arange(1.0, self.modes + 1)
        by_axis = [
            math.sqrt(2) * np.sin(np.outer(orders * math.pi, (np.arange(nodes) + 0.5) / nodes))
            for nodes in grid
        ]
        scales = self.scales(reduce(np.kron, [orders] * len(grid)))
        return Sines(self.count, scales, reduce(np.kron, by_axis), space, stream)
