"""The `sobol` sampler: Sobol' points under Matoušek's linear scramble and a digital shift.

SciPy's engine reaches a block in linear time, so only its table of Joe and Kuo's direction
numbers is used. Here a block of 2^k points starts after O(log start) exclusive ors.
"""

from functools import cache
from importlib import resources

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.sampling.point_sets import PointSet
from ridgemc.sampling.streams import Stream

COLUMNS = 1024  # later coordinates gain nothing from the net, and are independent draws
BITS = 32  # of a point's index


class Sobol(PointSet):
    dimension = COLUMNS

    def points(self, stream: Stream, rows: range, columns: range) -> Array:
        numbers = direction_numbers()[columns.start : columns.stop]
        return _scrambled(numbers, stream, rows.start, len(rows))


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
