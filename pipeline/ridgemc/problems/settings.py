"""The keys of a workflow that say what its problem is, whatever the method and the metrics."""

import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    ValidationInfo,
    create_model,
    field_validator,
)

from ridgemc import inputs
from ridgemc.common.arrays import is_array
from ridgemc.common.spec import (
    AnyCase,
    NonNegative,
    Spec,
    Whole,
    by_kind,
    fold_case,
    folded_keys,
    name_in,
)
from ridgemc.inputs import InputsSpec
from ridgemc.inputs.given import ArraySpec
from ridgemc.measures.base import AnyMeasure
from ridgemc.networks.activations import Activation, as_activation
from ridgemc.sampling import SAMPLERS
from ridgemc.targets.spec import TargetSpec

MAX_FITTED = 8192  # neurons in one Gram matrix, which then takes 512 MiB
FIT_COUNT = 16384


class FitKeys(Spec):
    """All that a `[fit]` table holds, if its points are the rows of `[target]`."""

    ridge: NonNegative | None = None
    pool: Annotated[Whole, Field(ge=1, le=MAX_FITTED)] | None = None


class FitSpec(FitKeys, InputsSpec):
    """Otherwise it has the keys of its kind of inputs too."""


@cache
def _with_fit_keys(kind: type[InputsSpec]) -> Any:
    return create_model(f"Fit{kind.__name__}", __base__=(kind, FitSpec))


def _as_inputs(value: Any, info: ValidationInfo) -> InputsSpec | None:
    if (target := info.data.get("target")) and target.is_data:
        if value is not None:
            raise ValueError("the target's held-out rows are the inputs; leave this out")
        return None
    if value is None and "target" in info.data:  # or else the target has an error of its own
        raise ValueError("is missing")
    if value is None:
        return None
    if is_array(value):
        return ArraySpec(kind="array", values=value)
    return by_kind(inputs.KINDS, value)


def _as_fit(value: Any, info: ValidationInfo) -> Any:
    """Keys that are left out follow generated `[inputs]`, apart from the count."""
    measured = info.data.get("inputs")
    if (target := info.data.get("target")) and target.is_data and value is not None:
        if not isinstance(value, Mapping) or folded_keys(value).keys() - {"ridge", "pool"}:
            raise ValueError("the target's rows are the points; give only `ridge` and `pool`")
        return FitKeys.model_validate(value)
    if measured is None or value is None:
        return None
    table = {"values": value} if is_array(value) else value
    if not isinstance(table, Mapping):
        raise ValueError(f"must be a table, not {value!r:.60}")
    table = folded_keys(table)
    if "values" in table:
        return _with_fit_keys(ArraySpec).model_validate(table | {"kind": "array"})
    if (name := table.setdefault("kind", measured.fit_kind(table))) is None:
        raise ValueError(
            "inputs that you supply cannot be drawn again, so a fit needs other points "
            'to learn from; add a [fit] table with kind = "file" and their path'
        )
    if kind := inputs.KINDS.get(fold_case(str(name))):
        count = {"count": FIT_COUNT} if kind.is_generated else {}
        table = measured.fit_defaults(kind, table) | count | table
    return by_kind({name: _with_fit_keys(kind) for name, kind in inputs.KINDS.items()}, table)


def _as_activation(value: Any) -> Activation | str:
    """A name or a function; or "file.py:function", which stays text until it is needed."""
    if isinstance(value, str) and ":" in value:
        return value
    if not (isinstance(value, str) or callable(value)):
        raise ValueError(f"must be a name or a function, not {value!r:.60}")
    return as_activation(value)


def _activation_name(activation: Activation | str) -> str:
    if isinstance(activation, str):
        return activation
    return activation.built_in or f"<{activation.name}>"


class Settings(Spec):
    seed: Annotated[Whole, Field(ge=0)] = 0
    activation: Annotated[
        Any, PlainValidator(_as_activation), PlainSerializer(_activation_name, return_type=str)
    ]
    sampler: Annotated[str, name_in(SAMPLERS)] = "iid"
    precision: Annotated[Literal["float64", "float32"], AnyCase] = "float64"
    device: Annotated[Literal["cpu", "cuda"], AnyCase] = "cpu"
    target: TargetSpec | None = None
    measure: AnyMeasure | None = Field(None, validate_default=True)
    inputs: SerializeAsAny[Annotated[InputsSpec | None, PlainValidator(_as_inputs)]] = Field(
        None, validate_default=True
    )
    fit: SerializeAsAny[Annotated[FitKeys | None, PlainValidator(_as_fit)]] = None

    @field_validator("measure")
    @classmethod
    def _has_a_source(cls, measure: Any, info: ValidationInfo) -> Any:
        if measure is None and info.data.get("target", True) is None:
            raise ValueError("is missing; give a [measure], or a [target] to compute one from")
        return measure

    @property
    def measure_record(self) -> str:
        """The name under which a store keeps a computed Γ. Cases that share it share Γ."""
        keys = {"seed", "activation", "target", "inputs", "fit"}
        apart = {"target": {"curvature"}, "inputs": {"count"}, "fit": {"ridge", "pool"}}
        return f"measure-{self.digest(keys, apart)[:16]}"

    def digest(self, keys: set[str], apart: dict[str, set[str]] | None = None) -> str:
        """Without defaults, so that it stays the same when a table gains keys."""
        text = self.model_dump_json(include=keys, exclude=apart, exclude_defaults=True)
        return hashlib.sha256(text.encode()).hexdigest()
