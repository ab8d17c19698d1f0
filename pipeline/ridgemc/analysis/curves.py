"""A results Dataset as plain arrays with one row per case and metric, and the way back."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from ridgemc.analysis.jackknife import mean_replicates
from ridgemc.arrays import Array
from ridgemc.errors import InputError, suggestion

Labels: TypeAlias = dict[str, Any]


class Metric(NamedTuple):
    title: str
    reference: str  # the variable that holds this norm of f; with "_error", of its uncertainty


METRICS = {
    "sup_error": Metric("sup error", "reference_sup"),
    "l2_error": Metric("L² error", "reference_l2"),
    "sup_searched": Metric("searched sup error", "reference_sup"),
}


class Curves:
    """`errors` is (curve, trial, width); curves run over the cases, and within each the metrics."""

    def __init__(self, results: xr.Dataset, metric: str | None = None) -> None:
        stored = [name for name in METRICS if name in getattr(results, "data_vars", ())]
        if not stored:
            raise InputError("expected the Dataset that ridgemc.open or ridgemc.run returns")
        if metric is not None and metric not in stored:
            raise InputError(f"the results hold no metric {metric!r}; {suggestion(metric, stored)}")
        sizes = results[stored[0]].sizes
        if not (sizes.get("trial") and sizes.get("width") and all(sizes.values())):
            raise InputError("the results need at least one case, trial and width; select by list")
        ordered = results.indexes["width"].is_monotonic_increasing
        self.results = results if ordered else results.sortby("width")
        self.metrics = stored if metric is None else [metric]
        self.swept = swept_sizes(results)
        self.widths: Array = self.results["width"].values
        self.log_widths: Array = np.log(self.widths, dtype=float)
        self.errors = self.read(self.metrics, "trial", "width")

    def read(self, names: str | list[str], *dims: str) -> Array:
        """A variable, or one for each metric, as (curve, *dims). One not stored reads as NaN."""
        sizes = self.swept | {dim: self.results.sizes[dim] for dim in dims}
        absent = xr.Variable((), np.nan)
        columns = [
            self.results.variables.get(name, absent).set_dims(sizes).values  # type: ignore[no-untyped-call]
            for name in ([names] * len(self.metrics) if isinstance(names, str) else names)
        ]
        stacked = np.stack(columns, axis=len(self.swept), dtype=float)
        return stacked.reshape(-1, *(sizes[dim] for dim in dims))

    def reference(self, suffix: str = "") -> Array:
        """Each curve's norm of f, or with the suffix "_error" that of the reference's error."""
        return self.read([METRICS[metric].reference + suffix for metric in self.metrics])

    def unit(self, relative: bool) -> Array:
        """What each curve's errors are divided by; NaN where they would be relative to zero."""
        norm = self.reference() if relative else np.ones(len(self.errors))
        return np.where(norm > 0, norm, np.nan)

    @cached_property
    def trials(self) -> Array:
        """How many trials are computed, as (curve, width)."""
        count: Array = (~np.isnan(self.errors)).sum(1)
        return count

    @cached_property
    def replicates(self) -> Array:
        return mean_replicates(self.errors)

    @property
    def mean(self) -> Array:
        return self.replicates[:, 0]

    @cached_property
    def measurable(self) -> Array:
        """Where the mean stays positive without any one trial, so that logarithms exist."""
        return np.asarray((self.replicates > 0).all(1))

    def log_means(self, usable: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """For each of `groups`: rows, columns, log replicates, and the fewest trials."""
        for rows, columns in groups(usable):
            logs = np.log(self.replicates[rows][:, :, columns])
            yield rows, columns, logs, self.trials[rows][:, columns].min(1)

    def labels(self) -> list[Labels]:
        """The swept values and the metric of each curve, as Python scalars."""
        values = [self.results[key].values.tolist() for key in self.swept]
        keys = [*self.swept, "metric"]
        return [dict(zip(keys, row, strict=True)) for row in product(*values, self.metrics)]

    def dataset(self, arrays: Mapping[str, Array], **more_coords: Array) -> xr.Dataset:
        """Label arrays of shape (curve), (curve, width) or (curve, width, *more_coords)."""
        shape = (*self.swept.values(), len(self.metrics))
        dims = (*self.swept, "metric", "width", *more_coords)
        variables = {
            name: (dims[: len(shape) + array.ndim - 1], array.reshape(*shape, *array.shape[1:]))
            for name, array in arrays.items()
        }
        used = {dim for variable_dims, _ in variables.values() for dim in variable_dims}
        kept = {key: axis for key, axis in self.results.coords.items() if set(axis.dims) <= used}
        return xr.Dataset(variables, coords={**kept, "metric": self.metrics, **more_coords})


def swept_sizes(results: xr.Dataset) -> dict[str, int]:
    errors = next(results[name] for name in METRICS if name in results)
    return {str(key): size for key, size in errors.sizes.items() if key not in ("trial", "width")}


def groups(usable: Array) -> Iterator[tuple[Array, Array]]:
    """Rows of `usable` (curve, width) that are alike and not empty, with their true columns.

    Each group is a dense block, so that the statistics need no masks. Most stores have one group.
    """
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(usable.any(1)).tolist():
        alike.setdefault(usable[row].tobytes(), []).append(row)
    for rows in alike.values():
        yield np.array(rows), np.flatnonzero(usable[rows[0]])


def completeness(results: xr.Dataset) -> str:
    """How much of an unfinished study is there; empty for a finished one."""
    computed = results[next(name for name in METRICS if name in results)].variable.notnull()
    finished = computed.all("width")
    if finished.all():
        return ""
    share = 100 * int(computed.sum()) // computed.size
    return f"unfinished: {int(finished.sum())} of {finished.size} trials, {share}% of the errors"


def label_text(value: object) -> str:
    """A swept value or a name on one line, with control characters spelled out."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
