"""A network as a polynomial on each of many cells x = centre + half ∘ t, with all |t_k| ≤ 1.

Arrays have the cells along their last axis, in a multiple of `LANES`. Neurons' coefficients are
added up before any absolute value is taken, so what cancels in the network cancels here.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.on_cells import GROUP, LANES, relu_kernel, series_kernel
from ridgemc.networks.kernels.packing import aligned
from ridgemc.networks.monomials import Monomials, monomials
from ridgemc.networks.neurons import Neurons

LONGEST_RUN = 170 * GROUP  # of neurons that are added up one after the other


class Cells(NamedTuple):
    centres: Array  # (dim, cells)
    halves: Array


def smooth(
    neurons: Neurons, name: str, basis: Monomials, cells: Cells
) -> tuple[Array, Array, Array]:
    """Taylor coefficients (monomials, outputs, cells), the rest's bound, and each axis's share."""
    outputs, count = neurons.v.shape[1], cells.centres.shape[1]

    def factors(a: Array, v: Array) -> list[Array]:
        shares = np.vstack([np.ones(len(a)), abs(a.T) / (abs(a).sum(axis=1) + 1e-300)])
        return [*weighted_powers(basis, a, v), shares * np.linalg.norm(v, axis=1)]

    sums = _summed(series_kernel(name, basis.order), neurons, factors, cells, basis.count * outputs)
    coefficients, rests = np.split(sums, [basis.count * outputs])
    scales = basis.at(cells.halves)[:, None]
    return coefficients.reshape(-1, outputs, count) * scales, rests[0], rests[1:] * cells.halves


def relu(neurons: Neurons, cells: Cells) -> tuple[Array, Array]:
    """Coefficients of the tangent, and of a quadratic that bounds the distance from it."""
    (dim, count), outputs = cells.centres.shape, neurons.v.shape[1]
    linear, quadratic = monomials(dim, 1), monomials(dim, 2)

    def factors(a: Array, v: Array) -> list[Array]:
        sizes = np.linalg.norm(v, axis=1, keepdims=True)
        return [*weighted_powers(linear, a, v), *weighted_powers(quadratic, a, sizes)]

    sums = _summed(relu_kernel(), neurons, factors, cells, linear.count * outputs + quadratic.count)
    tangent, slack = np.split(sums, [linear.count * outputs])
    scales = quadratic.at(cells.halves)
    return tangent.reshape(-1, outputs, count) * scales[: linear.count, None], slack * scales


def weighted_powers(basis: Monomials, a: Array, v: Array) -> list[Array]:
    """For each n, the coefficients of v (a · t)ⁿ: (monomials × outputs, neurons)."""
    powers = basis.at(np.ascontiguousarray(a.T))[:, None]
    powers *= basis.multinomials[:, None, None]
    terms = np.multiply(powers, v.T, out=powers if v.shape[1] == 1 else None)
    return [terms[rows].reshape(-1, len(a)) for rows in basis.degrees]


def _summed(
    kernel: Any,
    neurons: Neurons,
    factors: Callable[[Array, Array], list[Array]],
    cells: Cells,
    rows: int,
) -> Array:
    """Σ_j factors_j × the kernel's results for neuron j: (about so many rows, cells)."""
    dim, count = cells.centres.shape
    panels = np.array(cells).reshape(2, dim, -1, LANES).transpose(2, 1, 0, 3).copy()
    run, total = min(LONGEST_RUN, GROUP * max(3, 2**17 // rows)), np.zeros(1)
    for top in range(0, len(neurons.c), run):
        some = neurons.take(slice(top, top + run))
        a, c, v = (np.concatenate([each, 0 * each[[0] * (-len(each) % GROUP)]]) for each in some)
        blocks = [each.reshape(len(each), -1, GROUP).swapaxes(0, 1) for each in factors(a, v)]
        edges = np.cumsum([0, *(each.shape[1] for each in blocks)])
        grouped = np.concatenate(blocks, axis=1, out=np.empty((len(c) // GROUP, edges[-1], GROUP)))
        places = np.stack(np.broadcast_arrays(a, c[:, None]), axis=2).reshape(-1, GROUP, dim, 2)
        sums = aligned((len(panels), edges[-1], LANES), np.dtype(float))
        sums[...] = 0
        kernel(np.ascontiguousarray(places), grouped, edges, panels, sums)
        total = np.add(sums, total, out=sums)
    return total.swapaxes(0, 1).reshape(-1, count)
