"""The attributes of a store's root, which say all that it holds."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.labels import CASE, dimension_name
from ridgemc.errors import InputError, RunError
from ridgemc.store import format_1
from ridgemc.store.variables import Variable

FORMAT_VERSION = 2
_CHUNK_LENGTHS = {"trial": 256, "width": 16, "coordinate": 256}


@dataclass(frozen=True)
class Header:
    """All other metadata follow from it, so a store opens whatever has been added to ridgemc."""

    workflow: dict[str, Any]  # resolved: with defaults filled in
    swept: dict[str, list[Any]]  # by dimension. These lists, and the widths, only ever append.
    trials: int
    widths: list[int]
    largest_dim: int
    file_digests: dict[str, str]
    folder: str
    versions: dict[str, str]
    variables: dict[str, Variable]
    only_in: dict[str, list[list[int]]]  # the cases that have a variable, unless all do
    object_digests: dict[str, str] = field(default_factory=dict)  # of Python objects' parts
    # Each case's value of each key of a `[[sweep]]`, or None if the case has no such key.
    listed: dict[str, list[Any]] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @property
    def case_shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.swept.values()))

    def coordinates(self) -> dict[str, Array]:
        swept = {
            dim: np.array(values, object if isinstance(values[0], str) else None)
            for dim, values in self.swept.items()
        }
        swept |= {dimension_name(key): _column(values) for key, values in self.listed.items()}
        return swept | {"trial": np.arange(self.trials), "width": np.array(self.widths)}

    def along(self, coordinate: str) -> str:
        """A coordinate's dimension."""
        return CASE if coordinate in map(dimension_name, self.listed) else coordinate

    def dims(self, name: str) -> tuple[str, ...]:
        return (*self.swept, *self.variables[name].dims)

    def shape(self, name: str) -> tuple[int, ...]:
        sizes = {"trial": self.trials, "width": len(self.widths), "coordinate": self.largest_dim}
        return (*self.case_shape, *(sizes[dim] for dim in self.variables[name].dims))

    def chunks(self, name: str) -> tuple[int, ...]:
        """Independent of the sizes, so that growing never moves data."""
        own = [_CHUNK_LENGTHS[dim] for dim in self.variables[name].dims]
        cases = [1] * len(self.swept)
        if "coordinate" in self.variables[name].dims:
            own[0] = 8
        elif cases:
            cases[-1] = 8 if "trial" in self.variables[name].dims else 256
        return (*cases, *own)

    def has(self, name: str) -> Array:
        """Whether each case has this variable."""
        mask = np.full(self.case_shape, name not in self.only_in)
        for case in self.only_in.get(name, ()):
            mask[tuple(case)] = True
        return mask

    def attributes(self) -> dict[str, Any]:
        # As JSON text, so that a Dataset can also be saved as netCDF.
        fields = asdict(self)
        texts = {
            key: json.dumps(fields.pop(key)) for key in ("workflow", "file_digests", "versions")
        }
        version = fields.pop("format_version")
        if not self.listed:  # so that versions without this field can read the store
            del fields["listed"]
        texts["layout"] = json.dumps(fields)
        return {"format_version": version, **texts, "checksum": _checksum(texts)}

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> Header:
        if not {"format_version", "workflow"} <= set(attributes):
            raise InputError("this is not a ridgemc store")
        if (version := attributes["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"the store has format {version}, and this ridgemc reads up to format "
                f"{FORMAT_VERSION}; upgrade ridgemc"
            )
        keys = ("workflow", "file_digests", "versions", "layout")
        texts = {key: attributes.get(key, "") for key in keys}
        if attributes.get("checksum") != _checksum(texts):
            raise RunError("the store's attributes are damaged; restore its zarr.json from a copy")
        fields = {key: json.loads(text) for key, text in texts.items()}
        layout = fields.pop("layout")
        if "variables" in layout:
            layout["variables"] = {
                name: Variable(**each | {"dims": tuple(each["dims"])})
                for name, each in layout["variables"].items()
            }
        else:
            layout |= format_1.declarations(fields["workflow"], layout["swept"])
        return cls(**fields, **layout, format_version=version)


def _column(values: list[Any]) -> Array:
    """Values of one type keep it. Numbers have NaN for None, and any other mixture is text."""
    kinds = set(map(type, values))
    if kinds in ({int}, {bool}) and (exact := np.array(values)).dtype != object:
        return exact
    if kinds <= {int, float, type(None)}:
        return np.array(values, float)
    texts = ("" if v is None else v if isinstance(v, str) else json.dumps(v) for v in values)
    return np.array(list(texts), object)


def _checksum(texts: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()
