"""Where a measure's mass lies."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ridgemc.analysis.canvas import GREY, add_caption, new_panels
from ridgemc.common.arrays import Array
from ridgemc.errors import InputError

if TYPE_CHECKING:
    from ridgemc.measures import Measure

_INK = 4000  # square points, which all markers share
_SHOWN = 0.95  # of the mass, at least
_POSITIVE, _NEGATIVE, _PLAIN = "#d55e00", "#0072b2", "#444444"


def plot_spectrum(measure: Measure) -> Figure:
    """Draw Γ, with each marker's area in proportion to its mass.

    In one dimension that is the (a, c) plane. In more, the panels show the directions along their
    two main axes, each neuron's steepness against its offset, and the share of each input.
    """
    if not hasattr(measure, "spectrum"):
        raise InputError(f"measure must be a ridgemc.Measure, not {measure!r:.60}")
    a, c, v = measure.spectrum()
    masses, dim = measure.outputs.norms(v), a.shape[1]
    shares = masses / (masses.sum() or 1)
    steepness = np.hypot(np.linalg.norm(a, axis=1), c)
    limit = np.quantile(steepness, _SHOWN, weights=shares + 1e-300, method="inverted_cdf")
    is_shown = steepness <= 2 * limit  # or a few light neurons would squash all the others
    axes = new_panels(1 if dim == 1 else 3)

    def scatter(ax: Axes, x: Array, y: Array, **labels: str) -> None:
        order = np.argsort(-shares)  # so that the small ones lie on top
        order = order[is_shown[order]]
        sizes = shares[order] * min(_INK, 400 / (shares.max() or 1))
        ax.scatter(x[order], y[order], sizes, colours[order].tolist(), alpha=0.6, linewidths=0)
        ax.set(**labels)

    colours, remark = _colours(v)
    if dim == 1:
        scatter(axes[0], a[:, 0], c, xlabel="direction a", ylabel="bias c")
    else:
        lengths = np.linalg.norm(a, axis=1)
        units = a / np.where(lengths, lengths, 1)[:, None]
        weighted = units * np.sqrt(shares)[:, None]
        if dim == 2:
            scatter(axes[0], *a.T, xlabel="direction a₁", ylabel="direction a₂")
        else:
            main = np.linalg.svd(np.vstack([weighted, 0 * weighted]), full_matrices=False).Vh[:2]
            scatter(axes[0], *main @ a.T, xlabel="a on its main axis", ylabel="a on the second")
        offsets = -c / np.where(lengths, lengths, np.nan)
        scatter(axes[1], offsets, lengths, xlabel="offset −c / ‖a‖", ylabel="steepness ‖a‖")
        axes[2].stairs((weighted**2).sum(axis=0), np.arange(dim + 1) + 0.5, fill=True, color=GREY)
        axes[2].set(xlabel="input", ylabel="share of the directions")
        axes[2].xaxis.set_major_locator(MaxNLocator(integer=True))
    figure = axes[0].figure
    assert isinstance(figure, Figure)
    if not is_shown.all():
        remark += f" {shares[~is_shown].sum():.1%} of the mass lies beyond the axes."
    mapped = " The range of each input is mapped onto [−1, 1]." * (measure.box is not None)
    add_caption(figure, [f"Areas show mass, of V = {measure.total_variation:.3g}.{remark}{mapped}"])
    return figure


def _colours(v: Array) -> tuple[Array, str]:
    if v.shape[1] > 1 or v.imag.any():
        return np.full(len(v), _PLAIN), ""
    return np.where(v[:, 0].real > 0, _POSITIVE, _NEGATIVE), " Orange is positive, blue negative."
