"""Which cases share a panel, and which colour and name each one gets."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.typing import ColorType

from ridgemc.analysis.curves import Labels, label_text
from ridgemc.analysis.words import Words
from ridgemc.common.labels import CASE
from ridgemc.errors import InputError, suggestion

# Okabe and Ito's colours for colour-blind readers, with a darker yellow that shows on white.
# Each has its own marker, for print in grey.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8200"]
_MARKERS = "os^DvPX<"
_BEST_COMPARED = ("store", "method", "sampler")


class Style(NamedTuple):
    name: str
    color: ColorType
    marker: str
    listed: bool = True  # whether the legend names it


class Panel(NamedTuple):
    title: str
    legend_title: str
    styles: dict[int, Style]  # by the index of the case


class Chosen(NamedTuple):
    """The keys that the user has given a role."""

    color: str | None = None
    rows: str | None = None
    columns: str | None = None


def arrange(
    cases: Sequence[Labels],
    chosen: Chosen,
    words: Words,
    one_panel: bool = False,
    together: Collection[str] = (),
) -> tuple[list[Panel], int]:
    """Colours for the values of one key, and a panel for each combination of the other keys.

    Where two keys make the panels, also the number of columns; and else 0.
    A case that lacks a key, because its store does not sweep it, joins each panel that it fits.
    The keys `together`, those of a `[[sweep]]`, count as one, named `CASE`, unless `color` is one.
    """
    texts = [{key: label_text(value) for key, value in case.items()} for case in cases]
    keys = list(dict.fromkeys(key for case in cases for key in case))
    color, gridded = chosen.color, [key for key in chosen[1:] if key]
    for role, key in zip(("colour", "make rows", "make columns"), chosen, strict=True):
        if key is not None and key not in keys and not (key == color == CASE and together):
            hint = suggestion(key, keys) if keys else "nothing is swept"
            raise InputError(f"cannot {role} by {key!r}; {hint}")
        if key and chosen.count(key) > 1:
            raise InputError(f"{key!r} can set only one of the colours, the rows and the columns")
    counts = {key: len({text.get(key) for text in texts}) for key in keys}
    varied = [key for key in keys if counts[key] > 1] or keys
    preferred = [key for key in _BEST_COMPARED if key in varied]
    ranked = preferred + sorted(varied, key=lambda key: -counts[key])
    ranked = [key for key in ranked if key not in gridded]
    colored = varied if one_panel else [color] if color else ranked[:1]
    if (
        together
        and not one_panel
        and (color == CASE or (not color and {*ranked[:1]} & {*together}))
    ):
        colored = [key for key in varied if key in together and key not in gridded]

    names = [_name(case, colored, words) for case in cases]
    numeric = len(colored) == 1 and all(type(c.get(colored[0])) in (int, float) for c in cases)
    ordered = sorted(range(len(cases)), key=lambda i: cases[i][colored[0]]) if numeric else []
    listed = dict.fromkeys(
        [names[i] for i in ordered] if len({*names}) > len(PALETTE) and numeric else names
    )
    palettes = _palettes(list(listed), numeric, one_panel)
    paneled = [key for key in varied if key not in colored]
    if color and color in together:  # a key that follows from the colour needs no panels
        pairs = {key: {(text.get(color), text.get(key)) for text in texts} for key in paneled}
        paneled = [key for key in paneled if len(pairs[key]) > counts[color]]
    paneled.sort(key=lambda key: (key == chosen.columns) - (key == chosen.rows))
    places = [tuple((key, text[key]) for key in paneled if key in text) for text in texts]
    ranks: dict[tuple[str, str], float] = {}
    for case, text in zip(cases, texts, strict=True):
        for key, value in case.items():
            is_number = type(value) in (int, float)
            ranks.setdefault((key, text[key]), value if is_number else len(ranks))
    distinct = {
        place: set(place) for place in sorted(places, key=lambda place: [ranks[p] for p in place])
    }

    heading = ", ".join(map(words.key, colored))
    if not all(style.listed for style in palettes[0].values()):
        heading += f" ({len(PALETTE)} of {len(palettes[0])} named)"
    panels = []
    for place, labels in distinct.items():
        if any(labels < other for other in distinct.values()):
            continue
        title = ", ".join(f"{words.key(key)} = {words.value(value)}" for key, value in place)
        members = [index for index, own in enumerate(places) if distinct[own] <= labels]
        for palette in palettes:
            if styles := {i: palette[names[i]] for i in members if names[i] in palette}:
                panels.append(Panel(title, heading, styles))
    is_grid = len(panels) == math.prod(counts[key] for key in paneled) and paneled
    if is_grid and paneled == [chosen.rows]:
        return panels, 1
    return panels, counts[paneled[-1]] if is_grid and (len(paneled) == 2 or gridded) else 0


def _name(case: Labels, colored: list[str], words: Words) -> str:
    own = {key: case[key] for key in colored if key in case}
    if own and set(own.values()) == {None}:
        return "not set"
    return ", ".join(map(words.value, own.values())) or ("not swept" if colored else "mean")


def _palettes(names: list[str], numeric: bool, one_panel: bool) -> list[dict[str, Style]]:
    """Styles by name. Many numbers take a gradient; many words are dealt over several panels."""
    size = len(PALETTE)
    if len(names) > size and (numeric or one_panel):
        shades = colormaps["viridis"](np.linspace(0, 0.92, len(names))).tolist()
        listed = np.linspace(0, len(names) - 1, size if numeric else len(names)).round()
        styles = (Style(name, tuple(shades[i]), "", i in listed) for i, name in enumerate(names))
        return [{style.name: style for style in styles}]
    return [
        {
            name: Style(name, color, marker)
            for name, color, marker in zip(names[start:], PALETTE, _MARKERS, strict=False)
        }
        for start in range(0, len(names), size)
    ]
