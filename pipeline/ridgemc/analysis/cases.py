"""What a results Dataset tells of its cases: the sweep, the settings, and how much is computed."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgemc.analysis.metrics import CERTIFIED, Metric, metrics_in
from ridgemc.common.arrays import Array
from ridgemc.common.dotted import value_at, with_values
from ridgemc.common.labels import CASE, LABEL, dimension_name

if TYPE_CHECKING:
    import xarray as xr


def swept_sizes(results: xr.Dataset) -> dict[str, int]:
    errors = results.variables[next(iter(metrics_in(results)))]
    return {str(key): size for key, size in errors.sizes.items() if key not in ("trial", "width")}


def listed_keys(results: xr.Dataset) -> list[str]:
    """The keys of a `[[sweep]]`, which vary together."""
    along = (str(name) for name, each in results.coords.items() if each.dims == (CASE,))
    return [name for name in along if name not in (CASE, LABEL)]


def case_keys(results: xr.Dataset) -> list[str]:
    """The coordinates that tell the cases apart."""
    return [*swept_sizes(results), *listed_keys(results)]


def case_labels(results: xr.Dataset) -> list[dict[str, Any]]:
    """Each case's values of `case_keys` as Python scalars, with None where it has no such key."""
    sizes, listed = swept_sizes(results), listed_keys(results)
    cases: list[dict[str, Any]] = [{} for _ in range(math.prod(sizes.values()))]
    for key in case_keys(results):
        values = values_along(results, key, sizes).ravel().tolist()
        if key in listed:
            values = [None if value != value or value == "" else value for value in values]
            if None in values:  # NaN has made floats of whole numbers
                values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        for case, value in zip(cases, values, strict=True):
            case[key] = value
    return cases


def values_along(results: xr.Dataset, name: str, sizes: dict[str, int]) -> Array:
    """A variable's values along all these dimensions, or NaN if it is not stored."""
    if name not in results.variables:
        return np.broadcast_to(np.nan, tuple(sizes.values()))
    own = results.variables[name]
    values = own.values.transpose([own.dims.index(dim) for dim in sizes if dim in own.dims])
    shape = [own.sizes.get(dim, 1) for dim in sizes]
    return np.broadcast_to(values.reshape(shape), tuple(sizes.values()))


def case_setting(results: xr.Dataset, key: str) -> Array:
    """Each case's value of a workflow's key, swept or not, or None."""
    sizes, workflow = swept_sizes(results), json.loads(results.attrs.get("workflow", "{}"))
    if isinstance(entries := workflow.get("sweep"), list) and CASE in results.coords:
        # An entry also has the defaults that are no coordinates, and its values keep their types.
        numbers = values_along(results, CASE, sizes).ravel().tolist()
        values = [value_at(with_values(workflow, entries[number]), key) for number in numbers]
    elif dimension_name(key) in results.coords:
        return values_along(results, dimension_name(key), sizes).ravel()
    else:
        values = [value_at(workflow, key)] * math.prod(sizes.values())
    return np.fromiter(values, object)


def is_asked(results: xr.Dataset, metric: Metric) -> Array:
    """Whether each case's workflow asks for a metric."""
    if key := metric.setting:
        return case_setting(results, key).astype(bool)
    return np.ones(math.prod(swept_sizes(results).values()), bool)


def completeness(results: xr.Dataset) -> str:
    """How much of an unfinished study is there; empty for a finished one."""
    sizes = swept_sizes(results) | {dim: results.sizes[dim] for dim in ("trial", "width")}
    shape = (-1, sizes["trial"], sizes["width"])
    is_uncertified = values_along(results, "trial", sizes).reshape(shape) >= values_along(
        results, "certified_trials", sizes
    ).reshape(shape)
    missing = [
        np.isnan(values_along(results, name, sizes)).reshape(shape)
        & is_asked(results, metric)[:, None, None]
        & ~(is_uncertified & (name == CERTIFIED))
        for name, metric in metrics_in(results).items()
    ]
    computed = ~np.any(missing, axis=0)
    finished = computed.all(-1)
    if finished.all():
        return ""
    share = 100 * int(computed.sum()) // computed.size
    return f"unfinished: {int(finished.sum())} of {finished.size} trials, {share}% of the errors"
