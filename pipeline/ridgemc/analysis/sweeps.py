"""Figures that compare the cases of a sweep at one width, or by their rates."""

from functools import partial
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator, PercentFormatter

from ridgemc.analysis.canvas import GREY, Key, as_typed
from ridgemc.analysis.curves import ENDS, Curves
from ridgemc.analysis.layout import Style
from ridgemc.analysis.metrics import STRONGEST
from ridgemc.analysis.panels import (
    Case,
    Look,
    Studies,
    by_name,
    cases_of,
    curves_of,
    draw,
    title_of,
)
from ridgemc.analysis.slopes import rate_arrays
from ridgemc.analysis.spread import summary_arrays
from ridgemc.analysis.trend import trend_of
from ridgemc.analysis.words import Words
from ridgemc.common.arrays import Array
from ridgemc.common.labels import dimension_name, position
from ridgemc.errors import InputError, suggestion

_QUANTITIES = ("error", "slope", "constant")
_MOST_TICKS = 10


def plot_against(
    results: Studies,
    x: str,
    y: str = "error",
    metric: str = STRONGEST,
    *,
    width: int | None = None,
    relative: bool = False,
    **look: Unpack[Look],
) -> Figure:
    """Draw the mean "error" at a width, the "slope" or the "constant" against the swept key `x`.

    Bars are 95% intervals. The other keys are laid out as `plot` lays them out.
    """
    if (y := y.lower()) not in _QUANTITIES:
        raise InputError(f"cannot draw {y!r}; {suggestion(y, _QUANTITIES)}")
    if width is not None and y != "error":
        raise InputError(f"the {y} belongs to all widths, so leave out the width")
    named, x = by_name(results), dimension_name(x)
    studies, remarks = curves_of(named, metric, relative)
    width = _width(studies, width) if y == "error" else None

    def statistics(curves: Curves) -> dict[str, Array]:
        if width is None:
            rates, unit = (
                rate_arrays(curves, trend_of(curves)),
                curves.unit(relative and y != "slope"),
            )
            return {"ends": np.stack([rates[y + end] / unit for end in ENDS], axis=1)}
        summary = summary_arrays(curves, trend_of(curves), np.zeros(0), relative)
        place = position("width", width, curves.widths.tolist())
        return {"ends": np.stack([summary[f"mean_error{end}"][:, place] for end in ENDS], axis=1)}

    cases = cases_of(studies, statistics, compared=len(named) > 1)
    if any(x not in case.labels for case in cases):
        shared = [key for key in cases[0].labels if all(key in case.labels for case in cases)]
        hint = suggestion(x, shared) if shared else "no key is swept in all stores"
        raise InputError(f"cannot draw against {x!r}; {hint}")
    values = list(dict.fromkeys(case.labels[x] for case in cases))
    is_numeric = all(type(value) in (int, float) for value in values)
    places = dict(zip(values, values if is_numeric else range(len(values)), strict=True))
    if lacking := sum(not _is_drawn(case.values["ends"][0], y) for case in cases):
        remarks.append(f"No point for {lacking} of {len(cases)} cases: `ridgemc report` says why.")
    words = Words(labels := look.get("labels"))
    ticks, x_name = {place: words.value(value) for value, place in places.items()}, words.key(x)
    look["labels"] = {k: v for k, v in (labels or {}).items() if not words.has_used(k)}
    error = f"{'relative ' * relative}{title_of(studies)}"
    y_name = f"mean {error} at N = {width}" if width else f"{y} of the {error}"
    paint = partial(_paint_series, y, ticks, is_numeric)
    return draw(_series(cases, x, places), look, paint, (x_name, y_name), remarks)


def plot_distribution(
    results: Studies,
    metric: str = STRONGEST,
    *,
    width: int | None = None,
    relative: bool = False,
    **look: Unpack[Look],
) -> Figure:
    """Draw the share of the trials that are within each error, at one width."""
    named = by_name(results)
    studies, remarks = curves_of(named, metric, relative)
    width = _width(studies, width)

    def statistics(curves: Curves) -> dict[str, Array]:
        errors = curves.errors[..., position("width", width, curves.widths.tolist())]
        return {"errors": errors / curves.unit(relative)[:, None]}

    names = (
        f"{'relative ' * relative}{title_of(studies)} at N = {width}",
        "trials within that error",
    )
    cases = cases_of(studies, statistics, compared=len(named) > 1)
    return draw(cases, look, _paint_distributions, names, remarks)


