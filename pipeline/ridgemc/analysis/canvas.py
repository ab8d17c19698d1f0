"""What every figure shares: its grid of panels, axes, legend and file formats."""

import io
import math
from collections.abc import Sequence
from textwrap import fill
from typing import Any, TypeAlias

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import NullLocator

Key: TypeAlias = dict[str, Artist]  # the entries of a legend

FORMATS = ("png", "svg", "pdf")
GREY = "#555555"
_CAPTION_POINTS = 7.5
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show only pyplot's figures unaided."""
        return render(self, "png", dpi=100)


def new_panels(count: int, is_shared: bool = False, columns: int = 0) -> list[Axes]:
    """A figure's panels, by default in a near-square grid."""
    columns = columns or _columns(count)
    rows = math.ceil(count / columns)
    width, height = (4.8, 4.0) if count == 1 else (3.2, 2.8)
    figure = _Figure(figsize=(width * columns, height * rows), layout="constrained")
    FigureCanvasAgg(figure)
    axes: list[Axes] = []
    for place in range(count):
        first = axes[0] if axes and is_shared else None
        axes.append(figure.add_subplot(rows, columns, place + 1, sharex=first, sharey=first))
        axes[-1].spines[["top", "right"]].set_visible(False)
        axes[-1].grid(color="#e6e6e6", linewidth=0.6)
        axes[-1].set_axisbelow(True)
        axes[-1].tick_params(which="both", labelsize="small")
    return axes


def new_axes(count: int, columns: int) -> list[Axes]:
    """The same with common scales, which only the outer panels name."""
    axes = new_panels(count, True, columns := columns or _columns(count))
    for place, ax in enumerate(axes):
        ax.tick_params(which="both", labelleft=place % columns == 0)
        ax.xaxis.label.set_visible(place + columns >= count)
        ax.yaxis.label.set_visible(place % columns == 0)
    return axes


def _columns(panels: int) -> int:
    return panels if panels <= 3 else math.ceil(math.sqrt(panels))


def tick_widths(ax: Axes, widths: Sequence[int]) -> None:
    """At up to six powers of two, or else at the widths themselves."""
    ticks = [2**k for k in range(int(widths[-1]).bit_length()) if 2**k >= widths[0]]
    ticks = ticks if len(ticks) > 2 else sorted({widths[0], widths[-1]})
    ticks = ticks[:: math.ceil(len(ticks) / 6)]
    huge = len(ticks) > 2 and ticks[-1] > 99_999
    names = [
        f"2{str(t.bit_length() - 1).translate(_SUPERSCRIPTS)}" if huge else str(t) for t in ticks
    ]
    ax.set_xticks(ticks, names)
    ax.xaxis.set_minor_locator(NullLocator())


def add_legend(owner: Axes | Figure, entries: Key, title: str, outside: bool) -> None:
    place: dict[str, Any] = {"loc": "best", "edgecolor": "none", "labelspacing": 0.25}
    if outside and isinstance(owner, Figure):
        place = {"loc": "outside right center", "frameon": False}
    elif outside:
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
    size = "small" if outside else "x-small" if len(entries) <= 14 else "xx-small"
    # The texts are set afterwards, since matplotlib drops a label that starts with an underscore.
    legend = owner.legend(
        list(entries.values()),
        ["entry"] * len(entries),
        title=title,
        fontsize=size,
        title_fontsize=size,
        ncols=math.ceil(len(entries) / 24) or 1,
        alignment="left",
        **place,
    )
    for text, name in zip(legend.get_texts(), entries, strict=True):
        as_typed(text).set_text(name)
    as_typed(legend.get_title())


def widen_for_legends(figure: Figure) -> None:
    """Add the width of the legends beside the panels, so that long labels do not squeeze them."""
    beside = [legend for ax in figure.axes if (legend := ax.get_legend())]
    widest = max(legend.get_window_extent().width for legend in figure.legends + beside)
    columns = _columns(len(beside)) if beside else 1
    figure.set_figwidth(figure.get_figwidth() + columns * widest / figure.dpi)


def add_caption(owner: Axes | Figure, lines: list[str]) -> None:
    """Small print under a figure, or with an Axes, wrapped to its width."""
    look: dict[str, Any] = {"fontsize": _CAPTION_POINTS, "color": GREY}
    points = 72 * owner.bbox.width / owner.figure.dpi
    length = max(40, int(points / (0.56 * _CAPTION_POINTS)))
    text = "\n".join(fill(line, length) for line in lines)
    if isinstance(owner, Figure):
        as_typed(owner.supxlabel(text, **look))
        added = 1.2 * _CAPTION_POINTS * (text.count("\n") + 1) / 72
        owner.set_figheight(owner.get_figheight() + added)
    elif not isinstance(owner.figure.figure.get_layout_engine(), ConstrainedLayoutEngine):
        # Nothing would make room below the axes, and falling curves leave this corner free.
        as_typed(
            owner.text(0.99, 0.99, text, ha="right", va="top", transform=owner.transAxes, **look)
        )
    else:
        look |= {"xycoords": owner.xaxis.label, "xytext": (0, -4), "textcoords": "offset points"}
        as_typed(owner.annotate(text, (0.5, 0), ha="center", va="top", **look))


def as_typed(text: Text) -> Text:
    """Keep dollar signs and backslashes in a user's label from being read as mathematics."""
    text.set(parse_math=False, usetex=False)
    return text


def render(figure: Figure, form: str, dpi: int = 200) -> bytes:
    """A figure as one of `FORMATS`, with text that stays text, and the same bytes each time."""
    undated: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    file = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ridgemc", "pdf.fonttype": 42}):
        figure.savefig(file, format=form, dpi=dpi, metadata=undated.get(form))
    return file.getvalue()
