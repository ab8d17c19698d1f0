"""Draw where one network errs."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ridgemc.analysis.canvas import add_caption, new_panels
from ridgemc.common.error_map import ErrorMap


def plot_error_map(found: ErrorMap) -> Figure:
    [ax], errors = new_panels(1), found.errors
    figure = ax.figure
    assert isinstance(figure, Figure)
    known = errors[~np.isnan(errors)]
    largest, is_signed = abs(known).max(initial=0), (known < 0).any()
    quantity = "f_N − f" if is_signed else "‖f_N − f‖"
    ax.set(xlabel=found.names[0], ylabel=[*found.names, quantity][1])
    if len(found.places) == 1:
        ax.plot(found.places[0], errors, "-" if found.is_grid else ".", color="#0072b2", lw=1.2)
        ax.axvline(found.worst[0], color="black", linestyle=":", linewidth=1)
    else:
        look: dict[str, Any] = {"cmap": "RdBu_r" if is_signed else "YlOrRd", "vmax": largest or 1}
        look["vmin"] = -largest * is_signed
        first, second = found.places
        if found.is_grid:
            ax.grid(False)
            shown: Any = ax.pcolormesh(first, second, errors.T, rasterized=True, **look)
        else:
            order = np.argsort(abs(errors))
            shown = ax.scatter(first[order], second[order], 14, errors[order], **look)
        figure.colorbar(shown, label=quantity)
        ax.plot(*found.worst, "o", color="black", markerfacecolor="none", ms=9, clip_on=False)
    marked = f"The worst input is marked, and the largest error shown is {largest:.3g}."
    add_caption(figure, [f"{found.remark} {marked}".strip()])
    return figure