def _width(studies: dict[str, Curves], width: int | None) -> int:
    shared = set.intersection(*(set(curves.widths.tolist()) for curves in studies.values()))
    if not shared:
        raise InputError("the stores have no width in common")
    return max(shared) if width is None else width


def _is_drawn(values: Array, y: str) -> Array:
    return np.asarray(np.isfinite(values) & ((values > 0) | (y == "slope")))


def _series(cases: list[Case], x: str, places: dict[Any, float]) -> list[Case]:
    """One for each combination of the other keys, but for those of a `[[sweep]]` that follow x."""

    def follows(key: str) -> bool:
        pairs = {(case.labels[x], case.labels.get(key)) for case in cases}
        return key == x or (len(pairs) == len(places) and any(key in case.listed for case in cases))

    dropped = set(filter(follows, {key for case in cases for key in case.labels}))
    groups: dict[tuple[Any, ...], list[Case]] = {}
    for case in sorted(cases, key=lambda each: places[each.labels[x]]):
        others = tuple(item for item in case.labels.items() if item[0] not in dropped)
        groups.setdefault(others, []).append(case)
    return [
        Case(
            dict(others),
            np.array([places[case.labels[x]] for case in group]),
            {"ends": np.array([case.values["ends"] for case in group]).T, "remark": ""},
            [key for key in group[0].listed if key not in dropped],
        )
        for others, group in groups.items()
    ]


def _paint_series(
    y: str, ticks: dict[float, str], is_numeric: bool, ax: Axes, members: list[tuple[Case, Style]]
) -> Key:
    key: Key = {}
    for number, (case, style) in enumerate(members):
        middle, low, high = np.where(_is_drawn(case.values["ends"], y), case.values["ends"], np.nan)
        x = case.widths + (not is_numeric) * 0.4 * (number - (len(members) - 1) / 2) / len(members)
        look: dict[str, Any] = {"marker": style.marker or ".", "markersize": 4, "linewidth": 1.4}
        line, bars = "-" * is_numeric, [middle - low, high - middle]
        ax.errorbar(
            x, middle, bars, color=style.color, linestyle=line, elinewidth=0.9, capsize=2, **look
        )
        if (high > low).any():
            key["95% interval"] = Line2D(
                [], [], color=GREY, marker="|", linestyle="", markersize=10
            )
    if y == "slope":
        key["slope −½"] = ax.axhline(-0.5, color=GREY, linestyle=":", linewidth=1.2)
    elif any((case.values["ends"][0] > 0).any() for case, _ in members):
        ax.set_yscale("log")
    if is_numeric and 0 < 8 * min(ticks) <= max(ticks):
        ax.set_xscale("log")
    gaps = np.diff(ax.xaxis.get_transform().transform(np.array(sorted(ticks), float)))
    if not is_numeric or gaps.min(initial=np.inf) * _MOST_TICKS >= gaps.sum():
        ax.set_xticks(list(ticks), list(ticks.values()), parse_math=False, usetex=False)
        ax.xaxis.set_minor_locator(NullLocator())
    if not is_numeric:
        ax.set_xlim(-0.5, len(ticks) - 0.5)
        if sum(map(len, ticks.values())) > 36:
            for text in ax.get_xticklabels():
                as_typed(text).set(rotation=30, horizontalalignment="right")
    return key


def _paint_distributions(ax: Axes, members: list[tuple[Case, Style]]) -> Key:
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    everything = np.concatenate([case.values["errors"] for case, _ in members])
    if 0 < 5 * np.fmin.reduce(everything) < np.fmax.reduce(everything):
        ax.set_xscale("log")
    for case, style in members:
        if (errors := case.values["errors"][~np.isnan(case.values["errors"])]).size:
            marks: dict[str, Any] = {
                "marker": style.marker,
                "markersize": 4,
                "markevery": -(-len(errors) // 5),
            }
            ax.ecdf(errors, color=style.color, linewidth=1.4, **marks)
    ax.set_ylim(-0.02, 1.02)
    return {}
