"""A network as a polynomial on each of many cells x = centre + half ∘ t, with all |t_k| ≤ 1.

Arrays have the cells along their last axis, in a multiple of `LANES`. Neurons' coefficients are
added up before any absolute value is taken, so what cancels in the network cancels here.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.on_cells import relu_kernel, series_kernel
from ridgemc.networks.monomials import Monomials, monomials
from ridgemc.networks.neurons import Neurons

LONGEST_RUN = 1024  # of neurons that one product adds up
_TYPICAL = 0.4  # t_k², between the centre and the corners
_TILE = 2**14  # neurons × cells, whose tables stay in cache


class Cells(NamedTuple):
    centres: Array  # (dim, cells)
    halves: Array


def smooth(
    neurons: Neurons, name: str, basis: Monomials, cells: Cells
) -> tuple[Array, Array, Array]:
    """Taylor coefficients (monomials, outputs, cells), the rest's bound, and each axis's share."""
    outputs, count, order = neurons.v.shape[1], cells.centres.shape[1], basis.order
    sums, rests = np.zeros((basis.count * outputs, count)), np.zeros((1 + basis.dim, count))
    for (a, c, v), tiles in _runs(neurons, len(sums), count):
        factors, sizes = weighted_powers(basis, a, v), np.linalg.norm(v, axis=1)
        shares = sizes * np.vstack([np.ones(len(a)), abs(a.T) / (abs(a).sum(axis=1) + 1e-300)])
        for tile in tiles:
            tables = _tables(series_kernel(name, order), order + 2, a, c, cells, tile)
            add_by_degree(sums[:, tile], basis, factors, tables[:-1])
            rests[:, tile] += shares @ tables[-1]
    coefficients = sums.reshape(basis.count, outputs, count) * basis.at(cells.halves)[:, None]
    return coefficients, rests[0], rests[1:] * cells.halves


def relu(neurons: Neurons, cells: Cells) -> tuple[Array, Array]:
    """Coefficients of the tangent, and of a quadratic that bounds the distance from it."""
    (dim, count), outputs = cells.centres.shape, neurons.v.shape[1]
    linear, quadratic = monomials(dim, 1), monomials(dim, 2)
    tangent, slack = np.zeros((linear.count * outputs, count)), np.zeros((quadratic.count, count))
    for (a, c, v), tiles in _runs(neurons, len(tangent) + len(slack), count):
        own, sizes = weighted_powers(linear, a, v), np.linalg.norm(v, axis=1, keepdims=True)
        absolute = weighted_powers(quadratic, a, sizes)
        for tile in tiles:
            tables = _tables(relu_kernel(), 5, a, c, cells, tile, with_squares=True)
            add_by_degree(tangent[:, tile], linear, own, tables[:2])
            add_by_degree(slack[:, tile], quadratic, absolute, tables[2:])
    scales = quadratic.at(cells.halves)
    return tangent.reshape(-1, outputs, count) * scales[: linear.count, None], slack * scales


def weighted_powers(basis: Monomials, a: Array, v: Array) -> Array:
    """The coefficients of v (a · t)ⁿ for every n: (monomials × outputs, neurons)."""
    powers = basis.at(np.ascontiguousarray(a.T))
    powers *= basis.multinomials[:, None]
    is_single = v.shape[1] == 1  # which needs no copy
    terms = np.multiply(powers[:, None], v.T, out=powers[:, None] if is_single else None)
    return np.asarray(terms.reshape(-1, len(a)))


def add_by_degree(sums: Array, basis: Monomials, factors: Array, tables: Any) -> None:
    """Add Σ_j Σ_n tables[n][j] v_j (a_j · t)ⁿ."""
    outputs = len(sums) // basis.count
    for degree, table in zip(basis.degrees, tables, strict=True):
        rows = slice(degree.start * outputs, degree.stop * outputs)
        sums[rows] += factors[rows] @ table


def _runs(neurons: Neurons, rows: int, count: int) -> Iterator[tuple[Neurons, list[slice]]]:
    """Runs of neurons with their tiles of cells. The more rows of sums, the larger both must be."""
    run = min(max(128, rows), LONGEST_RUN, max(1, len(neurons.c)), max(16, 2**22 // rows))
    step = 64 * max(_TILE // run // 64, 1 if rows < 256 else 4)
    tiles = [slice(top, top + step) for top in range(0, count, step)]
    return ((neurons.take(slice(top, top + run)), tiles) for top in range(0, len(neurons.c), run))


def _tables(
    kernel: Any,
    count: int,
    a: Array,
    c: Array,
    cells: Cells,
    tile: slice,
    with_squares: bool = False,
) -> Array:
    centres, halves = (each[:, tile] for each in cells)
    rows = np.empty((2 + with_squares, len(a), centres.shape[1]))
    np.matmul(a, centres, out=rows[0])
    rows[0] += c[:, None]
    np.matmul(abs(a), halves, out=rows[1])
    if with_squares:
        np.matmul(a * a, _TYPICAL * halves * halves, out=rows[2])
    tables = np.empty((count, *rows.shape[1:]))
    kernel(rows.reshape(len(rows), -1), tables.reshape(count, -1))
    return tables
