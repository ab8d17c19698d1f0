"""Fitting points in shards for tasks, and in blocks within each."""

from collections.abc import Iterator

from ridgemc.common.arrays import Array
from ridgemc.inputs.base import InputSet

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
