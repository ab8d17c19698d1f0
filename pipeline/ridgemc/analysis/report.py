"""The findings about one study, as a record for each case and metric."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ridgemc.analysis.bounds import bound_arrays
from ridgemc.analysis.cases import completeness
from ridgemc.analysis.curves import Curves
from ridgemc.analysis.metrics import STRONGEST
from ridgemc.analysis.representation import representation_arrays
from ridgemc.analysis.slopes import rate_arrays
from ridgemc.analysis.target import width_arrays
from ridgemc.analysis.trend import trend_of
from ridgemc.common.arrays import Array

if TYPE_CHECKING:
    import xarray as xr

Record: TypeAlias = dict[str, Any]

# A record lists the widths at which each of these flags is set.
FLAGGED_WIDTHS = {
    "floor_widths": "at_floor",
    "rising_widths": "rising",
    "near_rounding_widths": "near_rounding",
    "near_reference_widths": "near_reference",
    "above_bound_widths": "above_bound",
    "gap_missed_widths": "gap_missed",  # only where there are certificates
}


@dataclass(frozen=True)
class Target:
    """The arguments of `width_needed`."""

    error: float
    metric: str = STRONGEST
    quantile: float | None = None
    relative: bool = False


class Report:
    """`records` has one entry for each case and each metric that applies to it.

    `relative` and `with_constant` are for its tables.
    """

    def __init__(
        self,
        results: xr.Dataset,
        target: Target | None = None,
        relative: bool = False,
        with_constant: bool = False,
    ) -> None:
        self.relative, self.with_constant = relative, with_constant
        self.curves = curves = Curves(results)
        self.results, self.target = curves.results, target
        self.units = curves.unit(relative)
        self.completeness = completeness(results)
        self.trend, self.bounds = trend_of(curves), bound_arrays(curves)
        arrays = rate_arrays(curves, self.trend) | self.bounds | representation_arrays(curves)
        columns = _columns(arrays)
        for key, flag in (each for each in FLAGGED_WIDTHS.items() if each[1] in arrays):
            columns[key] = [
                list(compress(curves.widths.tolist(), row)) for row in arrays[flag].tolist()
            ]
        strongest = curves.is_strongest()
        columns |= _columns({"measured_over": curves.measured_over, "strongest_sup": strongest})
        columns["input_count"] = [inputs.size for inputs in curves.inputs]
        columns["fit_overlap"] = [inputs.fit_overlap for inputs in curves.inputs]
        records = [
            labels | dict(zip(columns, values, strict=True))
            for labels, *values in zip(curves.labels(), *columns.values(), strict=True)
        ]
        if target is not None:
            asked = strongest if target.metric == STRONGEST else curves.names == target.metric
            for row, answer in zip(np.flatnonzero(asked), self._answers(target), strict=True):
                records[row] |= answer
        self.records: list[Record] = list(compress(records, curves.applies))
        self.inputs = list(compress(curves.inputs, curves.applies))  # of each record

    def _answers(self, target: Target) -> list[Record]:
        """The width needed in each case."""
        curves = Curves(self.results, target.metric)
        columns = _columns(width_arrays(curves, target.error, target.quantile, target.relative))
        columns["width_needed_note"] = columns.pop("note")
        return [
            dict(zip(columns, values, strict=True), target=target.error)
            for values in zip(*columns.values(), strict=True)
        ]


def _columns(arrays: Mapping[str, Array]) -> dict[str, list[Any]]:
    """The arrays that have one value for each curve."""
    return {name: array.tolist() for name, array in arrays.items() if array.ndim == 1}
