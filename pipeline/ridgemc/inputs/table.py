"""Read a table of numbers as people save it, and never guess where two readings differ."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.inputs.columns import Header
from ridgemc.inputs.layout import Columns, Layout, find_layout
from ridgemc.inputs.lines import (
    SPACES,
    Line,
    as_number,
    cells_of,
    is_comment,
    is_empty,
    is_number,
    is_value,
    numbered,
    trimmed,
)
from ridgemc.inputs.totals import refuse_summary_labels

_HEAD_LINES = 50  # of data, from which the layout is told
_BATCH_CELLS, _FEWEST_BATCH_LINES = 2**17, 16
# 1,234 is a thousand and more to one writer, and a little over one to another.
_GROUPED = re.compile(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*")


def read_table(
    path: Path, dim: int | None, header: int | None, columns: Columns, outputs: Columns
) -> tuple[Array, Header]:
    """Rows of `dim` numbers, or of all but an index, and then `outputs`; and the columns' names."""
    with closing(_lines(path)) as lines:
        layout = find_layout(_head(lines, skipped=header or 0), dim, header, columns, outputs)
    table = _read_plain(path, layout)
    table = _read_by_cell(path, layout) if table is None else table
    is_guessed = dim is None and not columns and header is not False  # which columns are inputs
    if is_guessed and table.shape[1] > 1 + len(outputs or []):
        _refuse_shuffled_index(table[:, 0])
    return table, layout.header


def _refuse_shuffled_index(first: Array) -> None:
    if len(first) >= 10 and first.min() in (0, 1) and (np.diff(np.sort(first)) == 1).all():
        raise InputError(
            "the first column numbers the rows, as an index does; list the inputs in `columns`"
        )


def _lines(path: Path) -> Generator[Line]:
    with path.open(encoding="utf-8-sig") as file:
        yield from numbered(file)


def _read_plain(path: Path, layout: Layout) -> Array | None:
    """The quick way, for even rows of finite numbers with points. It rounds as `float` does."""
    padding = f"{layout.separator} "
    unread = set(range(layout.width)) - set(layout.columns)
    with closing(_lines(path)) as lines:
        try:
            rows = np.loadtxt(
                (line.text.rstrip(padding) for line in _data_lines(lines, layout)),
                delimiter=None if layout.separator == SPACES else layout.separator,
                comments=None,
                quotechar='"',
                converters=dict.fromkeys(unread, len),  # `usecols` would let uneven rows pass
                ndmin=2,
            )
        except ValueError:
            return None
    if rows.shape[1] != layout.width or not np.isfinite(rows).all():
        return None
    return rows.take(layout.columns, axis=1)


