"""The keys that say where a box, a ball or a grid lies."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, PlainValidator, TypeAdapter, model_validator

from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.common.spec import Dimension, NonNegative, Positive, key_error, leaving_out
from ridgemc.errors import InputError
from ridgemc.inputs.base import InputsSpec
from ridgemc.networks.spaces import Space

_ENDS, _SCALES = {"low", "high"}, {"radius", "decay"}


def one_or_each(kind: Any) -> PlainValidator:
    """For a key that holds one value for all axes, or a list with one for each."""

    def validate(value: Any) -> Any:
        one = TypeAdapter(kind, config=ConfigDict(strict=True, allow_inf_nan=False)).validate_python
        if isinstance(value, list | tuple | np.ndarray):
            return [one(each) for each in np.asarray(value, object).tolist()]
        return one(value)

    return PlainValidator(validate)


def for_each_axis(key: str, value: Any, dim: int) -> list[Any]:
    values = value if isinstance(value, list) else [value] * dim
    if len(values) != dim:
        raise InputError(f"{key} has {len(values)} values, but the dimension is {dim}")
    return values


class ScaledSpec(InputsSpec):
    decay: NonNegative = 0.0
    radius: Positive = 1.0

    def scales(self, orders: Array) -> Array:
        return np.asarray(self.radius * orders**-self.decay)


class RegionSpec(ScaledSpec):
    dim: Dimension | None = None
    low: Annotated[Any, one_or_each(float)] | None = None
    high: Annotated[Any, one_or_each(float)] | None = None

    @model_validator(mode="after")
    def _has_one_pair(self) -> Self:
        if (self.low is None) != (self.high is None):
            raise key_error("low" if self.low is None else "high", "give both low and high")
        if self.low is not None and _SCALES & self.model_fields_set:
            raise key_error("low", "low and high take the place of radius and decay; give one pair")
        return self

    _serializer = leaving_out(lambda spec: _ENDS if spec.low is None else _SCALES)

    def own_space(self, folder: Folder) -> Space:
        lengths = [len(value) for _, value in self if isinstance(value, list) and value]
        if not (self.dim or lengths):
            raise InputError("dim: is missing, and there is no measure to tell it")
        return Space(self.dim or lengths[0])

    def ends(self, dim: int) -> tuple[Array, Array]:
        if self.dim not in (None, dim):
            raise InputError(f"dim is {self.dim}, but the study's dimension is {dim}")
        if self.low is None:
            scales = self.scales(np.arange(1.0, dim + 1))
            return -scales, scales
        low, high = (
            np.array(for_each_axis(key, getattr(self, key), dim)) for key in ("low", "high")
        )
        if (low > high).any():
            raise InputError(f"low is above high on axis {(low > high).argmax() + 1}")
        return low, high

    def fit_kind(self, table: dict[str, Any]) -> str | None:
        return "grid" if "points" in table else super().fit_kind(table) or "box"

    def fit_defaults(self, kind: type[InputsSpec], table: dict[str, Any]) -> dict[str, Any]:
        given = {key for key, value in table.items() if value is not None}
        inherited = _ENDS if given & _ENDS else _SCALES if given & _SCALES else _ENDS | _SCALES
        return self.model_dump(include=inherited) if issubclass(kind, RegionSpec) else {}
