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
from ridgemc.inputs.layout import Columns
from ridgemc.inputs.table import read_table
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


def names_or_numbers(value: Any) -> Any:
    if value is None:
        return None
    listed = list(value) if isinstance(value, list | tuple | range) else [value]
    are_numbers = all(type(each) is int and each > 0 for each in listed)
    if not (listed and (are_numbers or all(isinstance(each, str) for each in listed))):
        raise ValueError(f"must list names, or numbers that count from 1, not {value!r:.60}")
    if len(set(listed)) < len(listed):
        raise ValueError("must not list a column twice")
    return listed


HeaderLines = Annotated[bool | int | None, BeforeValidator(_true_false_or_count)]
ColumnList = Annotated[list[str] | list[int] | None, BeforeValidator(names_or_numbers)]


class FileSpec(InputsSpec):
    path: PathText
    header: HeaderLines = None
    columns: ColumnList = None

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        return self.read(space, folder)

    def own_space(self, folder: Folder) -> Space:
        return Space(self.read(None, folder).dim)

    def read(self, space: Space | None, folder: Folder, outputs: Columns = None) -> Given:
        """With `outputs`, those columns of a table come last."""
        location = self.path if s3.is_url(self.path) else folder.locate(self.path)
        with reading(location, RuntimeError, TypeError):
            if not self.is_table and outputs:
                raise InputError("`path` must be a .csv, .tsv or .txt table; or give `x` and `y`")
            if not self.is_table and (self.header, self.columns) != (None, None):
                raise InputError("`header` and `columns` apply only to .csv, .tsv and .txt tables")
            if isinstance(location, str):
                inputs = self._remote(location, space, outputs)
            else:
                inputs = self._local(location, space, outputs)
        folder.digests[self.path] = inputs.digest
        return inputs

    def read_with_outputs(self, folder: Folder, outputs: Any) -> tuple[Given, Given]:
        """A table's inputs, and its column or list of columns `outputs`."""
        table = self.read(None, folder, listed := names_or_numbers(outputs))
        x, y = np.hsplit(table.rows(0, table.count), [-len(listed)])
        y = y if isinstance(outputs, list | tuple) else y[:, 0]
        return Given(lambda: x, None, self.path), Given(lambda: y, None, self.path)

    @property
    def is_table(self) -> bool:
        return Path(self.path).suffix.lower() in (".csv", ".tsv", ".txt")

    def _local(self, path: Path, space: Space | None, outputs: Columns) -> Given:
        if path.is_dir():
            return self._zarr(path.as_posix(), space)
        if path.suffix.lower() == ".npy":
            return Given(partial(np.lib.format.open_memmap, path, mode="r"), space, self.path)
        if self.is_table:
            dim = space.dim if space else None
            table, header = read_table(path, dim, self.header, self.columns, outputs)
            table = table[:, 0] if table.shape[1] == 1 and not space else table
            return Given(lambda: table, space, self.path, header)
        path.stat()
        raise InputError("inputs must be a .npy file, a .csv file or a Zarr array")

    def _remote(self, url: str, space: Space | None, outputs: Columns) -> Given:
        """A Zarr array is read where it lies, and a single file is fetched whole."""
        files, suffix = s3.connect(url), Path(url).suffix.lower()
        with s3.os_errors(), tempfile.TemporaryDirectory() as folder:
            if suffix != ".npy" and not self.is_table:
                return self._zarr(url, space)
            if files.size(url) > SENT_BYTES:
                limit = f"{SENT_BYTES >> 20} MiB"
                raise InputError(f"on object storage, inputs above {limit} must be Zarr")
            fetched = Path(folder, f"inputs{suffix}")
            fetched.write_bytes(files.cat_file(url))
            if self.is_table:
                return self._local(fetched, space, outputs)
            return Given(
                lambda: np.array(np.lib.format.open_memmap(fetched, "r")), space, self.path
            )

    def _zarr(self, location: str, space: Space | None) -> Given:
        header = zarr_header(location, space.dim) if space else None
        return Given(partial(_open_zarr, location), space, self.path, header)


class ArraySpec(InputsSpec):
    """Stands for an array passed from Python, which no file can name."""

    values: Any = Field(exclude=True)

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        source = f"array of {Purpose(stream.address[0]).name.lower()}"
        return Given.of_array(self.values, space, source, folder)

    def own_space(self, folder: Folder) -> Space:
        return Space(math.prod(np.shape(self.values)[1:]))
