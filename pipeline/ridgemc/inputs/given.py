"""Inputs that the user brings: an array, a `.npy` or `.csv` file, or a Zarr array."""

import hashlib
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from ridgemc import s3
from ridgemc.arrays import Array, power_of_two_below
from ridgemc.disk import reading
from ridgemc.errors import InputError, RunError
from ridgemc.folder import Folder
from ridgemc.inputs.base import MAX_COUNT, InputSet, InputsSpec
from ridgemc.inputs.table import read_table
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.spec import PathText

SENT_BYTES = 2**27  # up to this size inputs travel with the study; beyond it workers read them
_TABLES = (".csv", ".tsv", ".txt")


class Given(InputSet):
    """One input along the first axis of an array, with further axes flattened.

    `open_array` is called again for each block, so that no memory map outlives its block.
    """

    def __init__(self, open_array: Callable[[], Any], space: Space) -> None:
        self._open, self.dim = open_array, space.dim
        array = open_array()
        self.count = _count(array.shape, array.dtype, space.dim)
        self._held: Array | None = None
        if isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            self._hold(array)
        elif self.count * self.dim * 8 <= SENT_BYTES:
            self._hold(array[...])
        self._scan(space)

    def rows(self, start: int, stop: int) -> Array:
        if self._held is not None:
            return self._held[start:stop]
        try:
            return self._flat(self._open()[start:stop])
        except (OSError, ValueError) as error:
            raise RunError(
                f"inputs above {SENT_BYTES >> 20} MiB must be readable on every worker: {error}"
            ) from error

    def _hold(self, array: Array) -> None:
        self._held = self._flat(array)
        del self._open  # it may refer to a second copy

    def _flat(self, array: Array) -> Array:
        return np.array(array, np.float64, order="C").reshape(-1, self.dim)

    def _scan(self, space: Space) -> None:
        """One pass that checks every value, before any work starts."""
        digest, self.largest_square = hashlib.sha256(), 0.0
        step = power_of_two_below(2**21 // self.dim)
        for start in range(0, self.count, step):
            rows = self.rows(start, min(start + step, self.count))
            if not np.isfinite(rows).all():
                row, column = np.argwhere(~np.isfinite(rows))[0]
                place = f"input {start + row + 1}, column {column + 1}"
                raise InputError(f"{place} is {rows[row, column]}; all values must be finite")
            squares = space.squared_norms(rows)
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


def _open_zarr(location: str) -> Any:
    import zarr

    return zarr.open_array(location, mode="r")


def _local_opener(path: Path, dim: int) -> Callable[[], Any]:
    if path.is_dir():
        return partial(_open_zarr, str(path))
    if path.suffix.lower() == ".npy":
        return partial(np.lib.format.open_memmap, path, mode="r")
    if path.suffix.lower() in _TABLES:
        return partial(np.asarray, read_table(path, dim))
    path.stat()
    raise InputError("inputs must be a .npy file, a .csv file or a Zarr array")


def _remote_inputs(url: str, space: Space) -> Given:
    """A Zarr array is read where it lies, and a single file is fetched whole."""
    files, suffix = s3.connect(url), Path(url).suffix.lower()
    with s3.os_errors(), tempfile.TemporaryDirectory() as folder:
        if suffix not in (".npy", *_TABLES):
            return Given(partial(_open_zarr, url), space)
        if files.size(url) > SENT_BYTES:
            raise InputError(f"on object storage, inputs above {SENT_BYTES >> 20} MiB must be Zarr")
        copy = Path(folder, f"inputs{suffix}")
        copy.write_bytes(files.cat_file(url))
        return Given(partial(np.array, _local_opener(copy, space.dim)()), space)


class FileSpec(InputsSpec):
    path: PathText

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        location = self.path if s3.is_url(self.path) else folder.locate(self.path)
        with reading(location, RuntimeError):
            if isinstance(location, str):
                inputs = _remote_inputs(location, space)
            else:
                inputs = Given(_local_opener(location, space.dim), space)
        folder.digests[self.path] = inputs.digest
        return inputs


class ArraySpec(InputsSpec):
    """Stands for an array passed from Python, which no file can name."""

    values: Any = Field(exclude=True)

    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet:
        inputs = Given(partial(np.asarray, self.values), space)
        folder.digests[f"array of {Purpose(stream.address[0]).name.lower()}"] = inputs.digest
        return inputs
