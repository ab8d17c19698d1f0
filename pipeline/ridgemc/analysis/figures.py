"""Error curves and local rates, drawn on a new figure or on the caller's axes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from textwrap import fill
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ridgemc.analysis.canvas import (
    GREY,
    Key,
    add_caption,
    add_legend,
    as_typed,
    dress,
    new_axes,
    widen_for_legends,
)
from ridgemc.analysis.captions import caption
from ridgemc.analysis.cases import listed_keys
from ridgemc.analysis.curves import Curves, Labels, label_text
from ridgemc.analysis.layout import Panel, Style, arrange
from ridgemc.analysis.metrics import METRICS, STRONGEST
from ridgemc.analysis.representation import BOUNDS_REMARK
from ridgemc.analysis.slopes import local_rate_arrays, rate_arrays
from ridgemc.analysis.spread import summary_arrays
from ridgemc.analysis.trend import trend_of
from ridgemc.common.arrays import Array
from ridgemc.common.labels import CASE
from ridgemc.errors import InputError

Studies: TypeAlias = xr.Dataset | Mapping[str, xr.Dataset]
AxesLike: TypeAlias = Axes | Sequence[Axes] | Array | None

MAX_PANELS = 36
_TITLE_LENGTH = 36
_MAX_SHADED = 4  # more bands than this in one panel hide the curves
_BRACKET = "certified bracket"
_MAX_MARKED = 30  # more markers than this on one curve merge into a thick line
_FAR_BELOW = 1e-3  # a representation error this far under its curve would squash the figure
_BOUNDS: dict[str, tuple[str, Any]] = {
    "bound": ("Lipschitz bound", (0, (5, 2))),
    "sign_bound": ("random-sign bound\n(sampled inputs only)", "-."),
}
_BOXED: dict[str, Any] = {"marker": "s", "markerfacecolor": "none", "markersize": 8}
_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "at_floor": ("at the floor", {"markerfacecolor": "white", "markersize": 5}),
    "near_rounding": ("near rounding", _BOXED),
    "near_reference": ("near the reference's error", _BOXED | {"marker": "D"}),
    "gap_missed": ("gap not reached", {"marker": "v", "markerfacecolor": "none", "markersize": 10}),
    "rising": ("rising", {"marker": "^", "markerfacecolor": "none", "markersize": 10}),
    "above_bound": ("above its bound", {"marker": "x", "markersize": 9}),
}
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


Painter: TypeAlias = Callable[[Axes, list[tuple[Case, Style]]], Key]


def plot(
    results: Studies,
    metric: str = STRONGEST,
    *,
    ax: AxesLike = None,
    color: str | None = None,
    relative: bool = False,
    bounds: bool = True,
) -> Figure:
    """Draw the mean error against the width, with the trials' spread, bounds and an N^-1/2 guide.

    `results` is a Dataset, or several by name. The swept key `color` sets the colours, and the
    other keys the panels. `ax` is one Axes for all cases, or one for each panel. Without it the
    figure is a new one that pyplot does not manage. Hollow markers are widths at the floor. The
    default metric is each case's strongest measure of the supremum, and a caption says which.
    """

    named = _by_name(results)
    studies, remarks = _curves(named, metric, relative)
    if relative and all((curves.reference() == 0).all() for curves in studies.values()):
        raise InputError("f is zero, so there is no relative error; plot the absolute error")
    hidden = set() if bounds else set(_BOUNDS)
    if _metrics(studies) != {"sup_error"}:
        hidden.add("sign_bound")  # beside a searched curve, it would pass for a bound on that

    def statistics(curves: Curves) -> dict[str, Array]:
        trend = trend_of(curves)
        summary = summary_arrays(curves, trend, np.array([0.1, 0.9]), relative)
        shown = {name: array for name, array in summary.items() if name not in hidden}
        slope = rate_arrays(curves, trend)["slope"]
        unit = curves.unit(relative)
        # A given measure's own weights say nothing of a fit to its neurons.
        is_idle = curves.has("measure.kind") & (curves.floor == 0)
        return shown | {
            "slope": np.where(np.isnan(unit), np.nan, slope),
            "representation": np.where(is_idle, np.nan, curves.representation / unit),
        }

    quantity = f"mean {'relative ' * relative}{_title(studies)}"
    cases = _cases(studies, statistics, compared=len(named) > 1)
    if any(case.values["representation"] > 0 and _drawn_bounds(case) for case in cases):
        remarks.append(BOUNDS_REMARK)
    return _draw(cases, ax, color, _paint_errors, quantity, remarks)


def plot_local_rates(
    results: Studies,
    metric: str = STRONGEST,
    *,
    ax: AxesLike = None,
    color: str | None = None,
    bandwidth: float | None = None,
) -> Figure:
    """Draw `local_rates` against the width, with 95% bands, laid out as `plot` lays out errors."""

    def statistics(curves: Curves) -> dict[str, Array]:
        return local_rate_arrays(curves, bandwidth) | trend_of(curves)._asdict()

    named = _by_name(results)
    studies, remarks = _curves(named, metric)
    quantity = f"local rate of the {_title(studies)}"
    cases = _cases(studies, statistics, compared=len(named) > 1)
    return _draw(cases, ax, color, _paint_local_rates, quantity, remarks)


def _by_name(results: Studies) -> dict[str, xr.Dataset]:
    """The studies, without the folders in their names unless those tell them apart."""
    if isinstance(results, xr.Dataset):
        return {"": results}
    if not isinstance(results, Mapping) or not results:
        raise InputError("expected a Dataset of results, or a dict of them by name")
    studies: dict[str, Any] = {str(name): study for name, study in results.items()}
    short = {name.rstrip("/").rpartition("/")[2]: study for name, study in studies.items()}
    return short if len(short) == len(studies) else studies


def _curves(
    studies: dict[str, xr.Dataset], metric: str, relative: bool = False
) -> tuple[dict[str, Curves], list[str]]:
    """The curves of the studies that hold the metric, and the figure's caption."""
    holding = {name: study for name, study in studies.items() if metric in study} or studies
    curves = {name: Curves(study, metric) for name, study in holding.items()}
    absent = [f"{label_text(name)} has no {metric}." for name in studies if name not in holding]
    return curves, caption(curves, relative) + absent


