"""Add a method, a metric, a sampler or a kind of table from outside the package."""

from typing import Any

import numpy as np

from ridgemc import inputs, measures
from ridgemc.common.labels import CASE
from ridgemc.errors import InputError
from ridgemc.methods import METHODS, Method
from ridgemc.metrics import METRICS, Metric
from ridgemc.problems.parts import Part
from ridgemc.sampling import SAMPLERS, PointSet, Source
from ridgemc.sampling.streams import Stream
from ridgemc.store.variables import CASE_VARIABLES
from ridgemc.workflow.case import Case

_REGISTRIES: dict[type, dict[str, Any]] = {
    Method: METHODS,
    Metric: METRICS,
    Source: SAMPLERS,
    measures.MeasureSpec: measures.KINDS,
    inputs.InputsSpec: inputs.KINDS,
}
_NORMS = ("reference_sup", "reference_l2")


def register(name: str, kind: type) -> None:
    """Let workflows in this process use a class by this name. It may replace one of your own."""
    bases = [base for base in _REGISTRIES if isinstance(kind, type) and issubclass(kind, base)]
    if not bases:
        expected = ", ".join(base.__name__ for base in _REGISTRIES)
        raise InputError(f"{kind!r:.60} must be a subclass of one of {expected}")
    registry = _REGISTRIES[bases[0]]
    if not (name.isidentifier() and name.islower()):
        raise InputError(f"{name!r} must be one word in lower case")
    if name in registry and registry[name].__module__.startswith("ridgemc."):
        raise InputError(f"{name!r} is the name of ridgemc's own {registry[name].__name__}")
    if issubclass(kind, Part):
        _check_names(kind, replaced=registry.get(name))
    if issubclass(kind, PointSet):
        _check_points(kind)
    registry[name] = kind


def _check_points(sampler: type[PointSet]) -> None:
    stream, columns = Stream(0), range(min(2, sampler.dimension))
    first, second = (
        sampler(stream, rows.start, len(rows)).points(stream, rows, columns)
        for rows in (range(8), range(8, 16))
    )
    if np.shape(first) != (8, len(columns)) or not np.all((first > 0) & (first < 1)):
        cause = "must return an array (rows, columns), strictly between 0 and 1"
    elif np.array_equal(first, second):
        cause = "gives the same points for other rows; draw from `stream.child(rows.start)`"
    else:
        return
    raise InputError(f"{sampler.__name__}.points {cause}")


def _check_names(part: type[Part], replaced: type | None) -> None:
    """Keys and variables share one namespace each, apart from what a subclass inherits."""
    others = [each for each in (*METHODS.values(), *METRICS.values()) if each is not replaced]
    keys, variables = (
        {*Case.model_fields, "trials", "widths", "sweep", CASE},
        {*CASE_VARIABLES, CASE},
    )
    for other in others:
        keys |= set() if issubclass(part.Keys, other.Keys) else set(other.Keys.model_fields)
        variables |= {
            name
            for name, each in other.variables.items()
            if each != part.variables.get(name) or issubclass(part, Metric)
        }
    for name in (keys & part.Keys.model_fields.keys()) | (variables & part.variables.keys()):
        raise InputError(f"{part.__name__}: the name {name!r} is taken")
    for name, field in part.Keys.model_fields.items():
        if field.is_required():
            raise InputError(f"{part.__name__}: the key {name!r} needs a default")
    for name, variable in part.variables.items():
        if variable.attrs.get("reference", _NORMS[0]) not in _NORMS:
            raise InputError(f"{part.__name__}: the reference of {name} must be one of {_NORMS}")
