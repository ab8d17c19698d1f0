"""Keys that hold one value for all axes, or a list with one for each."""

from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, PlainValidator, TypeAdapter

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError


def one_or_each(kind: Any) -> PlainValidator:
    def validate(value: Any) -> Any:
        one = TypeAdapter(kind, config=ConfigDict(strict=True, allow_inf_nan=False)).validate_python
        if isinstance(value, list | tuple | np.ndarray):
            return [one(each) for each in np.asarray(value, object).tolist()]
        return one(value)

    return PlainValidator(validate)


Ends = Annotated[Any, one_or_each(float)]
OptionalEnds = Ends | None


def for_each_axis(key: str, value: Any, dim: int) -> list[Any]:
    values = value if isinstance(value, list) else [value] * dim
    if len(values) != dim:
        raise InputError(f"{key} has {len(values)} values, but the dimension is {dim}")
    return values


def ends_of(low: Any, high: Any, dim: int) -> tuple[Array, Array]:
    if low is None or high is None:
        raise InputError("give both low and high")
    lows, highs = np.array([for_each_axis("low", low, dim), for_each_axis("high", high, dim)])
    if (lows > highs).any():
        raise InputError(f"low is above high on axis {(lows > highs).argmax() + 1}")
    return lows, highs