def _metrics(studies: dict[str, Curves]) -> set[str]:
    return {metric for curves in studies.values() for metric in curves.names.tolist()}


def _title(studies: dict[str, Curves]) -> str:
    titles = {curves.kinds[name].title for curves in studies.values() for name in curves.names}
    return titles.pop() if len(titles) == 1 else METRICS["sup_error"].title


def _cases(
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
    return "too few trials or widths" if np.isnan(values["local_slope"]).all() else ""


def _omissions(cases: list[Case]) -> list[str]:
    """Lines for the caption, since a legend that panels share cannot speak of single cases."""
    counts = Counter(case.values["remark"] for case in cases if case.values["remark"])
    return [
        f"No curve for {count} case{'s' * (count > 1)}: {_OMISSIONS[remark]}."
        for remark, count in counts.items()
    ]


def _draw(
    cases: list[Case],
    ax: AxesLike,
    color: str | None,
    paint: Painter,
    quantity: str,
    remarks: list[str],
) -> Figure:
    together = {key for case in cases for key in case.listed}
    panels = arrange([case.labels for case in cases], color, isinstance(ax, Axes), together)
    if ax is None and len(panels) > MAX_PANELS:
        raise InputError(
            f"{len(cases)} cases need {len(panels)} panels, and a figure holds {MAX_PANELS}; "
            "select fewer cases, or colour by a key with more values"
        )
    axes = new_axes(len(panels)) if ax is None else np.ravel(np.array(ax, object)).tolist()
    if len(axes) != len(panels):
        raise InputError(f"{len(panels)} panels need as many axes, not {len(axes)}")
    # Panels with the same colours share a legend, which then has no room for each one's slopes.
    styles = {style: None for panel in panels for style in panel.styles.values()}
    shared = ax is None and len(panels) > 1 and len({s.color for s in styles}) == len(styles)
    figure: Figure = axes[0].figure.figure
    shared_key: Key = {}
    for panel_axes, panel in zip(axes, panels, strict=True):
        key = paint(panel_axes, [(cases[index], style) for index, style in panel.styles.items()])
        dress(panel_axes, quantity, sorted({w for i in panel.styles for w in cases[i].widths}))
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
        if cases[index].values["rising"].any():
            remark = ", ".join(filter(None, [remark, "rising"]))
        if style.listed:
            aside = f" ({remark})".replace("-", "−") if remark else ""
            entries[style.name + aside] = _sample(style)
    return entries


def _sample(style: Style) -> Artist:
    return Line2D([], [], color=style.color, marker=style.marker, markersize=4, linewidth=1.4)


def _paint_errors(ax: Axes, members: list[tuple[Case, Style]]) -> Key:
    ax.set(xscale="log", yscale="log")
    key: Key = {}
    starts = []
    for case, style in members:
        mean = np.where(case.values["mean_error"] > 0, case.values["mean_error"], np.nan)
        if np.isnan(mean).all():
            continue
        low, high = case.values["error_quantile"].T
        shade = "10–90% of trials"
        if (case.values.get("bracket_low", np.zeros(1)) > 0).any():
            low, high, shade = case.values["bracket_low"], mean, _BRACKET
        band = (np.where(low > 0, low, mean), high)
        key |= _paint_curve(ax, case, style, mean, band, shade, len(members))
        starts.append((mean * np.sqrt(case.widths))[mean > 0][0])
        for name in _drawn_bounds(case):
            title, dashes = _BOUNDS[name]
            ax.plot(case.widths, case.values[name], color=style.color, linestyle=dashes, lw=0.9)
            key[title] = Line2D([], [], color=GREY, linestyle=dashes, linewidth=0.9)
        if (floor := case.values["representation"]) > _FAR_BELOW * np.nanmin(mean):
            ax.plot(case.widths[[0, -1]], [floor, floor], color=style.color, linewidth=0.6)
            key["representation error"] = Line2D([], [], color=GREY, linewidth=0.6)
    if starts:
        ends = np.array(
            [min(c.widths[0] for c, _ in members), max(c.widths[-1] for c, _ in members)]
        )
        guide = ax.plot(ends, min(starts) / 3 / np.sqrt(ends), ":", color=GREY, linewidth=1.2)
        key["slope −½"] = guide[0]
    return key


def _drawn_bounds(case: Case) -> list[str]:
    return [name for name in _BOUNDS if name in case.values and (case.values[name] > 0).any()]


def _paint_local_rates(ax: Axes, members: list[tuple[Case, Style]]) -> Key:
    ax.set(xscale="log")
    key: Key = {}
    for case, style in members:
        slope, *band = (case.values[f"local_slope{end}"] for end in ("", "_low", "_high"))
        key |= _paint_curve(ax, case, style, slope, band, "95% band", len(members))
    ax.axhline(0, color=GREY, linewidth=0.6)
    return key | {"slope −½": ax.axhline(-0.5, color=GREY, linestyle=":", linewidth=1.2)}


def _paint_curve(
    ax: Axes, case: Case, style: Style, y: Array, band: Sequence[Array], shade: str, among: int
) -> Key:
    key: Key = {}
    known = ~np.isnan(y)
    x, y = case.widths[known], y[known]
    low, high = (edge[known] for edge in band)
    if (among <= _MAX_SHADED or shade == _BRACKET) and (high > low).any():
        ax.fill_between(x, low, high, color=style.color, alpha=0.25 / among**0.7, linewidth=0)
        key[shade] = Patch(color=GREY, alpha=0.25, linewidth=0)
    marks: dict[str, Any] = {"markersize": 4, "markevery": 1 + len(x) // _MAX_MARKED}
    width = 1.4 if among <= _MAX_SHADED else 1.0
    ax.plot(x, y, color=style.color, marker=style.marker, **marks, lw=width, label=style.name)
    for flag, (title, look) in _FLAGS.items():
        if flag in case.values and (flagged := case.values[flag][known]).any():
            own: dict[str, Any] = {"linestyle": "", "marker": style.marker or "o"} | look
            ax.plot(x[flagged], y[flagged], color=style.color, **own)
            key[title] = Line2D([], [], color=GREY, **own | {"marker": look.get("marker", "o")})
    return key
