"""Hashes of rows, which find equal ones, and split data whatever its order."""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.sampling.streams import Stream


def row_keys(rows: Array) -> Array:
    """A 64-bit hash of each row."""
    bits = (rows + 0.0).view(np.uint64)  # the sum turns −0 into 0
    factors = Stream(0).generator().integers(2**64, size=rows.shape[1], dtype=np.uint64)
    return np.asarray((bits ^ bits >> 32) @ (factors | 1))


def random_share(keys: Array, share: float, generator: np.random.Generator) -> Array:
    """A mask of this share of the different keys, and of all their copies."""
    different, places = np.unique(keys, return_inverse=True)
    count = min(max(round(share * len(different)), 2), len(different) - 1)
    return np.asarray(generator.permutation(len(different))[places] < count)
