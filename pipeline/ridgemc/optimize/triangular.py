"""Triangular factors of a fit, by Cholesky or by QR.

A leading block of a factor is the factor of the first neurons, to the last bit. So one factor
serves every width, and a width's numbers do not depend on the others. Sizes are whole tiles.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import RunError
from ridgemc.networks.blas import serial_blas

TILE = 256
_FIRST_TILE = 64  # so that narrow networks are cheap


def padded(size: int) -> int:
    return _FIRST_TILE if size <= _FIRST_TILE else -(-size // TILE) * TILE


def tiles(size: int) -> list[slice]:
    edges = [0, _FIRST_TILE, *range(TILE, size + 1, TILE)]
    return [slice(*ends) for ends in pairwise(edges)]


def cholesky(gram: Array, penalties: Array) -> Array:
    """L with L L* = gram + diag(penalties), from the lower triangle of as much of `gram`."""
    lower = np.zeros((len(penalties),) * 2, gram.dtype)
    for tile in tiles(len(penalties)):
        corner = gram[tile, tile] + np.diag(penalties[tile])
        if tile.start:
            border = forward(lower, gram[tile, : tile.start].conj().T)
            lower[tile, : tile.start] = border.conj().T
            corner -= border.conj().T @ border
        lower[tile, tile] = _factor_of_tile(corner, penalties[tile])
    return lower


def with_rows(
    upper: Array, right: Array, rows: Array, targets: Array, is_diagonal: bool = False
) -> tuple[Array, Array, Array]:
    """R, Q* Y and the rest of Y, once a QR factorisation has further rows with these targets."""
    from scipy.linalg import get_lapack_funcs

    tpqrt: Any = get_lapack_funcs("tpqrt", [upper, rows])
    tpmqrt: Any = get_lapack_funcs("tpmqrt", [upper, rows, right, targets])
    triangle = len(rows) * is_diagonal
    adjoint = "C" if tpmqrt.typecode == "z" else "T"
    with serial_blas():
        upper, reflectors, block, _ = tpqrt(triangle, 32, upper, rows)
        right, rest, _ = tpmqrt(triangle, reflectors, block, right, targets, trans=adjoint)
    return upper, right, rest


def forward(lower: Array, right: Array) -> Array:
    """L⁻¹ right, with the leading block of L that fits."""
    solution = np.array(right, np.result_type(lower, right), order="C")
    for tile in tiles(len(right)):
        if tile.start:
            solution[tile] -= lower[tile, : tile.start] @ solution[: tile.start]
        solution[tile] = _solved(lower[tile, tile], solution[tile], adjoint=False)
    return solution


def backward(lower: Array, right: Array) -> Array:
    """L*⁻¹ right, with the leading block of L that fits, which may end inside a tile."""
    solution = np.array(right, np.result_type(lower, right))
    for tile in reversed(tiles(padded(len(right)))):
        rows = slice(tile.start, min(tile.stop, len(right)))
        solution[rows] = _solved(lower[rows, rows], solution[rows], adjoint=True)
        solution[: rows.start] -= lower[rows, : rows.start].conj().T @ solution[rows]
    return solution


def _factor_of_tile(matrix: Array, penalties: Array) -> Array:
    """Where rounding has left a pivot negative, that row's penalty is raised until it is not."""
    from scipy.linalg import get_lapack_funcs

    if not np.isfinite(matrix).all():
        raise RunError("the Gram matrix of the fitting points has overflowed")
    potrf: Any = get_lapack_funcs("potrf", [matrix])
    raised = penalties.copy()
    while True:
        with serial_blas():
            lower, failed = potrf(matrix, lower=True)
        if not failed:
            return np.asarray(lower)
        raised[failed - 1] *= 1000
        matrix[failed - 1, failed - 1] += raised[failed - 1]


def _solved(lower: Array, right: Array, adjoint: bool) -> Array:
    from scipy.linalg import get_blas_funcs

    # As the transposed problem, whose arrays are already in Fortran's order.
    trsm: Any = get_blas_funcs("trsm", [lower, right])
    with serial_blas():
        return np.asarray(trsm(1, lower.T, right.T, side=1, trans_a=2 * adjoint)).T
