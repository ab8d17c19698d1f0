"""From studies to the cases that a figure shows, and from those to panels with legends."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from textwrap import fill
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ridgemc.analysis.canvas import (
    Key,
    add_caption,
    add_legend,
    as_typed,
    new_axes,
    widen_for_legends,
)
from ridgemc.analysis.captions import caption
from ridgemc.analysis.cases import listed_keys
from ridgemc.analysis.curves import Curves, Labels, label_text
from ridgemc.analysis.layout import Chosen, Panel, Style, arrange
from ridgemc.analysis.metrics import METRICS
from ridgemc.analysis.words import Words
from ridgemc.common.arrays import Array
from ridgemc.common.labels import CASE
from ridgemc.errors import InputError, suggestion

Studies: TypeAlias = xr.Dataset | Mapping[str, xr.Dataset]
AxesLike: TypeAlias = Axes | Sequence[Axes] | Array | None

MAX_PANELS = 36
_TITLE_LENGTH = 36
_OMISSIONS = {
    "zero": "the error is zero",
    "no data": "nothing is computed yet",
    "f is zero": "f is zero, so there is no relative error",
    "too few trials or widths": "a local rate needs 2 widths, and 2 trials of a random method",
}


class Case(NamedTuple):
    labels: Labels
    widths: Array
    values: dict[str, Any]  # its part of each variable of the statistics
    listed: list[str]  # those of its labels that vary together


class Look(TypedDict, total=False):
    """`ax` is one Axes for all cases, or one for each panel. The next three are swept keys."""

    ax: AxesLike
    color: str | None
    rows: str | None
    columns: str | None
    labels: Mapping[str, str] | None  # for keys, values, stores, and the axes "x" and "y"


Painter: TypeAlias = Callable[[Axes, list[tuple[Case, Style]]], Key]


def by_name(results: Studies) -> dict[str, xr.Dataset]:
    """The studies, without the folders in their names unless those tell them apart."""
    if isinstance(results, xr.Dataset):
        return {"": results}
    if not isinstance(results, Mapping) or not results:
        raise InputError("expected a Dataset of results, or a dict of them by name")
    studies: dict[str, Any] = {str(name): study for name, study in results.items()}
    short = {name.rstrip("/").rpartition("/")[2]: study for name, study in studies.items()}
    return short if len(short) == len(studies) else studies


def curves_of(
    studies: dict[str, xr.Dataset], metric: str, relative: bool = False
) -> tuple[dict[str, Curves], list[str]]:
    """The curves of the studies that hold the metric, and the figure's caption."""
    holding = {name: study for name, study in studies.items() if metric in study} or studies
    curves = {name: Curves(study, metric) for name, study in holding.items()}
    if relative and all((each.reference() == 0).all() for each in curves.values()):
        raise InputError("f is zero, so there is no relative error; plot the absolute error")
    absent = [f"{label_text(name)} has no {metric}." for name in studies if name not in holding]
    swept = dict.fromkeys(key for each in curves.values() for key in each.swept)
    for name, each in curves.items():
        if fixed := [Words().key(key) for key in swept if key not in each.swept]:
            absent.append(f"{label_text(name)} has its own {', '.join(fixed)}, whatever the panel.")
    return curves, caption(curves, relative) + absent


def metrics_of(studies: dict[str, Curves]) -> set[str]:
    return {metric for curves in studies.values() for metric in curves.names.tolist()}


def title_of(studies: dict[str, Curves]) -> str:
    titles = {curves.kinds[name].title for curves in studies.values() for name in curves.names}
    return titles.pop() if len(titles) == 1 else METRICS["sup_error"].title


def cases_of(
    studies: dict[str, Curves], statistics: Callable[[Curves], dict[str, Array]], compared: bool
) -> list[Case]:
    # A store joins all panels of a key that it does not sweep, but not those of a search it lacks.
    swept = {key for curves in studies.values() for key in curves.keys}
    settings = swept & {METRICS["sup_searched"].setting}
    cases = []
    for name, curves in studies.items():
        columns, listed = statistics(curves), listed_keys(curves.results)
        asked = {key: curves.setting(key).astype(bool).tolist() for key in settings}
        for row, labels in enumerate(curves.labels()):
            del labels["metric"]
            if listed:
                del labels[CASE]
            labels.update({key: each[row] for key, each in asked.items()})
            values = {key: column[row] for key, column in columns.items()}
            values["remark"] = _remark(curves, row, values)
            store = {"store": name} if compared else {}
            cases.append(Case(store | labels, curves.widths, values, listed))
    return cases


