"""What a store holds. Each variable's dimensions and meaning are declared here, once."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ridgemc.arrays import Array
from ridgemc.errors import InputError, RunError

FORMAT_VERSION = 2
CELL = ("trial", "width")
LABEL = "law"  # text, so xarray must see it as a coordinate, or `.mean("trial")` would fail


@dataclass(frozen=True)
class Variable:
    dims: tuple[str, ...]  # after the swept dimensions
    meaning: str
    # The settings of the cases that have it: for each key, a value or a list of them.
    needs: Mapping[str, Any] = field(default_factory=dict)
    dtype: Any = float
    since: int = 1  # the first format that has it

    def blank(self, shape: tuple[int, ...]) -> Array:
        return np.full(shape, np.nan) if self.dtype is float else np.full(shape, "", object)


_SEARCHED = {"search_sup": True}
VARIABLES = {
    "sup_error": Variable(CELL, "largest ‖f_N(x) − f(x)‖ over the inputs"),
    "l2_error": Variable(CELL, "root mean square of ‖f_N(x) − f(x)‖ over the inputs"),
    "weight_norm": Variable(CELL, "Σ ‖v_j‖ of the network"),
    "sup_searched": Variable(CELL, "largest error found on the whole set", _SEARCHED),
    "worst_input": Variable((*CELL, "coordinate"), "the input that has sup_searched", _SEARCHED),
    "sign_bound": Variable(
        CELL,
        "its mean over trials bounds the expected sup_error, over the same inputs only",
        {"random_signs": True, "sampler": "iid", "method": "sample"},
    ),
    "bound": Variable(("width",), "Lipschitz bound on the expected sup_error"),
    "total_variation": Variable((), "V, the mass of |Γ|"),
    "reference_sup": Variable((), "largest ‖f(x)‖ over the inputs"),
    "reference_l2": Variable((), "root mean square of ‖f(x)‖ over the inputs"),
    "reference_sup_error": Variable((), "largest error of the reference itself"),
    "reference_l2_error": Variable((), "root mean square error of the reference itself"),
    "rounding_error": Variable((), "size of rounding errors in a network with Σ ‖v_j‖ = V"),
    "input_dim": Variable((), "dimension of the inputs"),
    "input_count": Variable((), "number of inputs on which the errors are measured", since=2),
    "fit_overlap": Variable(
        (),
        "how many of the inputs are fitting points too",
        {"method": ["refit", "greedy"]},
        since=2,
    ),
    "deterministic": Variable((), "1 if all trials give the same networks, else 0", since=2),
    "law": Variable((), "polar: drawn from |Γ|; base: weighted draws", dtype=str),
    "draw_fingerprint": Variable((), "changes if the case's first draws change"),
}
_CHUNK_LENGTHS = {"trial": 256, "width": 16, "coordinate": 256}


@dataclass(frozen=True)
class Header:
    """The root's attributes, from which all other metadata follow."""

    workflow: dict[str, Any]  # resolved: with defaults filled in
    swept: dict[str, list[Any]]  # by dimension. These lists, and the widths, only ever append.
    trials: int
    widths: list[int]
    largest_dim: int
    file_digests: dict[str, str]
    folder: str
    versions: dict[str, str]
    object_digests: dict[str, str] = field(default_factory=dict)  # of Python objects' parts
    format_version: int = FORMAT_VERSION

    @property
    def case_shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.swept.values()))

    @property
    def variables(self) -> list[str]:
        return [name for name in VARIABLES if self.has(name).any()]

    def coordinates(self) -> dict[str, Array]:
        swept = {
            dim: np.array(values, object if isinstance(values[0], str) else None)
            for dim, values in self.swept.items()
        }
        return swept | {"trial": np.arange(self.trials), "width": np.array(self.widths)}

    def dims(self, name: str) -> tuple[str, ...]:
        return (*self.swept, *VARIABLES[name].dims)

    def shape(self, name: str) -> tuple[int, ...]:
        sizes = {"trial": self.trials, "width": len(self.widths), "coordinate": self.largest_dim}
        return (*self.case_shape, *(sizes[dim] for dim in VARIABLES[name].dims))

    def chunks(self, name: str) -> tuple[int, ...]:
        """Independent of the sizes, so that growing never moves data."""
        own = [_CHUNK_LENGTHS[dim] for dim in VARIABLES[name].dims]
        cases = [1] * len(self.swept)
        if name == "worst_input":
            own[0] = 8
        elif cases:
            cases[-1] = 8 if "trial" in VARIABLES[name].dims else 256
        return (*cases, *own)

    def has(self, name: str) -> Array:
        """Whether each case has this variable."""
        grids = np.meshgrid(*map(np.array, self.swept.values()), indexing="ij", sparse=True)
        settings = self.workflow | dict(zip(self.swept, grids, strict=True))
        mask = np.full(self.case_shape, VARIABLES[name].since <= self.format_version)
        for key, needed in VARIABLES[name].needs.items():
            mask &= np.isin(settings[key], needed)
        return mask

    def attributes(self) -> dict[str, Any]:
        # As JSON text, so that a Dataset can also be saved as netCDF.
        fields = asdict(self)
        texts = {
            key: json.dumps(fields.pop(key)) for key in ("workflow", "file_digests", "versions")
        }
        version = fields.pop("format_version")
        texts["layout"] = json.dumps(
            {key: value for key, value in fields.items() if value or key == "swept"}
        )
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
        return cls(**fields, **layout, format_version=version)


def _checksum(texts: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()
