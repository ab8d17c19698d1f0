"""A Cholesky factor, computed tile by tile.

Its leading block is the factor of the matrix's leading block, to the last bit. So one factor serves
every width, and a width's numbers do not depend on the others. All sizes are whole tiles.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from ridgemc.arrays import Array
from ridgemc.errors import RunError

TILE = 256
_FIRST_TILE = 64  # so that narrow networks are cheap


def padded(size: int) -> int:
    return _FIRST_TILE if size <= _FIRST_TILE else -(-size // TILE) * TILE


def tiles(size: int) -> list[slice]:
    edges = [0, _FIRST_TILE, *range(TILE, size + 1, TILE)]
    return [slice(*ends) for ends in pairwise(edges)]


class Cholesky:
    """L L* = gram + diag(penalties), from the lower triangle of `gram`."""

    def __init__(self, gram: Array, penalties: Array) -> None:
        self._lower = np.zeros((len(penalties),) * 2, gram.dtype)
        for tile in tiles(len(penalties)):
            corner = gram[tile, tile] + np.diag(penalties[tile])
            if tile.start:
                border = self.forward(gram[tile, : tile.start].conj().T)
                self._lower[tile, : tile.start] = border.conj().T
                corner -= border.conj().T @ border
            self._lower[tile, tile] = _factor_of_tile(corner, penalties[tile])

    def forward(self, right: Array) -> Array:
        """L⁻¹ right, with the leading block of L that fits."""
        solution = np.array(right, np.result_type(self._lower, right), order="C")
        for tile in tiles(len(right)):
            solution[tile] -= self._lower[tile, : tile.start] @ solution[: tile.start]
            solution[tile] = _solved(self._lower[tile, tile], solution[tile], adjoint=False)
        return solution

    def backward(self, right: Array) -> Array:
        """L*⁻¹ right, with the leading block of L that fits, which may end inside a tile."""
        solution = np.array(right, np.result_type(self._lower, right))
        for tile in reversed(tiles(padded(len(right)))):
            rows = slice(tile.start, min(tile.stop, len(right)))
            solution[rows] = _solved(self._lower[rows, rows], solution[rows], adjoint=True)
            solution[: rows.start] -= self._lower[rows, : rows.start].conj().T @ solution[rows]
        return solution


def _factor_of_tile(matrix: Array, penalties: Array) -> Array:
    """Where rounding has left a pivot negative, that row's penalty is raised until it is not."""
    from scipy.linalg import get_lapack_funcs

    potrf: Any = get_lapack_funcs("potrf", [matrix])
    if not np.isfinite(matrix).all():
        raise RunError("the Gram matrix of the fitting points has overflowed")
    raised = penalties.copy()
    while True:
        lower, failed = potrf(matrix, lower=True)
        if not failed:
            return np.asarray(lower)
        raised[failed - 1] *= 1000
        matrix[failed - 1, failed - 1] += raised[failed - 1]


def _solved(lower: Array, right: Array, adjoint: bool) -> Array:
    from scipy.linalg import get_blas_funcs

    # As the transposed problem, whose arrays are already in Fortran's order.
    trsm: Any = get_blas_funcs("trsm", [lower, right])
    return np.asarray(trsm(1, lower.T, right.T, side=1, trans_a=2 * adjoint)).T
