"""The findings about one study, as records for programs and as tables for people."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from ridgemc.analysis.curves import Curves, completeness, label_text
from ridgemc.analysis.slopes import rates
from ridgemc.analysis.spread import summarize
from ridgemc.analysis.target import width_needed

Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Target:
    """The arguments of `width_needed`."""

    error: float
    metric: str = "sup_error"
    quantile: float | None = None
    relative: bool = False

    def __str__(self) -> str:
        error = "relative " * self.relative + self.metric
        share = "on average" if self.quantile is None else f"in {100 * self.quantile:g}% of trials"
        return f"Width needed for {error} {self.error:g}, {share}"


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int  # how many leading columns name the row; the last column is a note


class Report:
    """`records` has one entry for each case and each metric that applies to it."""

    def __init__(self, results: xr.Dataset, target: Target | None = None) -> None:
        self.curves = curves = Curves(results)
        self.results, self.target = curves.results, target
        self.completeness = completeness(results)
        fit = rates(results)
        floored = fit["at_floor"].values.reshape(curves.mean.shape)
        columns = _columns(fit.drop_dims("width"))
        columns["floor_widths"] = [curves.widths[row].tolist() for row in floored]
        records = [
            labels | dict(zip(columns, values, strict=True))
            for labels, *values in zip(curves.labels(), *columns.values(), strict=True)
        ]
        if target is not None:
            asked = (target.error, target.metric, target.quantile, target.relative)
            answers = _columns(width_needed(results, *asked).rename(note="width_needed_note"))
            chosen = [record for record in records if record["metric"] == target.metric]
            for record, *values in zip(chosen, *answers.values(), strict=True):
                record.update(zip(answers, values, strict=True), target=target.error)

        # A metric with no values in a case that has others does not apply to that case.
        started = curves.trials.any(1).reshape(-1, len(curves.metrics))
        universal = np.array(curves.metrics) != "sup_searched"
        self.applies = (started | universal | ~started.any(1, keepdims=True)).ravel()
        self.records: list[Record] = list(compress(records, self.applies))

    def tables(self) -> list[Table]:
        return [self.rates_table(), *([self._target_table()] if self.target else [])]

    def rates_table(self) -> Table:
        curves = self.curves
        ends = sorted({0, len(curves.widths) - 1})
        means = curves.mean[self.applies][:, ends].tolist()
        rows = [
            [
                record["metric"],
                *self._case(record),
                str(record["trials"]),
                *(_number(mean, ".2e") for mean in end_means),
                _number(record["slope"], ".3f"),
                _span(record, "slope", ".3f"),
                _notes(
                    record["note"], _floor_note(record["floor_widths"]), "bends" * record["bends"]
                ),
            ]
            for metric in curves.metrics
            for record, end_means in zip(self.records, means, strict=True)
            if record["metric"] == metric
        ]
        names = ["metric", *map(label_text, curves.swept)]
        errors = [f"N={width}" for width in curves.widths[ends]]
        header = [*names, "trials", *errors, "slope", "95% interval", ""]
        return Table("Mean errors and rates", header, rows, len(names))

    def bounds_table(self) -> Table:
        """The cases that have a bound, at the largest width."""
        widest = summarize(self.results).sel(metric="sup_error").isel(width=-1)
        columns = _columns(widest[["mean_error", "bound", "sign_bound"]])
        cases = [record for record in self.records if record["metric"] == "sup_error"]
        rows = [
            [*self._case(case), *(_number(value, ".2e") for value in (error, *bounds)), ""]
            for case, error, *bounds in zip(cases, *columns.values(), strict=True)
            if not np.isnan(bounds).all()
        ]
        names = [label_text(key) for key in self.curves.swept]
        header = [*names, "mean sup error", "Lipschitz bound", "random-sign bound", ""]
        return Table(f"At N={self.curves.widths[-1]}", header, rows, len(names))

    def _target_table(self) -> Table:
        rows = [
            [
                *self._case(record),
                _number(record["width_needed"], ".0f"),
                _span(record, "width_needed", ".0f"),
                _notes("extrapolated" * record["extrapolated"], record["width_needed_note"]),
            ]
            for record in self.records
            if "target" in record
        ]
        names = [label_text(key) for key in self.curves.swept]
        return Table(str(self.target), [*names, "width", "95% interval", ""], rows, len(names))

    def _case(self, record: Record) -> list[str]:
        return [label_text(record[key]) for key in self.curves.swept]


def _columns(dataset: xr.Dataset) -> dict[str, list[Any]]:
    return {str(name): array.values.ravel().tolist() for name, array in dataset.items()}


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def _span(record: Record, name: str, form: str) -> str:
    low, high = record[f"{name}_low"], record[f"{name}_high"]
    if math.isinf(high):
        return f"{low:{form}} or more"
    return "-" if math.isnan(low) else f"{low:{form}} to {high:{form}}"


def _floor_note(widths: list[int]) -> str:
    if len(widths) > 2:
        return f"floor at N={widths[0]} to {widths[-1]}"
    return f"floor at N={', '.join(map(str, widths))}" if widths else ""


def _notes(*notes: str) -> str:
    return "; ".join(filter(None, notes))
