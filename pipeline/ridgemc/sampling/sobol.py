"""The `sobol` sampler: Sobol' points under Matoušek's linear scramble and a digital shift.

SciPy's engine reaches a block in linear time, so only its table of Joe and Kuo's direction
numbers is used. Here a block of 2^k points starts after O(log start) exclusive ors.
"""

from __future__ import annotations

from functools import cache
from importlib import resources

import numpy as np

from ridgemc.arrays import Array
from ridgemc.sampling.sources import Source
from ridgemc.sampling.streams import Stream

COLUMNS = 1024  # later coordinates gain nothing from the net, and are independent draws
BITS = 32  # of a point's index


class Sobol(Source):
    """Blocks must start at a multiple of a power of two that is at least their length."""

    def __init__(self, stream: Stream, start: int, count: int) -> None:
        super().__init__(stream, start, count)
        self._column = 0
        self._length = count
        self._rows: Array | slice = slice(None)

    def uniforms(self, columns: int) -> Array:
        first, self._column = self._column, self._column + columns
        numbers = direction_numbers()[first : self._column]
        points = _scrambled(numbers, self._next_stream(), self._start, self._length)[self._rows]
        if len(numbers) == columns:
            return points
        return np.hstack([points, self.independent().uniforms(columns - len(numbers))])

    def normals(self, columns: int) -> Array:
        from scipy.special import ndtri

        in_net = min(columns, max(0, COLUMNS - self._column))
        normals = np.asarray(ndtri(self.uniforms(in_net)))
        if in_net == columns:
            return normals
        return np.hstack([normals, self.independent().normals(columns - in_net)])

    def gammas(self, shape: float) -> Array:
        from scipy.special import gammaincinv

        return np.asarray(gammaincinv(shape, self.uniforms(1)[:, 0]))

    def branch(self, number: int, rows: Array) -> Source:
        # Branches own different rows, so each can have the best of the remaining coordinates.
        branch = Sobol(self._stream.child(0, number), self._start, int(rows.sum()))
        branch._column, branch._length = self._column, self._length
        branch._rows = np.arange(self._length)[self._rows][rows]
        return branch


@cache
def direction_numbers() -> Array:
    """(COLUMNS, BITS) binary fractions, with the leading digit in the top bit of 64."""
    table = resources.files("scipy") / "stats" / "_sobol_direction_numbers.npz"
    with table.open("rb") as file, np.load(file) as arrays:
        polynomials, initial = arrays["poly"][:COLUMNS], arrays["vinit"][:COLUMNS]
    degrees = np.frexp(polynomials)[1] - 1
    numbers = np.zeros((COLUMNS, BITS), np.int64)
    numbers[:, : initial.shape[1]] = initial
    numbers[0] = 1
    for bit in range(1, BITS):
        rows = np.flatnonzero((degrees > 0) & (degrees <= bit))
        degree = degrees[rows]
        value = numbers[rows, bit - degree]
        for back in range(1, degree.max() + 1):
            tapped = (back <= degree) & (polynomials[rows] >> np.maximum(degree - back, 0))
            value ^= tapped * (numbers[rows, bit - back] << back)
        numbers[rows, bit] = value
    return np.asarray(numbers.astype(np.uint64) << np.arange(63, 63 - BITS, -1, dtype=np.uint64))


def _scrambled(numbers: Array, stream: Stream, start: int, count: int) -> Array:
    noise = stream.generator().integers(2**64, size=(len(numbers), BITS + 1), dtype=np.uint64)
    bits = (start + count - 1).bit_length()
    digits = np.uint64(1) << np.arange(63, 63 - bits, -1, dtype=np.uint64)
    # Column b of a random lower-triangular matrix with a unit diagonal, as one word.
    matrix = digits | (noise[:, :bits] & (digits - np.uint64(1)))
    has_digit = (numbers[:, :bits, None] & digits) != 0
    steps = np.bitwise_xor.reduce(has_digit * matrix[:, None], axis=2).T

    points = np.empty((count, len(numbers)), np.uint64)
    set_in_start = [bit for bit in range(bits) if start >> bit & 1]
    points[:1] = noise[:, BITS] ^ np.bitwise_xor.reduce(steps[set_in_start], axis=0)
    for bit in range((count - 1).bit_length()):
        later = points[2**bit : 2 ** (bit + 1)]
        np.bitwise_xor(points[: len(later)], steps[bit], out=later)
    # The middle of a cell is never 0 or 1, where the normal quantile is infinite.
    return np.asarray(((points >> np.uint64(12)).view(np.int64) + 0.5) * 2.0**-52)
