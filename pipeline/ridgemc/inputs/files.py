"""`kind = "file"`: which reader a file gets."""

import logging
import re
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from ridgemc.common import s3
from ridgemc.common.arrays import Array
from ridgemc.common.decoding import DecodedZarr
from ridgemc.common.disk import reading
from ridgemc.common.folder import Folder
from ridgemc.common.spec import PathText
from ridgemc.errors import InputError
from ridgemc.inputs import archives, given
from ridgemc.inputs.base import InputSet, InputsSpec
from ridgemc.inputs.columns import Header
from ridgemc.inputs.given import Given
from ridgemc.inputs.labelled import zarr_header
from ridgemc.inputs.layout import Columns
from ridgemc.inputs.parquet import Parquet
from ridgemc.inputs.table import read_table
from ridgemc.inputs.totals import refuse_totals
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Stream

_log = logging.getLogger(__name__)
_TEXT, _PARQUET = (".csv", ".tsv", ".txt"), (".parquet", ".pq")
_NAMED = re.compile(r"(.+\.(?:npz|nc4?)):(.+)", re.IGNORECASE)


_Source = tuple[Callable[[], Any], Header | None]  # what opens an array, and its columns' names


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
        file = self._file
        location = file if s3.is_url(file) else folder.locate(file)
        with reading(location, RuntimeError, TypeError):
            if not self.is_table and outputs:
                raise InputError(
                    "`path` must be a text or Parquet table; or give `x` and `y`, "
                    "with the inputs stacked into one array of rows"
                )
            if self._suffix not in _TEXT and self.header is not None:
                raise InputError("`header` and `columns` apply only to .csv, .tsv and .txt tables")
            if not self.is_table and self.columns is not None:
                raise InputError("`header` and `columns` apply only to tables")
            if isinstance(location, str):
                opener, header = self._remote(location, space, outputs)
            else:
                opener, header = self._local(location, space, outputs)
            with s3.os_errors() if isinstance(location, str) else nullcontext():
                inputs = Given(opener, space, self.path, header)
                if self.is_table:
                    refuse_totals(inputs)
        folder.protect(file)
        folder.digests[self.path] = inputs.digest
        return inputs

    def read_with_outputs(self, folder: Folder, outputs: Any) -> tuple[Given, Given]:
        """A table's inputs, and its column or list of columns `outputs`."""
        table = self.read(None, folder, listed := names_or_numbers(outputs))
        if not self.columns and table.header.rows:  # so that a stray column shows
            names = table.header.rows[-1][: -len(listed)]
            _log.info("%s: the inputs are %.200s", self.path, ", ".join(names))
        last = slice(-len(listed), None) if isinstance(outputs, list | tuple) else -1
        x, y = (_SomeColumns(table, each) for each in (slice(-len(listed)), last))
        return Given(lambda: x, None, self.path), Given(lambda: y, None, self.path)

    @property
    def is_table(self) -> bool:
        return self._suffix in (*_TEXT, *_PARQUET)

    @property
    def _file(self) -> str:
        """Without the name of an array in it."""
        return named[1] if (named := _NAMED.fullmatch(self.path)) else self.path

    @property
    def _suffix(self) -> str:
        return Path(self._file).suffix.lower()

    def _local(self, path: Path, space: Space | None, outputs: Columns) -> _Source:
        dim, name = space.dim if space else None, self.path[len(self._file) + 1 :]
        if self._suffix in _PARQUET:
            parquet = Parquet(path, dim, self.columns, outputs)
            return lambda: parquet, parquet.header
        if path.is_dir():
            return _zarr(path.as_posix(), dim)
        if self._suffix == ".npy":
            return partial(np.lib.format.open_memmap, path, mode="r"), None
        if self._suffix == ".npz":
            return partial(archives.npz_member, path, name), None
        if self._suffix in (".nc", ".nc4"):
            variable = archives.NetcdfVariable(path, name, dim)
            return lambda: variable, variable.header
        if self.is_table:
            table, header = read_table(path, dim, self.header, self.columns, outputs)
            table = table[:, 0] if table.shape[1] == 1 and not space else table
            return lambda: table, header
        path.stat()
        raise InputError("inputs must be a .npy file, a .csv file, .npz, .parquet, .nc or Zarr")

    def _remote(self, url: str, space: Space | None, outputs: Columns) -> _Source:
        """A Zarr array is read where it lies, and a single file is fetched whole."""
        files = s3.connect(url)
        with s3.os_errors(), tempfile.TemporaryDirectory() as folder:
            if self._suffix not in (".npy", ".npz", ".nc", ".nc4") and not self.is_table:
                return _zarr(url, space.dim if space else None)
            if files.size(url) > given.SENT_BYTES:
                limit = f"{given.SENT_BYTES >> 20} MiB"
                raise InputError(f"on object storage, inputs above {limit} must be Zarr")
            fetched = Path(folder, f"inputs{self._suffix}")
            fetched.write_bytes(files.cat_file(url))
            opener, header = self._local(fetched, space, outputs)
            whole = np.ma.array(opener()[...], copy=True, subok=False)
            return lambda: whole, header


def _zarr(location: str, dim: int | None) -> _Source:
    return partial(_open_zarr, location), zarr_header(location, dim) if dim else None


class _SomeColumns:
    def __init__(self, table: Given, columns: slice | int) -> None:
        self._table, self._columns, first = table, columns, table.rows(0, 1)[:, columns]
        self.shape, self.dtype = (table.count, *first.shape[1:]), first.dtype

    def __getitem__(self, rows: Any) -> Array:
        start, stop, _ = (slice(None) if rows is ... else rows).indices(self.shape[0])
        return self._table.rows(start, stop)[:, self._columns]
