"""Gaussian random fields on [0, 1], the usual inputs of an operator."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.common.matern import matern
from ridgemc.errors import InputError
from ridgemc.inputs.base import InputSet
from ridgemc.inputs.generated import FunctionsSpec
from ridgemc.networks.spaces import Space
from ridgemc.sampling.normals import standard_normals
from ridgemc.sampling.streams import Stream

_PAGE, _MOST_NODES = 64, 4096


class RandomField(InputSet):
    """White noise in a cosine basis, times the symmetric root of the covariance.

    Each mode has the same normal number on every grid, so finer grids show the same functions.
    """

    is_random = True
    largest_square = math.nan  # the field is unbounded

    def __init__(self, count: int, covariance: Array, stream: Stream) -> None:
        from scipy.fft import dct

        self.count, self.dim, self._stream = count, len(covariance), stream
        values, vectors = np.linalg.eigh(covariance)
        root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
        self._modes: Array = dct(root, axis=0, norm="ortho")

    def rows(self, start: int, stop: int) -> Array:
        firsts = range(start - start % _PAGE, stop, _PAGE)
        pages = [
            standard_normals(self._stream.child(first).generator(), self.dim, _PAGE).T @ self._modes
            for first in firsts
        ]
        return np.concatenate(pages)[start - firsts[0] : stop - firsts[0]]


class FieldSpec(FunctionsSpec):
    """Mean 0, variance 1 and Matérn's covariance, at the midpoints of equal cells."""

    length_scale: Annotated[float, Field(ge=1e-4, le=1e3)] = 0.2
    nu: Annotated[float, Field(ge=0.1, le=20)] = 2.5

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        from scipy.linalg import toeplitz

        if len(self.grid(space)) > 1:
            raise InputError("a field lives on an interval, but this measure's grid is a square")
        if space.dim > _MOST_NODES:
            raise InputError(f"a field is limited to {_MOST_NODES} nodes, not {space.dim}")
        correlations = matern(np.arange(1, space.dim) / space.dim / self.length_scale, self.nu)
        return RandomField(self.count, toeplitz(np.append(1, correlations)), stream)
