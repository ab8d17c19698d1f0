"""Inputs that the user brings: an array, here or in a file."""

import copy
import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from ridgemc.common.arrays import Array, plain_array
from ridgemc.common.folder import Folder
from ridgemc.errors import InputError, RunError
from ridgemc.inputs.base import MAX_COUNT, InputSet, InputsSpec, rows_at_once
from ridgemc.inputs.columns import Header
from ridgemc.inputs.labelled import array_header
from ridgemc.inputs.totals import refuse_summary_labels, refuse_totals
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Purpose, Stream

SENT_BYTES = 2**27  # up to this size inputs travel with the study; beyond it workers read them


class Given(InputSet):
    """One input along the first axis of an array, with further axes flattened.

    `open_array` is called again for each block, so that no memory map outlives its block.
    `source` is the name under which the digest is on record. Without a space it takes rows of any
    length, which may be complex, as a target's values are.
    """

    def __init__(
        self,
        open_array: Callable[[], Any],
        space: Space | None,
        source: str,
        header: Header | None = None,
    ) -> None:
        array = open_array()
        self._open, self._space = open_array, space or Space(math.prod(array.shape[1:]))
        self.source, self.header, self.dim = source, header or Header(), self._space.dim
        self._order: list[int] | None = None
        self._reordered: dict[tuple[int, ...], Given] = {}
        self.is_flat = len(array.shape) < 2
        self._dtype = complex if array.dtype.kind == "c" and not space else float
        self.count = _count(
            array.shape, np.dtype(float) if self._dtype is complex else array.dtype, self.dim
        )
        self._held: Array | None = None
        if isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            self._hold(array)
        elif self.count * self.dim * 8 <= SENT_BYTES:
            self._hold(array[...])
        self._scan()

    @classmethod
    def of_array(cls, values: Any, space: Space | None, source: str, folder: Folder) -> "Given":
        array = plain_array(values, "the array")
        header = array_header(values, space.dim if space else math.prod(array.shape[1:]))
        inputs = cls(lambda: array, space, source, header)
        if hasattr(values, "columns"):
            refuse_summary_labels(getattr(values, "index", ()))
            refuse_totals(inputs)
        folder.digests[source] = inputs.digest
        return inputs

    def in_space(self, space: Space) -> "Given":
        """Rows that were read without one, as inputs."""
        if self._dtype is complex:
            raise InputError("inputs must be real numbers, not complex ones")
        twin = copy.copy(self)
        if space.weights is not None:
            twin._space = space
            twin._scan()
        return twin

    def rows(self, start: int, stop: int) -> Array:
        rows = self._stored_rows(start, stop)
        return rows if self._order is None else rows.take(self._order, axis=1)

    def extent(self) -> Array | None:
        return self._extent

    def reordered(self, order: list[int]) -> "Given":
        """The same inputs with their columns in this order."""
        if order == sorted(order):
            return self
        if tuple(order) not in self._reordered:
            twin = copy.copy(self)
            twin.header, twin._order, twin._reordered = self.header.taken(order), order, {}
            twin._scan()
            self._reordered[tuple(order)] = twin
        return self._reordered[tuple(order)]

    def _stored_rows(self, start: int, stop: int) -> Array:
        if self._held is not None:
            return self._held[start:stop]
        try:
            return self._flat(self._open()[start:stop])
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise RunError(
                f"inputs above {SENT_BYTES >> 20} MiB must be readable on every worker: {error}"
            ) from error

    def _hold(self, array: Array) -> None:
        self._held = self._flat(array)
        del self._open  # it may refer to a second copy

    def _flat(self, array: Array) -> Array:
        flat = np.array(array, self._dtype, order="C")
        if np.ma.is_masked(array):
            flat[np.ma.getmaskarray(array)] = np.nan
        return flat.reshape(-1, self.dim)

    def _scan(self) -> None:
        """One pass that checks every value, before any work starts."""
        digest, self.largest_square = hashlib.sha256(), 0.0
        step, ends = rows_at_once(self.dim), []
        for start in range(0, self.count, step):
            rows = self.rows(start, min(start + step, self.count))
            if not np.isfinite(rows).all():
                row, column = np.argwhere(~np.isfinite(rows))[0]
                place = f"input {start + row + 1}, column {column + 1}"
                value = "nan or marked as missing" if np.isnan(rows[row, column]) else "infinite"
                raise InputError(f"{place} is {value}; fill it in, or remove that input")
            squares = self._space.squared_norms(rows)
            if squares.max() > self.largest_square:
                self.largest_square, self.farthest = squares.max(), start + int(squares.argmax())
            digest.update(rows.data)
            ends += [[[each.min(), each.max()] for each in rows.T]] if self.dim <= 2 else []
        self._extent = np.array([np.min(ends, (0, 2)), np.max(ends, (0, 2))]) if ends else None
        self.digest = digest.hexdigest()


def _count(shape: tuple[int, ...], dtype: np.dtype[Any], dim: int) -> int:
    if dtype.kind not in "biuf":
        raise InputError(f"inputs must be real numbers, not {dtype}")
    if not math.prod(shape):
        raise InputError(f"there are no inputs: the shape is {shape}")
    if len(shape) < 2 and math.prod(shape) == dim:
        return 1
    if not shape or math.prod(shape[1:]) != dim:
        raise InputError(f"the shape is {shape}, but the measure takes inputs of dimension {dim}")
    if shape[0] > MAX_COUNT:
        raise InputError(f"there are {shape[0]:,} inputs, and the limit is {MAX_COUNT:,}")
    return shape[0]


class ArraySpec(InputsSpec):
    """Stands for an array passed from Python, which no file can name."""

    values: Any = Field(exclude=True)

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        source = f"array of {Purpose(stream.address[0]).name.lower()}"
        return Given.of_array(self.values, space, source, folder)

    def own_space(self, folder: Folder) -> Space:
        return Space(math.prod(np.shape(self.values)[1:]))
