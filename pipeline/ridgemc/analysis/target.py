"""The width at which the error comes down to a target."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ridgemc.analysis.curves import Curves, groups
from ridgemc.analysis.floors import (
    FLAT_SLOPE,
    MIN_WIDTHS,
    near_known_floor,
    resolution,
    sudden_drops,
)
from ridgemc.analysis.jackknife import margin, quantile_replicates
from ridgemc.analysis.metrics import STRONGEST, norm_meaning
from ridgemc.analysis.slopes import NOT_COMPUTED, TOO_FEW_WIDTHS, first_reason, line_slope
from ridgemc.analysis.trend import STEEP_RISE, Trend, trend_of
from ridgemc.common.arrays import Array
from ridgemc.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_BEYOND = np.log(2) * 2.0 ** np.arange(-1, 6)  # a curve is continued by up to 32 doublings
_END_SPAN = np.log(65)  # at the slope of its outermost six doublings
_LAST = 4  # widths that tell whether a curve still falls towards its known floor
_ZERO = 1e-12  # an error of zero, as a share of the target, so that it has a logarithm
_BELOW_FLOOR = "the target is at or below the representation error"
_MET = 1e-12  # log(error / target) up to this meets the target


def width_needed(
    results: xr.Dataset,
    target: float,
    metric: str = STRONGEST,
    quantile: float | None = None,
    relative: bool = False,
) -> xr.Dataset:
    """The first width whose mean error, or that `quantile` of the trials, is at most `target`.

    The default metric is each case's strongest measure of the supremum. The coordinates `metric`
    and `measured_over` say which that is. With `relative`, the target is a share of the maximum or
    the root mean square of ‖f‖ over the measured inputs, as `target_relative_to` says.

    Over the swept dimensions: `width_needed`; `width_needed_low` and `width_needed_high`, where the
    edges of the curve's 95% band meet the target (infinite if one never does); `extrapolated`, true
    outside the measured widths; `target_met_at`, the first measured width that meets the target;
    `target_missed_at`, the one before it; `target_lost_at`, the first after it where the error has
    risen above the target again; and a `note` that says what the width rests on, or why it is NaN.

    The width is `target_met_at` itself wherever a line between measured widths could mislead: for a
    deterministic method, next to a floor, across a sudden drop, and with fewer than three widths.
    Sampled networks have no width for a target at or below their representation error.
    """
    curves = Curves(results, metric)
    return curves.dataset(width_arrays(curves, target, quantile, relative))


def width_arrays(
    curves: Curves, target: float, quantile: float | None, relative: bool
) -> dict[str, Array]:
    if not 0 < target < math.inf:
        raise InputError(f"the target must be a positive error, not {target}")
    if quantile is not None and not 0 < quantile < 1:
        raise InputError(f"the quantile must lie strictly between 0 and 1, not {quantile}")
    goal = target * curves.unit(relative)
    most = curves.effective_trials.max(1)
    replicates, usable, fewest = _statistic(curves, quantile)
    refusals = {
        NOT_COMPUTED: most == 0,
        f"too few trials: {fewest} are needed for this quantile": ~usable.any(1),
        "f is zero, so there is no relative error": np.isnan(goal),
        f"{_BELOW_FLOOR}; choose a measure nearer to the [target]": (
            (goal <= curves.floor) & curves.has("measure.kind")
        ),
        f"{_BELOW_FLOOR}; lower target.tolerance": goal <= curves.floor,
    }
    usable &= (first_reason(refusals) == "")[:, None]

    trend, too_small = trend_of(curves), goal <= resolution(curves)[:, 0]
    widths, (missed_at, met_at, lost_at) = np.full((2, 3, len(goal)), np.nan)
    outside, smooth = np.zeros((2, len(goal)), bool)
    # Without its known floor a curve falls on, and so can be continued.
    parts, goal_part = curves.less_floor(replicates), curves.less_floor(goal)
    near = near_known_floor(curves)
    for rows, columns in groups(usable):
        shares = parts[rows][:, :, columns] / goal_part[rows, None, None]
        trials = curves.effective_trials[rows][:, columns].min(1, keepdims=True)
        x, logs = curves.log_widths[columns], np.log(np.maximum(shares, _ZERO))
        own = Trend(*(flags[np.ix_(rows, columns)] for flags in trend))
        missed_at[rows], met_at[rows], lost_at[rows] = _measured(
            curves.widths[columns], logs, trials, own
        )
        if len(x) >= MIN_WIDTHS:
            falls = line_slope(x[-_LAST:], logs[:, :1, -_LAST:]) < FLAT_SLOPE
            off_rate = own.off_rate & ~(near[np.ix_(rows, columns)] & falls)
            found = _solve(x, logs, trials, own._replace(off_rate=off_rate))
            widths[:, rows] = np.ceil(np.exp(found) * (1 - 1e-12)).clip(min=1)
            outside[rows] = (found[0] < x[0] - 1e-9) | (found[0] > x[-1] + 1e-9)
            breaks = own.at_floor | sudden_drops(x, logs, trials)
            smooth[rows] = ~(breaks & (curves.widths[columns] == met_at[rows, None])).any(1)

    is_met = met_at > 0
    # A deterministic error has no trials to even it out, so a line between widths is a guess.
    measured = is_met & (curves.deterministic | ~smooth | too_small)
    low, high = np.minimum(widths[1], np.fmax(missed_at + 1, 1)), np.maximum(widths[2], met_at)
    widths = np.where(measured, [met_at, low, high], widths)
    unreached = ~is_met & (too_small | ~np.isfinite(widths[0]))
    widths[:, unreached] = np.nan
    widths[1:, most == 1] = np.nan

    climbs = trend.rising.any(1) & ~trend.at_floor.any(1)
    reasons = refusals | {
        "the target is too near the reference's error or rounding to be sure": too_small,
        f"no width meets the target; {TOO_FEW_WIDTHS} to extrapolate": (
            unreached & (usable.sum(1) < MIN_WIDTHS)
        ),
        "the error is rising before it reaches the target": unreached & climbs,
        "the error levels off above the target": unreached & trend.at_floor.any(1),
        "the error falls too slowly or unevenly to reach the target": unreached,
        "the error is near rounding, which may stop its fall": ~is_met & trend.near_rounding[:, -1],
        "one trial gives no interval": most == 1,
        "allows for the representation error": ~is_met & (curves.floor > 0),
    }
    notes = first_reason(reasons)
    for row in np.flatnonzero(measured | (lost_at > 0)):
        bracket = _bracket(missed_at[row], met_at[row]) if measured[row] else ""
        lost = f"rising: above the target again at N={lost_at[row]:.0f}" if lost_at[row] > 0 else ""
        notes[row] = "; ".join(filter(None, [bracket, lost, notes[row]]))
    answers = curves.with_interval("width_needed", widths) | {
        "extrapolated": outside & ~unreached & ~measured,
        "target_missed_at": missed_at,
        "target_met_at": met_at,
        "target_lost_at": lost_at,
        "note": notes,
    }
    if relative:
        kinds = (curves.kinds[name] for name in curves.names)
        norms = map(norm_meaning, kinds, ([inputs] for inputs in curves.inputs))
        answers["target_relative_to"] = np.array(list(norms), object)
    return answers


def _statistic(curves: Curves, quantile: float | None) -> tuple[Array, Array, int]:
    """Replicates of the mean or a quantile, where there are trials enough, and how many that is."""
    if quantile is None:
        trials = curves.effective_trials
        return curves.replicates, trials >= trials.max(1, keepdims=True).clip(1, 2), 1
    replicates = quantile_replicates(curves.errors, quantile)
    replicates[curves.deterministic] = curves.replicates[curves.deterministic]
    fewest = math.ceil(1 / min(quantile, 1 - quantile) - 1e-9)
    return replicates, curves.trials >= np.where(curves.deterministic, 1, fewest)[:, None], fewest


def _bracket(missed_at: float, met_at: float) -> str:
    """What a measured width leaves open."""
    if missed_at + 1 == met_at or met_at == 1:
        return "measured"
    if math.isnan(missed_at):
        return "measured; a narrower width may do"
    return f"measured; first met between N={missed_at + 1:.0f} and {met_at:.0f}"


def _measured(widths: Array, logs: Array, trials: Array, trend: Trend) -> list[Array]:
    """The widths before and at which the target is first met, and the next to clearly miss it."""
    curve = logs[:, 0]
    met = curve <= _MET
    doubt = np.where(trend.rising, 0, np.nan_to_num(margin(logs, trials)))
    lost = np.logical_or.accumulate(met, axis=1) & (curve - doubt > _MET)
    met_at, lost_at = (
        np.where(each.any(1), widths[each.argmax(1)], np.nan) for each in (met, lost)
    )
    return [np.append(np.nan, widths)[met.argmax(1)], met_at, lost_at]


def _solve(x: Array, logs: Array, trials: Array, trend: Trend) -> Array:
    """Where replicates of log(error / target), and the edges of their band, pass through zero."""
    left = max(MIN_WIDTHS, int((x < x[0] + _END_SPAN).sum()))
    right = max(MIN_WIDTHS, int((x > x[-1] - _END_SPAN).sum()))
    first_slope = line_slope(x[:left], logs[..., :left])
    last_slope = line_slope(x[-right:], logs[..., -right:])
    # A slope that was taken across a floor or a rise tells nothing of the widths beyond it.
    is_broken = trend.off_rate[:, :left].any(1) | (first_slope[:, 0] > FLAT_SLOPE)
    narrowest = np.where(is_broken, x[0], -np.inf)
    ends_low = logs[:, 0, -1] - logs[:, 0].min(1) < np.log(STEEP_RISE)
    falls_on = ends_low & ~trend.off_rate[:, -right:].any(1) & ~trend.rising[:, -1]
    before = first_slope[..., None] * -_BEYOND[::-1]
    after = (last_slope * falls_on[:, None])[..., None] * _BEYOND
    logs = np.concatenate([logs[..., :1] + before, logs, logs[..., -1:] + after], axis=-1)
    x = np.concatenate([x[0] - _BEYOND[::-1], x, x[-1] + _BEYOND])
    curve, half = logs[:, 0], np.nan_to_num(margin(logs, trials))

    estimate, met = _crossing(x, curve, np.full(len(curve), len(_BEYOND)))
    start = np.where(estimate < narrowest, len(_BEYOND), met)
    low, high = _crossing(x, curve - half, start)[0], _crossing(x, curve + half, start)[0]

    # A chord misses a bent curve. Where that outweighs the trials' spread, only the two widths on
    # either side are certain.
    bends = np.pad(np.abs(np.diff(np.diff(curve) / np.diff(x))), ((0, 0), (1, 1)))
    rows = np.arange(len(curve))
    miss = np.maximum(bends[rows, met - 1], bends[rows, met]) * (x[met] - x[met - 1]) / 4
    rough = miss > half[rows, met] + 1e-9
    low = np.where(rough, np.minimum(low, x[met - 1]), low)
    high = np.where(rough, np.maximum(high, x[met]), high)
    return np.stack([np.maximum(estimate, narrowest), low, np.maximum(high, narrowest)])


def _crossing(x: Array, curves: Array, start: Array) -> tuple[Array, Array]:
    """Where each curve falls through zero, walking from its index `start`, and the next index.

    A curve that never does so gives minus infinity if it is below zero, and else infinity.
    """
    rows, index = np.arange(len(curves)), np.arange(len(x))
    above, ahead = curves > _MET, index >= start[:, None]
    forward = np.where(ahead & ~above, index, len(x)).min(1)
    backward = np.where(~ahead & above, index, -1).max(1) + 1
    found = np.where(above[rows, start], forward, backward)
    met = found.clip(1, len(x) - 1)
    over, under = curves[rows, met - 1], curves[rows, met]
    share = np.divide(over, over - under, out=np.zeros(len(rows)), where=found == met)
    place = x[met - 1] + share * (x[met] - x[met - 1])
    return np.select([found < met, found > met], [-np.inf, np.inf], place), met
