"""A Parquet table, read one group of rows at a time."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError, require_extra, suggestion
from ridgemc.inputs.columns import LABELLED_ROWS, Header, is_index_name
from ridgemc.inputs.layout import Columns
from ridgemc.inputs.totals import refuse_summary_labels


class Parquet:
    """The listed `columns`, or all but the index that pandas wrote; and then `outputs`."""

    dtype = np.dtype(float)

    def __init__(self, path: Path, dim: int | None, columns: Columns, outputs: Columns) -> None:
        require_extra("parquet", "pyarrow")
        from pyarrow import parquet, types

        if path.is_dir():
            raise InputError("it is a folder; write the table as one file")
        with parquet.ParquetFile(path) as file:
            schema, groups = (
                file.schema_arrow,
                map(file.metadata.row_group, range(file.num_row_groups)),
            )
            self._starts = np.cumsum([0, *(each.num_rows for each in groups)])
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            labels = _first_labels(file, index[0]) if len(index) == 1 and self._starts[-1] else ()
            for name in (each for each in index if isinstance(each, str)):
                if schema.field(name).type in ("string", "large_string"):
                    refuse_summary_labels(file.read([name]).column(0).unique().to_pylist())
        names = [name for name in schema.names if name not in index]
        last = _named(outputs or [], names)
        first = _named(columns, names) if columns else [name for name in names if name not in last]
        for name in first + last:
            kind = schema.field(name).type
            if not (types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind)):
                raise InputError(
                    f"the column {name!r} holds {kind}, not numbers; "
                    "list the others in `columns`, or spread a list over several columns"
                )
            if name in first and (name in last or (not columns and is_index_name(name))):
                cause = "is the target" if name in last else "looks like an index"
                raise InputError(f"the column {name!r} {cause}; list the inputs in `columns`")
        if not first or len(first) != (dim or len(first)):
            raise InputError(
                f"it has {len(first)} columns of inputs, but {dim or 'some'} are needed; "
                "list them in `columns`"
            )
        self._group = path, path.stat().st_mtime_ns, (*first, *last)
        self.header = Header.of([first]).taken(range(len(first)), is_chosen=bool(columns))
        self.header = replace(self.header, index=labels)
        is_flat = len(first + last) == 1 and not dim
        self.shape = (int(self._starts[-1]), len(first + last))[: 2 - is_flat]

    def __getitem__(self, rows: Any) -> Array:
        start, stop, _ = (slice(None) if rows is ... else rows).indices(self.shape[0])
        parts, first = [], self._starts.searchsorted(start, "right") - 1
        for number in range(first, self._starts.searchsorted(stop)):
            top = self._starts[number]
            parts.append(_group(*self._group, number)[max(start - top, 0) : stop - top])
        return np.concatenate(parts).reshape(-1, *self.shape[1:])


def _first_labels(file: Any, index: Any) -> tuple[str, ...]:
    """pandas describes a range, and writes any other index as a column."""
    if isinstance(index, dict):
        return tuple(map(str, range(index["start"], index["stop"], index["step"])[:LABELLED_ROWS]))
    column = next(file.iter_batches(LABELLED_ROWS, columns=[index])).column(0)
    return tuple(column.to_numpy(zero_copy_only=False).astype(str).tolist())


def _named(wanted: list[str] | list[int], names: list[str]) -> list[str]:
    found = []
    for each in wanted:
        places = Header.of([names]).find([each]) if isinstance(each, str) else [each - 1]
        if not places or places[0] >= len(names):
            raise InputError(f"there is no column {each!r}; {suggestion(str(each), names)}")
        found.append(names[places[0]])
    return found


@lru_cache(maxsize=2)
def _group(path: Path, changed: int, columns: tuple[str, ...], number: int) -> Array:
    """Missing values are NaN. `changed` tells a file from an earlier one of its name."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        table = file.read_row_group(number, list(columns), use_threads=False)
    return np.column_stack([table[name].cast("double", safe=False).to_numpy() for name in columns])
