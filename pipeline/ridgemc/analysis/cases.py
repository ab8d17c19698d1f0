"""What a results Dataset tells of its cases: the sweep, the settings, and how much is computed."""

import json
import math

import numpy as np
import xarray as xr

from ridgemc.analysis.metrics import Metric, metrics_in
from ridgemc.common.arrays import Array
from ridgemc.common.labels import dimension_name


def swept_sizes(results: xr.Dataset) -> dict[str, int]:
    errors = results.variables[next(iter(metrics_in(results)))]
    return {str(key): size for key, size in errors.sizes.items() if key not in ("trial", "width")}


def values_along(results: xr.Dataset, name: str, sizes: dict[str, int]) -> Array:
    """A variable's values along all these dimensions, or NaN if it is not stored."""
    if name not in results.variables:
        return np.broadcast_to(np.nan, tuple(sizes.values()))
    return np.asarray(results.variables[name].set_dims(sizes))  # type: ignore[no-untyped-call]


def case_setting(results: xr.Dataset, key: str) -> Array:
    """Each case's value of a workflow's key, swept or not, or None."""
    sizes = swept_sizes(results)
    if dimension_name(key) in results.coords:
        return values_along(results, dimension_name(key), sizes).ravel()
    *tables, last = key.split(".")
    table = json.loads(results.attrs.get("workflow", "{}"))
    for name in tables:
        table = table.get(name, {})
    return np.full(math.prod(sizes.values()), table.get(last))


def is_asked(results: xr.Dataset, metric: Metric) -> Array:
    """Whether each case's workflow asks for a metric."""
    if key := metric.setting:
        return case_setting(results, key).astype(bool)
    return np.ones(math.prod(swept_sizes(results).values()), bool)


def completeness(results: xr.Dataset) -> str:
    """How much of an unfinished study is there; empty for a finished one."""
    sizes = swept_sizes(results) | {dim: results.sizes[dim] for dim in ("trial", "width")}
    shape = (-1, sizes["trial"], sizes["width"])
    missing = [
        np.isnan(values_along(results, name, sizes)).reshape(shape)
        & is_asked(results, metric)[:, None, None]
        for name, metric in metrics_in(results).items()
    ]
    computed = ~np.any(missing, axis=0)
    finished = computed.all(-1)
    if finished.all():
        return ""
    share = 100 * int(computed.sum()) // computed.size
    return f"unfinished: {int(finished.sum())} of {finished.size} trials, {share}% of the errors"
