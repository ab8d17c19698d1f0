"""Whether the first row of numbers is so unlike the rest that it may be their labels."""

import math
from decimal import Decimal
from statistics import median

import numpy as np

from ridgemc.inputs.lines import as_number, is_number


def stands_out(rows: list[list[str]], *, is_second_row: bool) -> bool:
    """Whether most of its cells lie far from those below them, or are written differently.

    The smaller the table, the more chance explains, and the wider the gap must be.
    """
    first, *others = rows
    others = [row for row in others if len(row) == len(first) and all(map(_is_finite, row))]
    if not (others and all(map(_is_finite, first))):
        return False
    if len(set(first)) == 1 < len(first) and not is_second_row:
        return stands_out(others, is_second_row=True)  # equal labels need a second level
    if not any(map(as_number, first)):
        return False
    size = len(others) * len(first)
    spans, places = max(1, 200 / size), max(4 / len(first), 16 / size)
    columns = (list(column) for column in zip(first, *others, strict=True))
    count = sum(_is_far(each, spans) or _is_written_apart(each, places) for each in columns)
    return 2 * count > len(first)


def is_axis(cells: list[str]) -> bool:
    """Whether the numbers rise or fall in a way that chance would not explain."""
    if len(cells) < 3 or not all(map(is_number, cells)):
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(list(map(as_number, cells)))
        steps *= np.sign(steps[0])
        return bool((steps > 0).all() and (len(cells) >= 7 or np.ptp(steps) < 1e-4 * steps[0]))


def _is_far(column: list[str], spans: float) -> bool:
    top, *others = map(as_number, column)
    low, high = min(others), max(others)
    return max(low - top, top - high) > spans * (high - low) > 0


def _is_written_apart(column: list[str], places: float) -> bool:
    """Whether the top cell alone has a point, or has none, or has far fewer decimals."""
    top, *others = column
    if top in others or is_axis(column):  # a grid begins with a round number
        return False
    if places <= 2 and all(("." in cell) != ("." in top) for cell in others):
        return True
    usual = median([_decimals(cell) for cell in others if as_number(cell)] or [0])
    return 2 * _decimals(top) + places <= usual


def _decimals(cell: str) -> int:
    """The fewest decimal places that give the same float."""
    return max(0, -int(Decimal(repr(as_number(cell)).removesuffix(".0")).as_tuple().exponent))


def _is_finite(cell: str) -> bool:
    return is_number(cell) and math.isfinite(as_number(cell))