def _remark(curves: Curves, row: int, values: dict[str, Any]) -> str:
    """Why a case has no curve, or nothing if it has one."""
    mean = curves.mean[row]
    if not (mean > 0).any():
        return "zero" if (mean == 0).any() else "no data"
    if "mean_error" in values:
        return "f is zero" if np.isnan(values["mean_error"]).all() else ""
    return "too few trials or widths" if np.isnan(values.get("local_slope", 0)).all() else ""


def _omissions(cases: list[Case]) -> list[str]:
    """Lines for the caption, since a legend that panels share cannot speak of single cases."""
    counts = Counter(case.values["remark"] for case in cases if case.values["remark"])
    return [
        f"No curve for {count} case{'s' * (count > 1)}: {_OMISSIONS[remark]}."
        for remark, count in counts.items()
    ]


def draw(
    cases: list[Case], look: Look, paint: Painter, names: tuple[str, str], remarks: list[str]
) -> Figure:
    """`names` are those of the axes."""
    for name in look.keys() - Look.__annotations__.keys():
        raise InputError(f"unknown keyword {name!r}; {suggestion(name, Look.__annotations__)}")
    ax, words = look.get("ax"), Words(look.get("labels"))
    chosen = Chosen(look.get("color"), look.get("rows"), look.get("columns"))
    together = {key for case in cases for key in case.listed}
    panels, columns = arrange(
        [c.labels for c in cases], chosen, words, isinstance(ax, Axes), together
    )
    x_name, y_name = words.given("x") or names[0], words.given("y") or names[1]
    words.check_all_used()
    if ax is None and len(panels) > MAX_PANELS:
        raise InputError(
            f"{len(cases)} cases need {len(panels)} panels, and a figure holds {MAX_PANELS}; "
            "select fewer cases, or colour by a key with more values"
        )
    axes = new_axes(len(panels), columns) if ax is None else np.ravel(np.array(ax, object)).tolist()
    if len(axes) != len(panels):
        raise InputError(f"{len(panels)} panels need as many axes, not {len(axes)}")
    # Panels with the same colours share a legend, which then has no room for each one's slopes.
    styles = {style: None for panel in panels for style in panel.styles.values()}
    shared = ax is None and len(panels) > 1 and len({s.color for s in styles}) == len(styles)
    figure: Figure = axes[0].figure.figure
    shared_key: Key = {}
    for panel_axes, panel in zip(axes, panels, strict=True):
        key = paint(panel_axes, [(cases[index], style) for index, style in panel.styles.items()])
        as_typed(panel_axes.set_xlabel(x_name))
        as_typed(panel_axes.set_ylabel(y_name))
        if panel.title:
            # Matplotlib's own wrapping reads dollar signs as mathematics, whatever it is told.
            as_typed(panel_axes.set_title(fill(panel.title, _TITLE_LENGTH), fontsize="medium"))
        shared_key |= key
        if not shared:
            entries = _named_curves(panel, cases) | key
            add_legend(panel_axes, entries, panel.legend_title, outside=ax is None)
    if shared:
        entries = {style.name: _sample(style) for style in styles if style.listed}
        add_legend(figure, entries | shared_key, panels[0].legend_title, outside=True)
    if ax is None:
        widen_for_legends(figure)
    for owner in [figure] if ax is None else axes:
        add_caption(owner, remarks + _omissions(cases))
    return figure


def _named_curves(panel: Panel, cases: list[Case]) -> Key:
    entries = {}
    for index, style in panel.styles.items():
        slope = cases[index].values.get("slope", np.nan)
        remark = cases[index].values["remark"] if np.isnan(slope) else f"slope {slope:.2f}"
        if np.any(cases[index].values.get("rising")):
            remark = ", ".join(filter(None, [remark, "rising"]))
        if style.listed:
            aside = f" ({remark})".replace("-", "−") if remark else ""
            entries[style.name + aside] = _sample(style)
    return entries


def _sample(style: Style) -> Artist:
    return Line2D([], [], color=style.color, marker=style.marker, markersize=4, linewidth=1.4)
