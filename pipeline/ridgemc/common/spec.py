"""The rules of every table in a TOML file: strict types, forgiving spelling, plain errors."""

import tomllib
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_serializer,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from ridgemc.common.disk import reading
from ridgemc.errors import InputError, suggestion

MAX_DIM = 10**6


def _whole(value: Any) -> Any:
    """Let 1e6 stand for a million."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return int(value) if is_number and abs(value) < 2**63 and value == int(value) else value


def fold_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


Whole = Annotated[int, BeforeValidator(_whole)]
Dimension = Annotated[Whole, Field(ge=1, le=MAX_DIM)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
PathText = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
AnyCase = BeforeValidator(fold_case)


def name_in(registry: Collection[str]) -> BeforeValidator:
    """Accepts the names that are registered when a table is read."""

    def check(value: Any) -> Any:
        if isinstance(value, str) and fold_case(value) not in registry:
            raise ValueError(f"{value!r} is unknown; {suggestion(value, registry)}")
        return fold_case(value)

    return BeforeValidator(check)


def key_error(key: str, cause: str) -> PydanticCustomError:
    """For a validator of a whole table to blame one of its keys."""
    return PydanticCustomError("key", "{cause}", {"key": key, "cause": cause})


def folded_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in table.items():
        if fold_case(key) in folded:
            raise key_error(key, "is given twice, in different letter case")
        folded[fold_case(key)] = value.item() if isinstance(value, np.generic) else value
    return folded


class Spec(BaseModel):
    """A table whose keys are all known."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        folded = folded_keys(table)
        for key in folded:
            if key not in cls.model_fields:
                raise key_error(key, f"unknown key; {suggestion(str(key), cls.model_fields)}")
        return folded


def leaving_out(idle_keys: Callable[[Any], Collection[str]]) -> Any:
    """For a table's class: write it without the keys that its other keys make idle."""

    def serialize(self: Spec, dump: Callable[[Spec], dict[str, Any]]) -> dict[str, Any]:
        idle = idle_keys(self)
        return {key: value for key, value in dump(self).items() if key not in idle}

    return model_serializer(mode="wrap")(serialize)


Model = TypeVar("Model", bound=Spec)


def by_kind(kinds: Mapping[str, type[Model]], table: Any) -> Model:
    """Validate a table as the one of `kinds` that its `kind` key names."""
    if not isinstance(table, Mapping):
        raise ValueError(f"must be a table with a `kind`, not {table!r}")
    folded = folded_keys(table)
    if "kind" not in folded:
        raise key_error("kind", f"is missing; choose from {', '.join(kinds)}")
    kind = fold_case(str(folded["kind"]))
    if kind not in kinds:
        raise key_error("kind", f"unknown kind {folded['kind']!r}; {suggestion(kind, kinds)}")
    return kinds[kind].model_validate(folded | {"kind": kind})


def validated(model: type[Model], table: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise InputError("; ".join(map(_explain, error.errors()))) from None


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path):
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _explain(error: ErrorDetails) -> str:
    place, cause = list(error["loc"]), error["msg"]
    if error["type"] == "key":
        place.append(error["ctx"]["key"])
    elif error["type"] == "missing":
        cause = "is missing"
    elif error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] == "model_type":
        cause = f"must be a table, not {error['input']!r:.60}"
    else:
        cause = f"{cause.replace('Input should', 'must')}, not {error['input']!r:.60}"
    return f"{'.'.join(map(str, place))}: {cause}" if place else cause
