"""A report as tables for people, each with the remarks that it takes to read it rightly."""

import math
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from ridgemc.analysis.curves import ENDS, label_text
from ridgemc.analysis.metrics import (
    CERTIFIED,
    SUPREMA,
    Inputs,
    meaning,
    norm_meaning,
    overlap_text,
    reading_order,
)
from ridgemc.analysis.report import Record, Report, Target
from ridgemc.analysis.representation import BOUNDS_REMARK
from ridgemc.common.labels import rounded_up

_INTERVAL = "95% interval"


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int  # how many leading columns name the row; the last column is a note
    remarks: list[str]


def main_tables(report: Report) -> list[Table]:
    target = [_target_table(report, report.target)] if report.target else []
    return [rates_table(report), *_bracket_tables(report), *representation_tables(report), *target]


def rates_table(report: Report) -> Table:
    curves, records = report.curves, report.records
    ends = sorted({0, len(curves.widths) - 1})
    units = report.units[curves.applies]
    means = (curves.mean[curves.applies][:, ends] / units[:, None]).tolist()
    widths = {width: place for place, width in enumerate(curves.widths.tolist())}
    overlaps_differ = len({record["fit_overlap"] for record in records} - {None}) > 1

    def cells(record: Record, end_means: list[float], unit: float) -> list[str]:
        overlap = record["fit_overlap"]
        scaled = record | {f"constant{end}": record[f"constant{end}"] / unit for end in ENDS}
        constant = [_number(scaled["constant"], ".3g"), _interval(scaled, "constant", ".3g")]
        return [
            record["metric"],
            *_case(report, record),
            str(record["trials"]),
            *(
                rounded_up(mean, 3)
                if record["metric"] == CERTIFIED and mean > 0
                else _number(mean, ".2e")
                for mean in end_means
            ),
            *constant * report.with_constant,
            _number(record["slope"], ".3f"),
            _interval(record, "slope", ".3f"),
            _notes(
                _at_widths("above its bound", record["above_bound_widths"], widths),
                record["note"],
                _at_widths("near rounding", record["near_rounding_widths"], widths),
                _at_widths("near the reference's error", record["near_reference_widths"], widths),
                _at_widths("floor", record["floor_widths"], widths),
                _at_widths("rising", record["rising_widths"], widths),
                "bends" * record["bends"],
                f"fitting points: {overlap}" if overlap and overlaps_differ else "",
            ),
        ]

    order = _in_reading_order(records, range(len(records)))
    names = ["metric", *map(label_text, curves.keys)]
    errors = [f"N={width}" for width in curves.widths[ends]]
    constant = ["constant", _INTERVAL] * report.with_constant
    header = [*names, "trials", *errors, *constant, "slope", _INTERVAL, ""]
    remarks = _meanings(report, order) + _shares(report, order, "{} is") * report.relative
    if overlap := overlap_text(set(report.inputs)):
        remarks.append(f"{overlap}.")
    rows = [cells(records[place], means[place], units[place]) for place in order]
    table = Table(
        f"Mean {'relative ' * report.relative}errors and rates", header, rows, len(names), remarks
    )
    if all(record["deterministic"] for record in records):
        remarks.append("The method is deterministic, so there are no intervals.")
        return _without_intervals(table)
    return table


def _bracket_tables(report: Report) -> list[Table]:
    curves, rows = report.curves, []
    for record, curve in zip(report.records, np.flatnonzero(curves.applies), strict=True):
        for place in np.flatnonzero(curves.trials[curve] * (record["metric"] == CERTIFIED)):
            low, high = report.bounds["bracket_low"][curve, place], curves.mean[curve, place]
            low, high = low / report.units[curve], high / report.units[curve]
            numbers = [f"{low:.2e}", rounded_up(high, 3), f"{high / low:.3f}" if low else "-"]
            note = "gap not reached" * bool(report.bounds["gap_missed"][curve, place])
            sizes = [str(curves.widths[place]), str(curves.trials[curve, place])]
            rows.append([*_case(report, record), *sizes, *numbers, note])
    names = [*map(label_text, curves.keys), "width"]
    header = [*names, "trials", "lower", "upper", "ratio", ""]
    remark = (
        "Each network's supremum lies in its bracket. These are means over the certified trials."
    )
    title = "Certified brackets" + ", relative" * report.relative
    return [Table(title, header, rows, len(names), [remark])] if rows else []


def representation_tables(report: Report) -> list[Table]:
    """One table, if any case has a representation error."""
    cases = {
        tuple(_case(report, record)): record
        for record in report.records
        if not math.isnan(record.get("representation_error", math.nan))
    }
    rows = [
        [
            *case,
            _number(record["representation_error"], ".2e"),
            _number(record["representation_share"], ".3g"),
            _number(record["representation_sup_error"], ".2e"),
            record["representation_note"],
        ]
        for case, record in cases.items()
    ]
    names = list(map(label_text, report.curves.keys))
    header = [*names, "L² error", "share of spread", "sup error", ""]
    remark = "This is how far Γ's integral is from the target. Sampled networks converge to it."
    return [Table("Representation error", header, rows, len(names), [remark])] if rows else []


