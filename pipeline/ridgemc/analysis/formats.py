"""Reports as JSON and as tidy CSV. Both take the reports by the names of their stores."""

import csv
import io
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ridgemc.analysis.report import FLAGGED_WIDTHS, Record, Report
from ridgemc.analysis.slopes import local_rate_arrays
from ridgemc.analysis.spread import LEVELS, summary_arrays

_WIDTHS = (
    "width_needed",
    "width_needed_low",
    "width_needed_high",
    "target_missed_at",
    "target_met_at",
    "target_lost_at",
)


def as_json(reports: Mapping[str, Report]) -> str:
    """A list with one object, on one line, for each store, case and metric."""
    lines = [
        json.dumps(_portable({"store": name} | record))
        for name, report in reports.items()
        for record in report.records
    ]
    return "[\n" + ",\n".join(lines) + "\n]"


def as_csv(reports: Mapping[str, Report]) -> str:
    """One row for each store, case, metric and width. A case's findings repeat along its widths."""
    rows = [row for name, report in reports.items() for row in _tidy_rows(name, report)]
    swept = [key for report in reports.values() for key in report.curves.keys]
    keys = dict.fromkeys(["store", *swept]) | dict.fromkeys(key for row in rows for key in row)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, keys))
    writer.writerows(map(row.get, keys) for row in rows)
    return text.getvalue()


def _tidy_rows(name: str, report: Report) -> Iterator[Record]:
    curves = report.curves
    by_width = summary_arrays(curves, report.trend, np.array(LEVELS))
    quantiles = np.moveaxis(by_width.pop("error_quantile"), -1, 0)
    by_width |= {f"error_q{100 * q:g}": each for q, each in zip(LEVELS, quantiles, strict=True)}
    by_width |= local_rate_arrays(curves)
    widths = curves.widths.tolist()
    columns = {
        key: np.where(np.isnan(values), None, values)[curves.applies].tolist()  # type: ignore[call-overload]
        for key, values in by_width.items()
    }
    for record, *curve in zip(report.records, *columns.values(), strict=True):
        found = {key: _inert(value) for key, value in _portable({"store": name} | record).items()}
        for key in (*FLAGGED_WIDTHS, "trials"):  # these have a value for each width instead
            found.pop(key, None)
        case = {"store": found["store"], "metric": found["metric"]}
        for row in zip(widths, *curve, strict=True):
            yield case | dict(zip(["width", *columns], row, strict=True)) | found


def _portable(record: Record) -> Record:
    """With None for NaN and infinity, which JSON lacks, and with widths as integers."""
    finite = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in record.items()
    }
    return finite | {key: int(width) for key in _WIDTHS if (width := finite.get(key))}


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that keeps it text."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
