"""Fitting points in shards for tasks, and in blocks within each."""

from collections.abc import Iterator

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.inputs.base import InputSet
from ridgemc.sampling.streams import Stream

BLOCK_ROWS, _MOST_SHARDS = 2048, 64


def shards_of(points: InputSet) -> list[range]:
    """They fix the order of addition, so they depend on the number of points alone."""
    rows = range(points.count)
    step = BLOCK_ROWS * -(-len(rows) // (BLOCK_ROWS * _MOST_SHARDS))
    return [rows[top : top + step] for top in rows[::step]]


def blocks_in(points: InputSet, shard: range) -> Iterator[tuple[int, Array]]:
    """Each block's first row number, and its rows."""
    for top in shard[::BLOCK_ROWS]:
        yield top, points.rows(top, min(top + BLOCK_ROWS, shard.stop))


def chosen_in(
    points: InputSet, shard: range, count: int, stream: Stream
) -> Iterator[tuple[int, Array, Array]]:
    """Those blocks that hold any of `count` random points of the set, with their places there."""
    drawn = np.sort(stream.generator().choice(points.count, count, replace=False))
    for top, x in blocks_in(points, shard):
        if (chosen := drawn[slice(*drawn.searchsorted([top, top + len(x)]))] - top).size:
            yield top, x, chosen
