"""A results Dataset as plain arrays with one row per case and metric, and the way back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ridgemc.analysis.cases import (
    case_keys,
    case_labels,
    case_setting,
    is_asked,
    swept_sizes,
    values_along,
)
from ridgemc.analysis.jackknife import mean_replicates
from ridgemc.analysis.metrics import HELD_OUT, STRONGEST, SUPREMA, Inputs, meaning, metrics_in
from ridgemc.common.arrays import Array
from ridgemc.errors import InputError, suggestion

if TYPE_CHECKING:
    import xarray as xr

Labels: TypeAlias = dict[str, Any]

ENDS = ("", "_low", "_high")  # of the names of an estimate and of its interval
_EQUAL = 1e-9  # trials that an extension added equal the earlier ones only to rounding
_LEAST = 1e-6  # of a squared error is left without its floor, so that it has a logarithm


class Curves:
    """`errors` is (curve, trial, width), and `names` holds each curve's metric.

    Curves run over the cases, and within each over the stored metrics. With `metric`, a case has
    one curve: that metric, or for `STRONGEST` the best measure of the supremum that the case has.
    """

    def __init__(self, results: xr.Dataset, metric: str | None = None) -> None:
        self.kinds = metrics_in(results)
        stored = list(self.kinds)
        if not stored:
            raise InputError("expected the Dataset that ridgemc.open or ridgemc.run returns")
        wanted = {None: stored, STRONGEST: SUPREMA}.get(metric, [metric])
        self.metrics = [name for name in stored if name in wanted]
        if not self.metrics:
            hint = suggestion(str(metric), stored)
            raise InputError(f"the results hold no metric {metric!r}; {hint}")
        sizes = results[stored[0]].sizes
        if not (sizes.get("trial") and sizes.get("width") and all(sizes.values())):
            raise InputError("the results need at least one case, trial and width; select by list")
        ordered = (np.diff(results["width"].values) > 0).all()
        self.results = results if ordered else results.sortby("width")
        self.swept, self.keys = swept_sizes(results), case_keys(results)
        self.widths: Array = self.results["width"].values
        self.log_widths: Array = np.log(self.widths, dtype=float)

        self._case_count = math.prod(self.swept.values())
        self._has_metric_axis = metric is None
        self._rows: Array | slice = slice(None)
        self.names: Array = np.tile(self.metrics, self._case_count)
        self.errors = self.read(self.metrics, "trial", "width")
        self.applies = self._applicable()
        if metric == STRONGEST:
            self._rows = rows = np.flatnonzero(self.is_strongest())
            self.names, self.errors = self.names[rows], self.errors[rows]
            self.applies = self.applies[rows]

    def _applicable(self) -> Array:
        """Whether each curve has values, or its case has not begun and will give it some."""
        started = ~np.isnan(self.errors).all((1, 2)).reshape(self._case_count, -1)
        asked = np.stack(
            [is_asked(self.results, self.kinds[name]) for name in self.metrics], axis=1
        )
        universal = np.array([not self.kinds[name].setting for name in self.metrics])
        return np.ravel(started | universal | (asked & ~started.any(1, keepdims=True)))

    def is_strongest(self) -> Array:
        """Whether each curve is its case's best measure of the supremum."""
        is_supremum = [self.names == name for name in SUPREMA]
        ranks = np.select(is_supremum, list(range(len(SUPREMA))), np.inf)
        ranks = (ranks + len(SUPREMA) * ~self.applies).reshape(self._case_count, -1)
        return np.ravel(np.isfinite(ranks) & (ranks == ranks.min(1, keepdims=True)))

    def read(self, names: str | list[str], *dims: str) -> Array:
        """A variable, or one for each metric, as (curve, *dims). One not stored reads as NaN."""
        sizes = self.swept | {dim: self.results.sizes[dim] for dim in dims}
        names = [names] * len(self.metrics) if isinstance(names, str) else names
        columns = {name: values_along(self.results, name, sizes) for name in set(names)}
        stacked = np.stack([columns[name] for name in names], axis=len(self.swept), dtype=float)
        return stacked.reshape(-1, *(sizes[dim] for dim in dims))[self._rows]

    def setting(self, key: str) -> Array:
        """Each curve's value of a workflow's key, or None."""
        return case_setting(self.results, key).repeat(len(self.errors) // self._case_count)

    def has(self, key: str) -> Array:
        """Whether each curve's workflow has a key or a table."""
        return np.array([value is not None for value in self.setting(key)])

    @cached_property
    def representation(self) -> Array:
        """Each curve's error of Γ's own integral, or NaN without a `[target]`."""
        return self.read([self.kinds[metric].representation for metric in self.metrics])

    @cached_property
    def floor(self) -> Array:
        """The error (curve) to which sampled networks converge, or 0. Fitted ones may pass it."""
        return np.where(self.setting("method") == "sample", np.nan_to_num(self.representation), 0)

    def reference(self, suffix: str = "") -> Array:
        """Each curve's norm of f, or with the suffix "_error" that of the reference's error."""
        return self.read([self.kinds[metric].reference + suffix for metric in self.metrics])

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
    def rounding(self) -> Array:
        """How large rounding errors (curve, width) may be. Refitted weights raise that limit."""
        weight_norm = mean_replicates(self.read("weight_norm", "trial", "width"))[:, 0]
        variation = self.read("total_variation")[:, None]
        growth = np.ones_like(weight_norm)
        np.divide(weight_norm, variation, out=growth, where=variation > 0)
        return np.asarray(np.nan_to_num(self.read("rounding_error")[:, None] * growth))

    @cached_property
    def inputs(self) -> list[Inputs]:
        """The points on which each curve was measured. Older stores tell only by their workflow."""
        stored, asked = self.read("input_count"), self.setting("inputs.count").astype(float)
        counts = _whole_numbers(np.where(np.isnan(stored), asked, stored))
        kinds = self.setting("inputs.kind").tolist()
        origins = ["given" if kind in ("file", "array") else "sampled" for kind in kinds]
        is_data = (self.has("target.path") | self.has("target.x")) & ~self.has("inputs.kind")
        origins = np.where(is_data, HELD_OUT, origins).tolist()
        return list(map(Inputs, counts, origins, _whole_numbers(self.read("fit_overlap"))))

    @cached_property
    def measured_over(self) -> Array:
        """What each curve's errors are, in words."""
        curves = list(zip(self.names.tolist(), self.inputs, strict=True))
        texts = {
            (name, inputs): meaning(self.kinds[name], [inputs]) for name, inputs in set(curves)
        }
        return np.array([texts[curve] for curve in curves], object)

    @cached_property
    def deterministic(self) -> Array:
        """Whether all trials give the same networks. Older stores show it only by equal errors."""
        stored = self.read("deterministic")
        if not np.isnan(stored).any():
            return np.asarray(stored == 1)
        # An older search starts from other points in each trial, even on the same network.
        unsearched = ["sup_error" if name in SUPREMA else name for name in self.metrics]
        errors = self.read(unsearched, "trial", "width")
        equal = _are_equal(errors[:, :2])  # a quick look rules out most curves
        equal[equal] = _are_equal(errors[equal]) & (self.trials[equal] > 1).any(1)
        return np.where(np.isnan(stored), equal, stored == 1)

    @cached_property
    def effective_trials(self) -> Array:
        """`trials`, where one deterministic trial counts as two, since a second would equal it."""
        return np.where(self.deterministic[:, None] & (self.trials == 1), 2, self.trials)

    @cached_property
    def replicates(self) -> Array:
        replicates = mean_replicates(self.errors)
        replicates[self.deterministic] = replicates[self.deterministic, :1]
        return replicates

    def with_interval(self, name: str, values: Array) -> dict[str, Array]:
        """Name an estimate (curve, ...) and its two ends, which a deterministic curve lacks."""
        ends = values[1:].copy()
        ends[:, self.deterministic] = np.nan
        return {name + end: each for end, each in zip(ENDS, (values[0], *ends), strict=True)}

    @property
    def mean(self) -> Array:
        return self.replicates[:, 0]

    @cached_property
    def measurable(self) -> Array:
        """Where the mean stays positive without any one trial, so that logarithms exist."""
        return np.asarray((self.replicates > 0).all(1))

    def less_floor(self, errors: Array) -> Array:
        """The part of errors (curve, ...) that falls with the width: error² = floor² + part²."""
        parts, rows = errors.copy(), self.floor > 0
        squares = np.square(errors[rows]).T
        parts[rows] = np.sqrt(np.maximum(squares - self.floor[rows] ** 2, _LEAST * squares)).T
        return parts

    def log_means(
        self, usable: Array, less_floor: bool = False
    ) -> Iterator[tuple[Array, Array, Array, Array]]:
        """For each of `groups`: rows, columns, log replicates, and the fewest effective trials."""
        replicates = self.less_floor(self.replicates) if less_floor else self.replicates
        for rows, columns in groups(usable):
            logs = np.log(replicates[rows][:, :, columns])
            yield rows, columns, logs, self.effective_trials[rows][:, columns].min(1)

    def labels(self) -> list[Labels]:
        """The swept values and the metric of each curve, as Python scalars."""
        each = len(self.errors) // self._case_count
        cases = (case for case in case_labels(self.results) for _ in range(each))
        return [
            case | {"metric": name} for case, name in zip(cases, self.names.tolist(), strict=True)
        ]

    def dataset(self, arrays: Mapping[str, Array], **more_coords: Array) -> xr.Dataset:
        """Label arrays of shape (curve), (curve, width) or (curve, width, *more_coords)."""
        import xarray as xr

        sizes = self.swept | ({"metric": len(self.metrics)} if self._has_metric_axis else {})
        dims = (*sizes, "width", *more_coords)

        def labelled(array: Array) -> tuple[tuple[str, ...], Array]:
            shaped = array.reshape((*sizes.values(), *array.shape[1:]))
            return dims[: shaped.ndim], shaped

        variables = {name: labelled(array) for name, array in arrays.items()}
        used = {dim for variable_dims, _ in variables.values() for dim in variable_dims}
        kept = {key: axis for key, axis in self.results.coords.items() if set(axis.dims) <= used}
        metric = self.names[0] if (self.names == self.names[0]).all() else labelled(self.names)
        described = {
            "metric": self.metrics if self._has_metric_axis else metric,
            "measured_over": labelled(self.measured_over),
        }
        return xr.Dataset(variables, coords={**kept, **described, **more_coords})


def _are_equal(errors: Array) -> Array:
    """Whether each curve's trials agree at every width."""
    largest, least = np.fmax.reduce(errors, axis=1), np.fmin.reduce(errors, axis=1)
    return np.asarray(~(largest - least > _EQUAL * largest).any(1))


def _whole_numbers(values: Array) -> list[int | None]:
    return [None if math.isnan(value) else int(value) for value in values.tolist()]


def groups(usable: Array) -> Iterator[tuple[Array, Array]]:
    """Rows of `usable` (curve, width) that are alike and not empty, with their true columns.

    Each group is a dense block, so that the statistics need no masks. Most stores have one group.
    """
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(usable.any(1)).tolist():
        alike.setdefault(usable[row].tobytes(), []).append(row)
    for rows in alike.values():
        yield np.array(rows), np.flatnonzero(usable[rows[0]])


def label_text(value: object) -> str:
    """A swept value or a name on one line, with control characters spelled out."""
    if value is None:
        return "-"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
