"""Read a table of numbers as people save it, and never guess where two readings differ."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ridgemc.arrays import Array
from ridgemc.errors import InputError

_Line = tuple[int, str]  # its number, and its text
# 1,234 is a thousand and more to one writer, and a little over one to another.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# A spreadsheet's #N/A, #DIV/0! or #### is a missing number, and must not pass for a comment.
_FAILED_CELL = re.compile(r"\s*#(N/[A-Z]|NV|[^\sa-z,;]+[!?]|#+(?=[,;\t|]))\s*([,;\t|]|$)")


def read_table(path: Path, dim: int) -> Array:
    """Rows of `dim` numbers. Empty rows, `#` comments, and text above the numbers are skipped."""
    with path.open(encoding="utf-8-sig") as file:
        lines = (
            (number, line.rstrip("\r\n"))
            for number, line in enumerate(file, 1)
            if line.strip(' \t\r\n,;|"') and not _is_comment(line)
        )
        head = list(islice(lines, 50))
        if not head:
            raise InputError("there are no inputs: the file is empty")
        separator = _separator(head[-1][1])
        first = next((i for i, (_, line) in enumerate(head) if _is_data(line, separator)), None)
        if first is None:
            raise InputError(f"there are no inputs: no row of numbers among {head[-1][1]!r:.60}")
        header = _cells(head[first - 1][1], separator) if first else []
        rows = _numbers(chain(head[first:], lines), separator, dim)
        table = np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, dim)
    _refuse_labels(table, header)
    return table


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not _FAILED_CELL.match(line)


def _separator(line: str) -> str:
    return next((mark for mark in "\t;|," if mark in line.strip()), " ")


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _is_data(line: str, separator: str) -> bool:
    """A row with any number in it is data, so that a typing error in it is reported."""
    return any(_is_number(cell) or _FAILED_CELL.match(cell) for cell in _cells(line, separator))


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _numbers(lines: Iterator[_Line], separator: str, dim: int) -> Iterator[list[float]]:
    grouped, proven_decimal = None, False
    for number, line in lines:
        cells = _cells(line, separator)
        if len(cells) != dim:
            raise InputError(
                f"line {number} has {len(cells)} values, but the measure takes inputs of "
                f"dimension {dim}; is there an index column, a title or a decimal comma?"
            )
        pointed = cells
        if "," in line and (separator != "," or '"' in line):
            for cell in (cell.strip() for cell in cells if "," in cell):
                if _GROUPED.fullmatch(cell):
                    grouped = f"line {number}: {cell!r}"
                else:
                    proven_decimal = True
            pointed = [cell.replace(",", ".") for cell in cells]
        try:
            yield list(map(float, pointed))
        except ValueError:
            column, cell = next(each for each in enumerate(cells, 1) if not _is_number(each[1]))
            raise InputError(f"line {number}, column {column}: {cell!r} is not a number") from None
    if grouped and not proven_decimal:
        raise InputError(f"{grouped} has a decimal comma or a thousands separator; use points")


def _refuse_labels(table: Array, header: list[str]) -> None:
    """Column numbers and row numbers would otherwise pass for inputs."""
    dim = table.shape[1]
    if header and not header[0].strip():
        raise InputError("the first column has no name, like an index column; remove or name it")
    others_whole = (table[1:] == table[1:].round()).all()
    if not header and dim > 1 and not others_whole and (table[0] == np.arange(dim)).all():
        raise InputError(
            "the first row is 0, 1, …, like the header that pandas gives unnamed columns; "
            "remove it, or put a header of names above it if it is an input"
        )
