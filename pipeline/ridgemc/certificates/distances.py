"""What references that depend on distances have in common."""

import copy
from typing import Any, Self

import numpy as np

from ridgemc.certificates.enclosure import Enclosure
from ridgemc.certificates.parts import Part
from ridgemc.common.arrays import Array
from ridgemc.inputs.generated import Box


class OfDistances(Part):
    """With x scaled, ‖x − middle‖² is a quadratic in u with this Gram matrix."""

    def __init__(self, region: Box, scales: Array) -> None:
        from scipy.sparse import diags_array

        self._edges = region.edges @ diags_array(scales)
        self._gram = self._edges @ self._edges.T
        self._lengths = np.sqrt(self._gram.diagonal())

    def _split(self, kept: Array) -> tuple[Self, Array]:
        part, block = copy.copy(self), self._block(kept, kept)
        part._gram, part._lengths = (
            block if isinstance(block, np.ndarray) else block.toarray(),
            self._lengths[kept],
        )
        del part._edges
        return part, np.setdiff1d(np.arange(len(self._lengths)), kept)

    def _block(self, rows: Array, columns: Array) -> Any:
        """Of the Gram matrix, which is sparse for a box."""
        return self._gram[rows][:, columns]

    def _square(self, enclosure: Enclosure, pulls: Array) -> Array:
        """2 pulls · δ + δᵀ G δ as a polynomial on each cell, for the steps δ from its centre."""
        basis = enclosure.basis
        square = np.zeros((basis.count, pulls.shape[1]))
        square[basis.degrees[1]] = 2 * pulls
        square[basis.degrees[2]] = basis.quadratic(self._gram)[:, None]
        return np.asarray(square * enclosure.scales)
