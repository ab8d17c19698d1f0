"""The lines of a text table, and the cells in them."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError

SPACES = " "  # as a separator, any run of white space
_WIDE = 500  # columns; pandas spends more on each of them than on splitting a few hundred lines

# A spreadsheet's #N/A, #DIV/0! or ####, in any language.
_FAILED_CELL = r"#([^\W\d_]/[^\W\d_]|NV|[^\sa-z,;]+[!?])"
_MISSING = re.compile(
    rf"{_FAILED_CELL}|#+|NA|<NA>|NaT|(?i:n/a|n\.a\.|null|none|<?missing>?|<undefined>)"
    r"|\?|\.|\\N"
)
_NEARLY_A_NUMBER = re.compile(r"(?!\.\.\.)[^\w#]*\d[\d\WeEij]*")  # such as −1, (2.5), 5% or 1+2i
_TRUTH = {"true": "1", "false": "0"}
_OPEN_QUOTE = re.compile(r'(^|[,;\t| ])"[^"]*$')


class Line(NamedTuple):
    number: int
    text: str


def numbered(file: Iterable[str]) -> Iterator[Line]:
    """The lines that hold anything. A break within a quoted cell does not end a line."""
    lines = enumerate(file, 1)
    for number, text in lines:
        while '"' in text and text.count('"') % 2 and _OPEN_QUOTE.search(text) and text[0] != "#":
            if (following := next(lines, None)) is None:
                raise InputError(f"line {number} opens a quote that is never closed")
            text = f"{text.rstrip()} {following[1]}"
        if text := text.strip(" \r\n") or text.strip("\r\n"):
            yield Line(number, text)


def separator_of(text: str) -> str:
    unquoted = re.sub(r'"[^"]*"', "x", text).strip()
    return next((mark for mark in "\t;|," if mark in unquoted), SPACES)


def is_comment(text: str, separator: str, width: int) -> bool:
    """A `#` may also begin a failed cell or a row's name, and that row must not be dropped."""
    text = text.lstrip()
    if text[:1] not in ("#", "%"):
        return False
    first, *others = text.split(None if separator == SPACES else separator)
    if re.fullmatch(_FAILED_CELL, first.strip()):
        return False
    if text[1:2].isspace() or len(others) + 1 < width:
        return True
    if not others:
        return not is_number(text[1:])
    if separator == SPACES:
        return not (first.strip("#%") and all(map(is_value, others)))
    return not any(map(is_value, others))


def is_empty(text: str) -> bool:
    return not text.strip(' \t,;|"')


def as_number(cell: str) -> float:
    return float(_TRUTH.get(cell.strip().lower()) or cell.replace(",", "."))


def is_number(cell: str) -> bool:
    try:
        as_number(cell)
    except ValueError:
        return False
    return True


def is_truth(cell: str) -> bool:
    return cell.lower() in _TRUTH


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or takes the place of one."""
    cell = cell.strip()
    return is_number(cell) or bool(_MISSING.fullmatch(cell) or _NEARLY_A_NUMBER.fullmatch(cell))


def is_data(row: list[str]) -> bool:
    """A dash among words is a unit, but a row of them, after any name, is missing numbers."""
    return any(map(is_value, row)) or (bool(row) and set(row[1:] or row) <= {"-", "--", "–", "—"})


def cells_of(texts: Sequence[str], separator: str, width: int = 1) -> Array:
    """A row of strings for each line, filled up with empty ones to at least `width`."""
    import pandas as pd

    in_spaces = separator == SPACES
    counts = (len(text.split()) if in_spaces else text.count(separator) + 1 for text in texts)
    width = max([width, *counts])
    if width > _WIDE and not any('"' in text for text in texts):
        rows = (text.split(None if in_spaces else separator) for text in texts)
        return np.array([row + [""] * (width - len(row)) for row in rows], object)
    ruler = separator.join("x" * width)  # pandas takes the width from the first line
    table = pd.read_csv(
        io.StringIO("\n".join([ruler, *texts, ""])),
        sep=r"\s+" if in_spaces else separator,
        header=None,
        dtype=object,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    return np.asarray(table)[1:]


def trimmed(cells: Iterable[str]) -> list[str]:
    """Without the spaces around each cell, and the empty cells at the end."""
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row
