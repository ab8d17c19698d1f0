"""Inputs that the user brings: an array, a `.npy` file, a table or a Zarr array."""

import copy
import hashlib
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from ridgemc.common import s3
from ridgemc.common.arrays import Array, plain_array, power_of_two_below
from ridgemc.common.decoding import DecodedZarr
from ridgemc.common.disk import reading
from ridgemc.common.folder import Folder
from ridgemc.common.spec import PathText
from ridgemc.errors import InputError, RunError
from ridgemc.inputs.base import MAX_COUNT, InputSet, InputsSpec
from ridgemc.inputs.columns import Header
from ridgemc.inputs.labelled import array_header, zarr_header
from ridgemc.inputs.table import read_table
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Purpose, Stream

SENT_BYTES = 2**27  # up to this size inputs travel with the study; beyond it workers read them


class Given(InputSet):
    """One input along the first axis of an array, with further axes flattened.

    `open_array` is called again for each block, so that no memory map outlives its block.
    `source` is the name under which the digest is on record.
    """

    def __init__(
        self, open_array: Callable[[], Any], space: Space, source: str, header: Header | None = None
    ) -> None:
        self._open, self._space, self.dim = open_array, space, space.dim
        self.source, self.header = source, header or Header()
        self._order: list[int] | None = None
        self._reordered: dict[tuple[int, ...], Given] = {}
        array = open_array()
        self.count = _count(array.shape, array.dtype, space.dim)
        self._held: Array | None = None
        if isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            self._hold(array)
        elif self.count * self.dim * 8 <= SENT_BYTES:
            self._hold(array[...])
        self._scan()

    def rows(self, start: int, stop: int) -> Array:
        rows = self._stored_rows(start, stop)
        return rows if self._order is None else rows.take(self._order, axis=1)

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
        flat = np.array(array, np.float64, order="C")
        if np.ma.is_masked(array):
            flat[np.ma.getmaskarray(array)] = np.nan
        return flat.reshape(-1, self.dim)

    def _scan(self) -> None:
        """One pass that checks every value, before any work starts."""
        digest, self.largest_square = hashlib.sha256(), 0.0
        step = power_of_two_below(2**21 // self.dim)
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


def _open_zarr(location: str) -> DecodedZarr:
    import zarr

    return DecodedZarr(zarr.open_array(location, mode="r"))


def _true_false_or_count(value: Any) -> Any:
    if not (value is None or value is False or (isinstance(value, int) and value > 0)):
        raise ValueError(f"must be true, false or the number of lines to skip, not {value!r:.60}")
    return value


def _names_or_numbers(value: Any) -> Any:
    if value is None:
        return None
    listed = list(value) if isinstance(value, list | tuple | range) else [value]
    are_numbers = all(type(each) is int and each > 0 for each in listed)
    if not (listed and (are_numbers or all(isinstance(each, str) for each in listed))):
        raise ValueError(f"must list names, or numbers that count from 1, not {value!r:.60}")
    if len(set(listed)) < len(listed):
        raise ValueError("must not list a column twice")
    return listed


class FileSpec(InputsSpec):
    path: PathText
    header: Annotated[bool | int | None, BeforeValidator(_true_false_or_count)] = None
    columns: Annotated[list[str] | list[int] | None, BeforeValidator(_names_or_numbers)] = None

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        location = self.path if s3.is_url(self.path) else folder.locate(self.path)
        with reading(location, RuntimeError, TypeError):
            if not self._is_table and (self.header, self.columns) != (None, None):
                raise InputError("`header` and `columns` apply only to .csv, .tsv and .txt tables")
            if isinstance(location, str):
                inputs = self._remote(location, space)
            else:
                inputs = self._local(location, space)
        folder.digests[self.path] = inputs.digest
        return inputs

    @property
    def _is_table(self) -> bool:
        return Path(self.path).suffix.lower() in (".csv", ".tsv", ".txt")

    def _local(self, path: Path, space: Space) -> Given:
        if path.is_dir():
            return self._zarr(path.as_posix(), space)
        if path.suffix.lower() == ".npy":
            return Given(partial(np.lib.format.open_memmap, path, mode="r"), space, self.path)
        if self._is_table:
            table, header = read_table(path, space.dim, self.header, self.columns)
            return Given(lambda: table, space, self.path, header)
        path.stat()
        raise InputError("inputs must be a .npy file, a .csv file or a Zarr array")

    def _remote(self, url: str, space: Space) -> Given:
        """A Zarr array is read where it lies, and a single file is fetched whole."""
        files, suffix = s3.connect(url), Path(url).suffix.lower()
        with s3.os_errors(), tempfile.TemporaryDirectory() as folder:
            if suffix != ".npy" and not self._is_table:
                return self._zarr(url, space)
            if files.size(url) > SENT_BYTES:
                limit = f"{SENT_BYTES >> 20} MiB"
                raise InputError(f"on object storage, inputs above {limit} must be Zarr")
            fetched = Path(folder, f"inputs{suffix}")
            fetched.write_bytes(files.cat_file(url))
            if self._is_table:
                return self._local(fetched, space)
            return Given(
                lambda: np.array(np.lib.format.open_memmap(fetched, "r")), space, self.path
            )

    def _zarr(self, location: str, space: Space) -> Given:
        return Given(
            partial(_open_zarr, location), space, self.path, zarr_header(location, space.dim)
        )


class ArraySpec(InputsSpec):
    """Stands for an array passed from Python, which no file can name."""

    values: Any = Field(exclude=True)

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        source = f"array of {Purpose(stream.address[0]).name.lower()}"
        values = plain_array(self.values, "the array")
        inputs = Given(lambda: values, space, source, array_header(self.values, space.dim))
        folder.digests[source] = inputs.digest
        return inputs
