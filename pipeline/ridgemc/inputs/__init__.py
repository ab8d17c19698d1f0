"""Compact sets of inputs, produced or read block by block."""

from collections.abc import Mapping
from typing import Any

from ridgemc.common.spec import fold_case, folded_keys
from ridgemc.inputs.base import CompactSet, InputSet, InputsSpec
from ridgemc.inputs.field import FieldSpec
from ridgemc.inputs.files import FileSpec
from ridgemc.inputs.generated import BallSpec, BoxSpec, SineSpec
from ridgemc.inputs.grid import GridSpec

__all__ = ["KINDS", "CompactSet", "InputSet", "InputsSpec", "with_count"]

KINDS: dict[str, type[InputsSpec]] = {
    "box": BoxSpec,
    "ball": BallSpec,
    "sine": SineSpec,
    "grid": GridSpec,
    "field": FieldSpec,
    "file": FileSpec,
}


def with_count(table: Any) -> Any:
    """An `[inputs]` table that may have left out its `count`, as a single call allows."""
    if not isinstance(table, Mapping):
        return table
    folded = folded_keys(table)
    kind = KINDS.get(fold_case(str(folded.get("kind"))))
    return {"count": 8192} | folded if kind and kind.is_generated else table