def _read_by_cell(path: Path, layout: Layout) -> Array:
    """The slow way, which reads decimal commas and explains what is wrong."""
    size = max(_BATCH_CELLS // layout.width, _FEWEST_BATCH_LINES)
    marks = _DecimalMarks()
    with closing(_lines(path)) as lines:
        data = _data_lines(lines, layout)
        batches = iter(lambda: list(islice(data, size)), [])
        table = np.concatenate([_numbers(batch, layout, marks) for batch in batches])
    marks.check()
    return table


def _head(lines: Iterator[Line], skipped: int) -> list[Line]:
    head, wanted = [], _HEAD_LINES
    for line in lines:
        head.append(line)
        wanted -= line.number > skipped and not (is_empty(line.text) or line.text[0] in "#%")
        if not wanted:
            break
    return head


def _data_lines(lines: Iterable[Line], layout: Layout) -> Iterator[Line]:
    """Rows of empty cells are padding at the end. Elsewhere they are how pandas writes NaNs."""
    empty: Line | None = None
    for line in lines:
        number, text = line
        if number < layout.first_line:
            continue
        if text in layout.header_lines:
            raise InputError(
                f"line {number} repeats the header; remove it, or if it is an input in a table of "
                f"whole numbers, set header = {layout.first_line - 1}"
            )
        if text[0] in "0123456789-" and not empty:  # nearly every line, so this is kept quick
            yield line
        elif is_comment(text, layout.separator, layout.width):
            _refuse_named_row(line, layout)
        elif is_empty(text) and text != '""':
            if not empty and (text.strip() or text == layout.separator * (layout.width - 1)):
                empty = line
        elif empty:
            raise InputError(
                f"line {empty.number} has only empty cells, as an input that is missing does; "
                "fill them in, or remove the line"
            )
        else:
            if 0 not in layout.columns:
                refuse_summary_labels([text.partition(layout.separator)[0].strip('"')])
            yield line


def _refuse_named_row(comment: Line, layout: Layout) -> None:
    """A row that is called "% fat" cannot be told from a row "fat" that was commented out."""
    cells = comment.text.split(None if layout.separator == SPACES else layout.separator)
    if 0 in layout.columns or len(cells) < layout.width:
        return
    if layout.separator == SPACES:
        cells = [" ".join(cells[: 1 - layout.width]), *cells[1 - layout.width :]]
    name = cells[0].strip("#% ")
    inputs = [cells[column] for column in layout.columns if cells[column]]
    if name and not is_value(name) and inputs and all(map(is_value, inputs)):
        raise InputError(
            f"line {comment.number} may be a comment, or a row that is called {cells[0]!r}; "
            "remove it, or put the name in double quotes"
        )


class _DecimalMarks:
    """The first cell of each kind that bears on what a comma means in this file."""

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}

    def note(self, lines: list[Line], cells: Array, text: str) -> None:
        if "." in text:
            self._note("point", lines, cells, lambda cell: "." in cell)
        if "," in text:
            self._note("grouped", lines, cells, _GROUPED.fullmatch)
            self._note("comma", lines, cells, lambda c: "," in c and not _GROUPED.fullmatch(c))

    def check(self) -> None:
        point, comma, grouped = map(self._seen.get, ("point", "comma", "grouped"))
        if grouped and not comma:
            raise InputError(f"{grouped} has a decimal comma or a thousands separator; use points")
        if comma and point:
            raise InputError(
                f"{comma} has a decimal comma, so {point} may have a thousands separator; "
                "use one decimal mark, and no separators"
            )

    def _note(
        self, kind: str, lines: list[Line], cells: Array, matches: Callable[[str], object]
    ) -> None:
        if kind not in self._seen:
            for line, row in zip(lines, cells, strict=True):
                for cell in filter(matches, row):
                    self._seen[kind] = f"line {line.number}: {cell!r}"
                    return


def _numbers(lines: list[Line], layout: Layout, marks: _DecimalMarks) -> Array:
    rows = cells_of([line.text for line in lines], layout.separator, layout.width)
    uneven = (rows[:, layout.width :] != "").any(axis=1)
    if layout.separator == SPACES:  # where a gap would shift the columns after it
        uneven |= rows[:, layout.width - 1] == ""
    for place in np.flatnonzero(uneven):
        count = len(trimmed(rows[place]))
        if count > layout.width or (count and layout.separator == SPACES and count < layout.width):
            raise _uneven(lines[place], count, layout)
    cells = rows.take(layout.columns, axis=1)
    text = "\n".join(cells.ravel().tolist())
    marks.note(lines, cells, text)
    try:
        numbers = np.fromiter(map(as_number, cells.flat), float, cells.size).reshape(cells.shape)
    except ValueError:
        row, column = next(place for place, cell in np.ndenumerate(cells) if not is_number(cell))
    else:
        if np.isfinite(numbers).all():
            return numbers
        row, column = np.argwhere(~np.isfinite(numbers))[0]
    line, cell = lines[row], str(cells[row, column]).strip()
    if not cell and layout.separator != SPACES and line.text.count(layout.separator) < column:
        raise _uneven(line, len(trimmed(rows[row])), layout)
    cause = f"{cell!r} is not a finite number" if cell else "the value is missing"
    is_label = not is_value(cell) or (layout.columns[column] == 0 and not is_number(cell))
    may_be_header = line.number == layout.first_line and cell and not is_value(cell)
    fix = f", or if the line is a header, set header = {line.number}" if may_be_header else ""
    fix += ", or list the other columns in `columns`" * (is_label and layout.width > 1)
    raise InputError(
        f"line {line.number}, column {layout.columns[column] + 1}: {cause}; correct it{fix}"
    )


def _uneven(line: Line, count: int, layout: Layout) -> InputError:
    return InputError(
        f"line {line.number} has {count} values, but the table has {layout.width} columns; "
        "is there a gap, a note or a decimal comma?"
    )
