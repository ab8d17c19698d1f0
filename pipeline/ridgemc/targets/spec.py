"""The `[target]` table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from ridgemc.common.arrays import check_aligned, finite_array, row_labels
from ridgemc.common.folder import Folder
from ridgemc.common.spec import (
    NonNegative,
    PathText,
    Spec,
    fold_case,
    folded_keys,
    key_error,
    leaving_out,
)
from ridgemc.errors import InputError, located
from ridgemc.inputs import InputSet
from ridgemc.inputs.files import ColumnList, FileSpec, HeaderLines, names_or_numbers
from ridgemc.inputs.given import Given
from ridgemc.networks.layer import quadrature
from ridgemc.networks.spaces import Space
from ridgemc.targets.data import Data
from ridgemc.targets.function import Function

_DATA_KEYS = ("x", "y", "path", "header", "columns", "held_out")


def _as_function(value: Any) -> Any:
    if not (isinstance(value, str) or callable(value)):
        raise ValueError(f"must be 'file.py:function', or a function, not {value!r:.60}")
    return value


def _as_weights(value: Any) -> Any:
    if isinstance(value, str | Path):
        return "grid" if fold_case(value) == "grid" else str(value)
    return finite_array(value, "the list").ravel().tolist()


@dataclass(frozen=True, eq=False)
class _Passed:
    """An array from Python. It is on record by its digest, since no file can name it."""

    values: Any


def _as_text(value: Any) -> Any:
    return "<function>" if callable(value) else "<array>" if isinstance(value, _Passed) else value


_Source = Annotated[Any, PlainSerializer(_as_text)]
_Weights = Annotated[Any, PlainValidator(_as_weights)] | None


class TargetSpec(Spec):
    function: Annotated[Any, PlainValidator(_as_function), PlainSerializer(_as_text)] | None = None
    x: _Source = None
    y: _Source = None
    path: PathText | None = None
    header: HeaderLines = None
    columns: ColumnList = None
    held_out: Annotated[float, Field(gt=0, lt=1)] = 0.2
    input_weights: _Weights = None
    output_weights: _Weights = None
    curvature: NonNegative | None = None
    tolerance: Annotated[float, Field(ge=1e-6, lt=1)] = 0.01

    @model_validator(mode="before")
    @classmethod
    def _with_arrays_wrapped(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        folded = folded_keys(table)
        frame: Any = folded.get("x")
        names = folded.get("y")
        listed = names if isinstance(names, list) else [names]
        if hasattr(frame, "columns") and all(isinstance(n, str) and n in frame for n in listed):
            folded |= {"x": frame.drop(columns=names), "y": frame[names]}
        for key in "xy" if folded.get("x") is not None else "":
            if isinstance(value := folded.get(key), str | Path):
                folded[key] = str(value)
            elif value is not None:
                folded[key] = _Passed(value)
        return folded

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = [
            key
            for key in _DATA_KEYS
            if key in self.model_fields_set and getattr(self, key) is not None
        ]
        if self.function is not None:
            if given:
                raise key_error(given[0], "is for data, and this target is a function")
        elif self.curvature is not None:
            raise key_error("curvature", "is for a function, and this target is data")
        elif (self.x is None) == (self.path is None):
            raise ValueError("give `function`; or `x` and `y`; or a table's `path` and its `y`")
        elif self.y is None:
            raise key_error("y", "is missing")
        elif self.path is not None:
            try:
                names_or_numbers(self.y)
            except ValueError as error:
                raise key_error("y", str(error)) from None
        return self

    _serializer = leaving_out(lambda spec: () if spec.is_data else _DATA_KEYS)

    @property
    def is_data(self) -> bool:
        return self.function is None

    def callable_in(self, folder: Folder) -> Any:
        with located("function"):
            return (
                folder.function(self.function) if isinstance(self.function, str) else self.function
            )

    def on_set(self, inputs: Space, points: InputSet, folder: Folder) -> Function:
        outputs = partial(self._output_space, folder)
        return Function(self.callable_in(folder), inputs, points, outputs, self.curvature)

    def data(self, folder: Folder) -> Data:
        if self.path is None:
            x, y = self._read("x", folder, self.columns), self._read("y", folder)
            if self.header is not None and not any(map(_is_table, (self.x, self.y))):
                raise InputError("header: applies only to tables in files")
            if x.count == y.count:
                check_aligned(_labels(self.x, x), _labels(self.y, y))
        else:
            table = FileSpec(kind="file", path=self.path, header=self.header, columns=self.columns)
            x, y = table.read_with_outputs(folder, self.y)
        return Data(x, y, self.input_space(Space(x.dim), folder), self._output_space(folder, y.dim))

    def input_space(self, plain: Space, folder: Folder) -> Space:
        return self._weighted("input_weights", plain, folder)

    def _output_space(self, folder: Folder, dim: int) -> Space:
        return self._weighted("output_weights", Space(dim), folder)

    def _weighted(self, key: str, space: Space, folder: Folder) -> Space:
        if (weights := getattr(self, key)) is None:
            return space
        if weights == "grid":
            return Space.on_grid(*space.grid or [space.dim])
        if isinstance(weights, str):
            listed = self._read(key, folder)
            weights = listed.rows(0, listed.count).ravel()
        return Space(space.dim, quadrature(weights, key, space.dim), space.grid)

    def _read(self, key: str, folder: Folder, columns: Any = None) -> Given:
        with located(key):
            if isinstance(source := getattr(self, key), str):
                header = self.header if key in "xy" and _is_table(source) else None
                file = FileSpec(kind="file", path=source, header=header, columns=columns)
                return file.read(None, folder)
            if columns:
                raise InputError("`columns` applies only to tables in files")
            return Given.of_array(source.values, None, f"array of target.{key}", folder)


def _is_table(source: Any) -> bool:
    return isinstance(source, str) and FileSpec(kind="file", path=source).is_table


def _labels(source: Any, rows: Given) -> Sequence[str]:
    return rows.header.index if isinstance(source, str) else row_labels(source.values)
