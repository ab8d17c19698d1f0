"""Error curves and local rates, drawn on a new figure or on the caller's axes."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ridgemc.analysis.canvas import (
    GREY,
    Key,
    tick_widths,
)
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
    metrics_of,
    title_of,
)
from ridgemc.analysis.representation import BOUNDS_REMARK
from ridgemc.analysis.slopes import local_rate_arrays, rate_arrays
from ridgemc.analysis.spread import summary_arrays
from ridgemc.analysis.trend import trend_of
from ridgemc.common.arrays import Array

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


def plot(
    results: Studies,
    metric: str = STRONGEST,
    *,
    relative: bool = False,
    bounds: bool = True,
    **look: Unpack[Look],
) -> Figure:
    """Draw the mean error against the width, with the trials' spread, bounds and an N^-1/2 guide.

    `results` is a Dataset, or several by name. The swept key `color` sets the colours, and the
    other keys the panels, in `rows` and `columns`. `labels` renames keys, values and axes.
    `ax` is one Axes for all cases, or one for each panel. Without it the figure is a new one that
    pyplot does not manage.

    Hollow markers are widths at the floor. The
    default metric is each case's strongest measure of the supremum, and a caption says which.
    """

    named = by_name(results)
    studies, remarks = curves_of(named, metric, relative)
    hidden = set() if bounds else set(_BOUNDS)
    if metrics_of(studies) != {"sup_error"}:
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

    quantity = f"mean {'relative ' * relative}{title_of(studies)}"
    cases = cases_of(studies, statistics, compared=len(named) > 1)
    if any(case.values["representation"] > 0 and _drawn_bounds(case) for case in cases):
        remarks.append(BOUNDS_REMARK)
    return draw(cases, look, _paint_errors, ("width N", quantity), remarks)


def plot_local_rates(
    results: Studies,
    metric: str = STRONGEST,
    *,
    bandwidth: float | None = None,
    **look: Unpack[Look],
) -> Figure:
    """Draw `local_rates` against the width, with 95% bands, laid out as `plot` lays out errors."""

    def statistics(curves: Curves) -> dict[str, Array]:
        return local_rate_arrays(curves, bandwidth) | trend_of(curves)._asdict()

    named = by_name(results)
    studies, remarks = curves_of(named, metric)
    quantity = f"local rate of the {title_of(studies)}"
    cases = cases_of(studies, statistics, compared=len(named) > 1)
    return draw(cases, look, _paint_local_rates, ("width N", quantity), remarks)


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
    tick_widths(ax, sorted({width for case, _ in members for width in case.widths}))
    return key


def _drawn_bounds(case: Case) -> list[str]:
    return [name for name in _BOUNDS if name in case.values and (case.values[name] > 0).any()]


def _paint_local_rates(ax: Axes, members: list[tuple[Case, Style]]) -> Key:
    ax.set(xscale="log")
    key: Key = {}
    for case, style in members:
        slope, *band = (case.values[f"local_slope{end}"] for end in ENDS)
        key |= _paint_curve(ax, case, style, slope, band, "95% band", len(members))
    tick_widths(ax, sorted({width for case, _ in members for width in case.widths}))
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
