"""Compact sets of inputs, produced or read block by block."""

from ridgemc.inputs.base import CompactSet, InputSet, InputsSpec
from ridgemc.inputs.field import FieldSpec
from ridgemc.inputs.generated import BallSpec, BoxSpec, SineSpec
from ridgemc.inputs.given import FileSpec
from ridgemc.inputs.grid import GridSpec

__all__ = ["KINDS", "CompactSet", "InputSet", "InputsSpec"]

KINDS: dict[str, type[InputsSpec]] = {
    "box": BoxSpec,
    "ball": BallSpec,
    "sine": SineSpec,
    "grid": GridSpec,
    "field": FieldSpec,
    "file": FileSpec,
}
