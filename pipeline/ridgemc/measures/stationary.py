"""Stationary kernels of length scale 1, each with the law of a for which k(t) = E cos(a · t)."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.matern import matern
from ridgemc.common.spec import AnyCase
from ridgemc.sampling.sources import Source

KernelName = Annotated[Literal["gaussian", "laplace", "matern"], AnyCase]


class Kernel(NamedTuple):
    name: str = "gaussian"
    nu: float | None = None

    @property
    def has_variance(self) -> bool:
        """Whether E ‖a‖² is finite."""
        return self.name == "gaussian" or (self.nu or 0) > 1

    def frequencies(self, source: Source, dim: int) -> Array:
        if self.name == "laplace":
            return np.asarray(np.tan(math.pi * (source.uniforms(dim) - 0.5)))
        if self.nu is None:
            return source.normals(dim)
        stretch = np.sqrt(self.nu / source.gammas(self.nu).clip(1e-30))
        return np.asarray(source.normals(dim) * stretch[:, None])

    def matrix(self, points: Array, centres: Array) -> Array:
        if self.name == "gaussian":
            exponents = points @ centres.T - np.einsum("ij,ij->i", centres, centres) / 2
            return np.asarray(
                np.exp(exponents - np.einsum("ij,ij->i", points, points)[:, None] / 2)
            )
        from scipy.spatial.distance import cdist

        if self.nu is None:
            return np.asarray(np.exp(-cdist(points, centres, "cityblock")))
        return matern(cdist(points, centres), self.nu)
