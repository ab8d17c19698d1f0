"""Sums of smooth neurons in one or two dimensions, from their values at a few thousand nodes.

A box is cut into equal cells, on each of which a sum is interpolated at Chebyshev's points. The
cells are so small that the proved remainder is below rounding.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.polynomial import chebyshev

from ridgemc.common.arrays import Array, real_columns
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.kernels.compiler import compiled, given
from ridgemc.networks.kernels.lanes import Memory, Register, traced
from ridgemc.networks.kernels.taylor import derivative_size, largest_values
from ridgemc.networks.neurons import Neurons

ORDER, _LEBESGUE = 16, 2.8  # nodes along each axis of a cell, and their Lebesgue constant
_REMAINDER = 16  # in units of ε Σ ‖v_j‖ sup |β_j|, which may be at most _MOST_HEIGHT times S
_MOST_HEIGHT = 16
_MOST_COEFFICIENTS = 2**21
_FEWEST_INPUTS, _INPUTS_PER_NODE = 4096, 4
_READING_PAIRS = 100  # input-neuron pairs that take as long as one input's value of one sum
_NODES = chebyshev.chebpts1(ORDER)
_TRANSFORM = np.linalg.inv(chebyshev.chebvander(_NODES, ORDER - 1))


def may_suit(count: int, width: int, dim: int, activation: Activation) -> bool:
    """For so many inputs and neurons, whatever they are."""
    is_smooth = activation.is_boundable and not activation.degree
    return dim <= 2 and count >= _FEWEST_INPUTS and width >= 2 * _READING_PAIRS and is_smooth


class Interpolant(NamedTuple):
    low: Array
    scales: Array  # cells to a unit of x
    coefficients: Array  # (cells along x₀, along x₁, cuts × real columns, degree in x₁, in x₀)
    cuts: int
    dtype: np.dtype[Any]

    @classmethod
    def of(
        cls,
        neurons: Neurons,
        cuts: Sequence[int],
        activation: Activation,
        box: Array,
        some: Array,
        count: int,
    ) -> Interpolant | None:
        """Of the sums up to each cut, for `count` inputs in a box (2, d), of which it sees `some`.

        None if the dense kernel would be about as fast, or more accurate.
        """
        if (cells := cell_counts(neurons, cuts, activation, box, some, count)) is None:
            return None
        (low, high), (a, c, v) = box, neurons
        steps = (high - low) / cells
        axes = [
            ((np.arange(n)[:, None] + (1 + _NODES) / 2) * h).ravel()
            for n, h in zip(cells, steps, strict=True)
        ]
        nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        values = Evaluator(nodes, activation).prefix_sums(Neurons(a, c + a @ low, v), cuts)
        columns = real_columns(values.swapaxes(0, 1).reshape(len(nodes), -1))
        second = (cells[1], ORDER) if len(cells) == 2 else (1, 1)
        table = (
            columns.reshape(cells[0], ORDER, *second, -1).transpose(0, 2, 4, 3, 1) @ _TRANSFORM.T
        )
        table = _TRANSFORM @ table if len(cells) == 2 else table
        scales = np.divide(1, steps, out=np.zeros(len(steps)), where=steps > 0)
        return cls(low, scales, np.ascontiguousarray(table), len(cuts), values.dtype)

    def at(self, x: Array) -> Array:
        """(cuts, M, m)."""
        out = np.empty((self.cuts, len(x), self.coefficients.shape[2] // self.cuts))
        places = np.ascontiguousarray((x - self.low) * self.scales)
        _kernel()(places, self.coefficients, np.ones((3, ORDER)), out)
        return out.view(self.dtype)


@np.errstate(all="ignore")
def cell_counts(
    neurons: Neurons,
    cuts: Sequence[int],
    activation: Activation,
    box: Array,
    some: Array,
    count: int,
) -> list[int] | None:
    """Along a cell's side h, the remainder is at most 2 sup |β⁽ⁿ⁾| (|a| h / 4)ⁿ / n!."""
    (a, c, v), (low, high), ends = neurons, box.astype(float), np.array(cuts) - 1
    columns = len(cuts) * v.shape[1] * (1 + (activation.is_complex or v.dtype.kind == "c"))
    if len(c) * (12 + v.shape[1]) < 24 * _READING_PAIRS * columns:
        return None
    if ((high > low) & (high - low < 1e-290)).any():  # 1 / h would overflow
        return None
    sizes, spans = np.linalg.norm(v, axis=1), abs(a) * (high - low)
    reach = abs(c + a @ (low / 2 + high / 2)) + spans.sum(axis=1) / 2
    heights = (sizes * largest_values(activation.name, reach)).cumsum()[ends]
    seen = (abs(activation(some @ a.T + c)) * sizes).cumsum(axis=1)[:, ends].max(axis=0)
    factor = 2 * derivative_size(activation.name, ORDER) / math.factorial(ORDER) * (1 + _LEBESGUE)
    remainders = factor * (sizes[:, None] * (spans / 4) ** ORDER).cumsum(axis=0)[ends]
    allowed = _REMAINDER * np.finfo(float).eps * heights[:, None]
    cells = np.ceil((remainders / allowed).max(axis=0) ** (1 / ORDER)).clip(1)
    nodes = np.prod(cells * ORDER)
    is_cheap = nodes * _INPUTS_PER_NODE <= count and nodes * columns <= _MOST_COEFFICIENTS
    return (
        cells.astype(int).tolist() if is_cheap and (heights <= _MOST_HEIGHT * seen).all() else None
    )


def _contract(coefficients: Memory, i: Any, j: Any, column: Any, chebyshevs: Memory) -> None:
    """Leave the terms for each degree in x₀ in the last row."""
    total = Register(chebyshevs.spread(0, 0).filled(0))
    for degree in coefficients.axis(3):
        total.value += coefficients.load(i, j, column, degree, 0) * chebyshevs.spread(1, degree)
    chebyshevs.store(total.value * chebyshevs.load(0, 0), 2, 0)


@cache
def _kernel() -> Any:
    contract = traced(_contract, ORDER)

    def interpolate(places: Array, coefficients: Array, chebyshevs: Array, out: Array) -> None:
        last = places.shape[1] - 1
        for row in range(len(places)):
            i = min(max(int(places[row, 0]), 0), coefficients.shape[0] - 1)
            j = min(max(int(places[row, last]), 0), coefficients.shape[1] - 1)
            s, t = 2 * (places[row, 0] - i) - 1, 2 * (places[row, last] - j) - 1
            chebyshevs[0, 1], chebyshevs[1, 1] = s, t
            for n in range(2, ORDER):  # by halves, so that few steps wait for each other
                for axis, odd in enumerate((s, t)):
                    product = 2 * chebyshevs[axis, n // 2] * chebyshevs[axis, n - n // 2]
                    chebyshevs[axis, n] = product - (odd if n % 2 else 1)
            for cut in range(len(out)):
                for k in range(out.shape[2]):
                    contract(coefficients, i, j, cut * out.shape[2] + k, chebyshevs)
                    total = 0.0
                    for n in range(ORDER - 1, -1, -1):
                        total += chebyshevs[2, n]
                    out[cut, row, k] = total

    real = types.float64
    return compiled(
        interpolate, (given(real, 2), given(real, 5), real[:, ::1], real[:, :, ::1]), ""
    )
