"""Hilbert spaces of inputs and outputs: coordinates, and quadrature weights for their norm."""

import math
from dataclasses import dataclass

import numpy as np

from ridgemc.common.arrays import Array


@dataclass(frozen=True, eq=False)
class Space:
    """Vectors of `dim` coordinates with ‖y‖² = Σ weights_k |y_k|². No weights means all ones.

    Arrays always hold users' own coordinates, and a direction acts by the plain product a · x.
    The weights enter through norms alone.
    """

    dim: int
    weights: Array | None = None
    grid: tuple[int, ...] | None = None  # the shape of a function's values before flattening

    @classmethod
    def on_grid(cls, *grid: int) -> "Space":
        """L² of the unit interval, square or cube, by the midpoint rule on equal cells."""
        nodes = math.prod(grid)
        return cls(nodes, np.full(nodes, 1 / nodes), grid)

    def squared_norms(self, vectors: Array) -> Array:
        """‖y‖² along the last axis, for real or complex vectors."""
        weights = self.weights
        if vectors.dtype.kind == "c":
            vectors = np.ascontiguousarray(vectors).view(vectors.real.dtype)
            weights = None if weights is None else weights.repeat(2)
        if weights is None and vectors.shape[-1] == 1:  # where einsum is slow
            return np.asarray(np.square(vectors[..., 0]))
        if weights is None:
            return np.asarray(np.einsum("...k,...k->...", vectors, vectors))
        return np.asarray(np.einsum("...k,k->...", vectors * vectors, weights))

    def norms(self, vectors: Array) -> Array:
        """Also where the squares would underflow or overflow."""
        with np.errstate(all="ignore"):
            norms = np.asarray(np.sqrt(self.squared_norms(vectors)))
            is_safe = (norms > 1e-140) & (norms < np.inf)
            if not is_safe.all():
                units = abs(vectors).max(axis=-1, initial=np.finfo(norms.dtype).tiny)
                scaled = units * np.sqrt(self.squared_norms(vectors / units[..., None]))
                norms = np.where(is_safe, norms, scaled)
        return norms

    @property
    def dual(self) -> "Space":
        """The space of directions, in whose norm |a · x| ≤ ‖a‖ ‖x‖ is sharp."""
        return self if self.weights is None else Space(self.dim, 1 / self.weights)

    def same_as(self, other: "Space") -> bool:
        mine, theirs = (1 if each.weights is None else each.weights for each in (self, other))
        return self.dim == other.dim and np.allclose(mine, theirs, rtol=1e-12, atol=0)
