"""The keys of a workflow that say what its problem is, whatever the method and the metrics."""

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

MAX_FITTED = 8192  # neurons in one Gram matrix, which then takes 512 MiB
FIT_COUNT = 16384


class FitSpec(InputsSpec):
    """What a `[fit]` table holds besides the keys of its kind of inputs."""

    ridge: NonNegative | None = None
    pool: Annotated[Whole, Field(ge=1, le=MAX_FITTED)] = 4096


@cache
def _with_fit_keys(kind: type[InputsSpec]) -> Any:
    return create_model(f"Fit{kind.__name__}", __base__=(kind, FitSpec))


def _as_inputs(value: Any) -> InputsSpec:
    if is_array(value):
        return ArraySpec(kind="array", values=value)
    return by_kind(inputs.KINDS, value)


def _as_fit(value: Any, info: ValidationInfo) -> Any:
    """Keys that are left out follow generated `[inputs]`, apart from the count."""
    measured = info.data.get("inputs")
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
    measure: AnyMeasure
    inputs: SerializeAsAny[Annotated[InputsSpec, PlainValidator(_as_inputs)]]
    fit: SerializeAsAny[Annotated[FitSpec | None, PlainValidator(_as_fit)]] = None