def _target_table(report: Report, target: Target) -> Table:
    places = [place for place, record in enumerate(report.records) if "target" in record]
    records = [report.records[place] for place in places]
    inputs = _inputs_by_metric(report, places)
    shown = ["metric"] if len(inputs) > 1 else []
    rows = [
        [
            *(record[key] for key in shown),
            *_case(report, record),
            _number(record["width_needed"], ".0f"),
            _interval(record, "width_needed", ".0f"),
            _notes(_footing(record), record["width_needed_note"]),
        ]
        for record in records
    ]
    remarks = _meanings(report, places)
    remarks += _shares(report, places, "The target is") * target.relative
    if inputs.keys() & set(SUPREMA) - {CERTIFIED}:
        remarks.append("The supremum itself may need a far greater width.")

    error = "relative " * target.relative + (" or ".join(inputs) or target.metric)
    share = ", on average"
    if target.quantile is not None:
        share = f", in {100 * target.quantile:g}% of trials"
    is_certain = bool(records) and all(record["deterministic"] for record in records)
    title = f"Width needed for {error} {target.error:g}{'' if is_certain else share}"
    names = [*shown, *map(label_text, report.curves.keys)]
    table = Table(title, [*names, "width", _INTERVAL, ""], rows, len(names), remarks)
    return _without_intervals(table) if is_certain else table


def bounds_table(report: Report) -> Table:
    """The errors that have a bound, at the largest width."""
    curves, records = report.curves, report.records
    columns = [curves.mean, report.bounds["bound"], report.bounds["sign_bound"]]
    values = np.stack([column[curves.applies, -1] for column in columns], axis=1)
    order = _in_reading_order(records, np.flatnonzero(~np.isnan(values[:, 1:]).all(1)).tolist())
    widths = {width: place for place, width in enumerate(curves.widths.tolist())}
    rows = [
        [
            records[place]["metric"],
            *_case(report, records[place]),
            *(_number(value, ".2e") for value in values[place].tolist()),
            _at_widths("above its bound", records[place]["above_bound_widths"], widths),
        ]
        for place in order
    ]
    names = ["metric", *map(label_text, curves.keys)]
    bounds = ["Lipschitz bound", "random-sign bound (sampled inputs only)"]
    header = [*names, "mean error", *bounds, ""]
    remarks = _meanings(report, order) + [BOUNDS_REMARK] * bool(representation_tables(report))
    return Table(f"At N={curves.widths[-1]}", header, rows, len(names), remarks)


def alerts(report: Report) -> list[str]:
    """What must not be missed in a long table, or in the part of it that is not printed."""

    def cases(key: str) -> str:
        count = len({tuple(_case(report, record)) for record in report.records if record.get(key)})
        return f"{count} case{'s' * (count > 1)}" if count else ""

    found = []
    if broken := cases("above_bound_widths"):
        found.append(
            f"In {broken} the mean error is five standard errors above its bound. "
            "Check the reference."
        )
    if rising := cases("rising_widths"):
        found.append(
            f"In {rising} the error is rising: a wider network is worse than a narrower one."
        )
    if wide := cases("gap_missed_widths"):
        found.append(
            f"In {wide} the gap was not reached. The brackets hold, and a larger certify_cells "
            "may narrow them, in a new store."
        )
    if missed := cases("representation_note"):
        found.append(f"In {missed} the representation error is above target.tolerance.")
    return found


def _in_reading_order(records: list[Record], places: Iterable[int]) -> list[int]:
    return sorted(places, key=lambda place: reading_order(records[place]["metric"]))


def _inputs_by_metric(report: Report, places: Iterable[int]) -> dict[str, set[Inputs]]:
    inputs: dict[str, set[Inputs]] = {}
    for place in _in_reading_order(report.records, places):
        inputs.setdefault(report.records[place]["metric"], set()).add(report.inputs[place])
    return inputs


def _meanings(report: Report, places: Iterable[int]) -> list[str]:
    inputs = _inputs_by_metric(report, places)
    return [
        f"{metric} is {meaning(report.curves.kinds[metric], each)}."
        for metric, each in inputs.items()
    ]


def _shares(report: Report, places: Iterable[int], opening: str) -> list[str]:
    inputs = _inputs_by_metric(report, places).items()
    norms = ((metric, norm_meaning(report.curves.kinds[metric], each)) for metric, each in inputs)
    return list(dict.fromkeys(f"{opening.format(name)} a share of {norm}." for name, norm in norms))


def _without_intervals(table: Table) -> Table:
    kept = [place < table.labels or name != _INTERVAL for place, name in enumerate(table.header)]
    header, *rows = (list(compress(row, kept)) for row in [table.header, *table.rows])
    return table._replace(header=header, rows=rows)


def _case(report: Report, record: Record) -> list[str]:
    return [label_text(record[key]) for key in report.curves.keys]


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def _interval(record: Record, name: str, form: str) -> str:
    low, high = record[f"{name}_low"], record[f"{name}_high"]
    if record["deterministic"]:
        return "deterministic"
    if math.isinf(high):
        return f"{low:{form}} or more"
    return "-" if math.isnan(low) else f"{low:{form}} to {high:{form}}"


def _footing(record: Record) -> str:
    """What a width rests on, where no interval shows how far the measured ones are."""
    if record["extrapolated"]:
        return "extrapolated"
    met_at = record["target_met_at"]
    is_bare = math.isnan(record["width_needed_low"]) and record["width_needed"] < met_at
    return f"interpolated; met at N={met_at:.0f}" if is_bare else ""


def _at_widths(finding: str, widths: list[int], places: dict[int, int]) -> str:
    """A finding with its widths, of which neighbours in `places` are given as a range."""
    runs: list[list[int]] = []
    for width in widths:
        if runs and places[width] == places[runs[-1][-1]] + 1:
            runs[-1].append(width)
        else:
            runs.append([width])
    texts = [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    shown = texts if len(texts) <= 3 else [texts[0], "...", texts[-1]]
    return f"{finding} at N={', '.join(shown)}" if widths else ""


def _notes(*notes: str) -> str:
    return "; ".join(filter(None, notes))
