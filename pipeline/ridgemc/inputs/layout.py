"""Tell from the top of a table where its numbers begin, and which columns are the inputs."""

import re
from dataclasses import dataclass, replace
from itertools import product
from statistics import mode

from ridgemc.errors import InputError, located, suggestion
from ridgemc.inputs.columns import Header, Names, is_index_name
from ridgemc.inputs.first_row import is_axis, stands_out
from ridgemc.inputs.lines import (
    SPACES,
    Line,
    as_number,
    cells_of,
    is_comment,
    is_data,
    is_empty,
    is_number,
    is_truth,
    is_value,
    separator_of,
    trimmed,
)

Columns = list[str] | list[int] | None
_Row = list[str]

_QUOTED_ROW_NAME = re.compile(r'"[^",]*"[^"]+')  # R quotes a row's name, and not its numbers


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int  # of the data
    width: int
    columns: list[int]  # those that are read, in the measure's order
    header: Header
    header_lines: tuple[str, ...]  # which must not come again


def find_layout(
    head: list[Line], dim: int | None, header: int | None, columns: Columns, outputs: Columns
) -> Layout:
    """`header` and `columns` are the workflow's keys. Where they are None, doubt is an error."""
    filled = [line for line in head if not is_empty(line.text)]
    if not filled:
        raise InputError("there are no inputs: the file is empty")
    separator, lines, rows = _split(filled)
    skipped = 0 if header is True else header or 0
    below = [row for line, row in zip(lines, rows, strict=True) if line.number > skipped]
    widths = [len(row) for row in reversed(below) if is_data(row)]
    if not widths:
        raise InputError(f"there are no inputs: no row of numbers among {filled[-1].text!r:.60}")
    width = mode(widths)

    is_counted = header is not None and header is not True
    names = [each for each in (*(columns or ()), *(outputs or ())) if isinstance(each, str)]
    comments = filled[: filled.index(lines[0])]
    if header is None and names:
        header = _line_with(names, lines, rows)
    elif header is True and _header([], comments, separator, width) != Header():
        header = None  # the header may be that comment, and then the next line is data
    top = _rows_above_data(
        lines, rows, width, header, spare=0 if columns else width - (dim or width)
    )
    if top == len(rows):
        raise InputError("there are no inputs below the header")
    above, data, first = rows[:top], rows[top:], lines[top]
    if above and separator != SPACES and len(above[-1]) <= first.text.count(separator) + 1:
        width = max(width, len(above[-1]))  # the last columns may be empty

    has_row_names = all(_QUOTED_ROW_NAME.fullmatch(line.text) for line in lines[top:])
    lengths = list(map(len, above))
    if lengths[-1:] == [width - 1] and (has_row_names or _has_row_names(data, separator)):
        above[-1] = ["", *above[-1]]  # R gives its row names no heading
    elif max(lengths, default=-1) == width - 1 and not skipped and (names or not columns):
        _refuse_short_header(data, first.number, width)
    notes = [line for line in filled if line.number < first.number and header is not False]
    found = _header([row for row in above if len(row) == width], notes, separator, width)
    index = sorted({*_index_columns(found, width), *([0] if has_row_names else [])})
    if columns is None:
        if dim in (None, width) and header is not False and found == Header() and not index:
            _refuse_bare_index(data)
        chosen = _input_columns(index, data, first.number, width, dim or width - len(index))
    else:
        chosen = _listed_columns(columns, found, index, width, dim or len(columns))
    if outputs:
        with located("y"):
            last = _listed_columns(outputs, found, index, width, len(outputs))
        if columns and set(last) & set(chosen):
            raise InputError("`columns` lists the inputs, so it must leave out y")
        chosen = [column for column in chosen if column not in last] + last
    if dim is None and columns is None:
        _refuse_measured_index(found, sorted(set(index) - set(chosen)), data)
    if len(chosen) <= len(outputs or ()):
        raise InputError("no column is left for the inputs")
    if header is None and not any(len(set(row)) == width for row in found.rows):
        _refuse_numeric_header(data, lines[top:], chosen, is_second_row=bool(found.rows))
    if above and (header is None or header is True):
        _refuse_unfinished_header(found, index, data, first.number)
    inputs = [[row[i] for i in chosen if i < len(row)] for row in data]
    if not is_counted and stands_out(inputs, is_second_row=bool(above)):
        raise _may_be_header(first.number, "a header of numbers, as it is unlike the rows below")

    # Empty cells between a title and the numbers are spacing; below a header they are a lost row.
    if above and len(above[-1]) != width and not skipped:
        first_line = first.number
    else:
        first_line = max(skipped, lines[top - 1].number if top else 0) + 1
    found = found.taken(chosen, is_chosen=bool(columns))
    found = replace(found, index=tuple(_labels(data)) if 0 in index else ())
    # Among whole numbers an input may well equal 0,1,2, so there a count of lines settles it.
    is_plausible = all(_is_whole(row) or _is_dummies(row) for row in above[-1:])
    may_recur = skipped and is_plausible and not _has_floats(data)
    header_lines = () if may_recur else tuple(line.text for line in lines[:top])
    return Layout(separator, first_line, width, chosen, found, header_lines)


def _split(filled: list[Line]) -> tuple[str, list[Line], list[_Row]]:
    """The separator, the lines that are not comments, and their cells."""
    texts = [line.text for line in filled]
    plain = [text for text in texts if text.lstrip()[0] not in "#%" and re.search(r"\d", text)]
    sample = (plain or texts)[-1]
    separator = separator_of(sample)
    width = len(trimmed(cells_of([sample], separator)[0]))
    lines = [line for line in filled if not is_comment(line.text, separator, width)]
    return separator, lines, list(map(trimmed, cells_of([line.text for line in lines], separator)))


def _line_with(names: list[str], lines: list[Line], rows: list[_Row]) -> int | None:
    """A header that holds numbers is known by the names that are asked for."""
    for line, row in zip(lines, rows, strict=True):
        if Header.of([row]).find(names):
            return line.number if is_data(row) else None
    return None


def _rows_above_data(
    lines: list[Line], rows: list[_Row], width: int, header: int | None, spare: int
) -> int:
    if header is not None and header is not True:
        return sum(line.number <= header for line in lines)
    are_data = list(map(is_data, rows))
    wide = next(place for place, row in enumerate(rows) if len(row) >= width)
    is_below_names = wide and len(rows[wide - 1]) == width - 1
    if header and are_data[wide] and is_below_names and _has_row_names(rows[wide:], SPACES):
        wide -= 1  # R's shorter header
    is_above_more = any(sum(map(is_value, row)) > 2 for row in rows[wide + 1 : wide + 2])
    are_data[wide] &= not (is_above_more and _is_dummies(rows[wide]))
    if header or not are_data[wide] or _is_pandas_header(rows[wide:], spare):
        are_data[: wide + 1] = [False] * (wide + 1)  # a title may hold numbers too
    top = are_data.index(True) if any(are_data) else len(rows)
    if top > wide + 1 and _may_be_missing(rows[top - 1], rows[top - 2], lines[top - 2 : top]):
        number, text = lines[top - 1]
        raise InputError(
            f"line {number}, {text!r:.60}, may be a row of missing values; remove it, or if it is "
            f"part of the header, set header = {number}"
        )
    return top


def _may_be_missing(row: _Row, before: _Row, lines: list[Line]) -> bool:
    """Words below a header are more of it only if they are in brackets, or it needs more names."""
    if all(cell.startswith(("(", "[")) for cell in row if cell):
        return False
    is_complete = all(before[1:]) and len(set(before)) == len(before) >= len(row)
    is_next = lines[1].number == lines[0].number + 1
    return (is_complete and is_next) or len(set(row)) < len(row)


def _is_pandas_header(rows: list[_Row], spare: int) -> bool:
    """Whether the first row is empty just above an index, which fills the `spare` columns."""
    row, *below = rows
    if len(row) > 1 and row == ["", *map(str, range(len(row) - 1))]:
        return True
    return spare > 0 and not any(row[:spare]) and all(row[spare:]) and any(_labels(below))


def _labels(data: list[_Row]) -> _Row:
    return [row[0] for row in data if row]


def _has_row_names(data: list[_Row], separator: str) -> bool:
    labels = _labels(data)
    if len(set(labels)) < len(labels):
        return False
    if not any(map(is_number, labels)):
        return True
    # Before a comma, a whole number may be the first half of 1,5.
    has_points = any("." in cell for row in data for cell in row)
    return _is_whole(labels) and (separator != "," or has_points)


def _counts(cells: _Row) -> bool:
    return any(cells == [str(start + step) for step in range(len(cells))] for start in (0, 1))


def _refuse_short_header(data: list[_Row], line: int, width: int) -> None:
    """A single cell above two columns is a title, unless the first column could be an index."""
    if width > 2 or _is_whole(_labels(data)):
        raise InputError(
            f"line {line} has one value more than the header has names; if that is an index "
            "column, list the numbers of the others in `columns`, and if there is a decimal "
            f"comma, use points; if the header is a title, set header = {line - 1}"
        )


def _header(rows: list[_Row], notes: list[Line], separator: str, width: int) -> Header:
    """NumPy puts its header in a comment, with whatever separator its user typed."""
    hints: list[Names] = []
    for note in notes:
        text = note.text.lstrip("#% ")
        own = separator_of(text)
        if text == note.text and own == separator:
            continue
        names = [name.strip(' "') for name in text.split(None if own == SPACES else own)]
        if len(names) == width and own != SPACES and not any(" " in name for name in names):
            rows = [*rows, names]
        elif len(names) == width:
            hints.append(tuple(names))
        if len(names) == width and names[0] and text != note.text:  # as in "% fat" or "# rooms"
            hints.append((note.text.removesuffix(text) + names[0], *names[1:]))
    return Header.of(rows, hints)


def _refuse_numeric_header(
    data: list[_Row], lines: list[Line], chosen: list[int], *, is_second_row: bool
) -> None:
    """Column numbers, years or the points of a grid stand out from the rows below them."""
    first, *others = ([row[i] for i in sorted(chosen) if i < len(row)] for row in data)
    numbering = [str(column) for column in range(len(data[0]))]
    left_out = set(range(min(map(len, data)))) - set(chosen)
    if sorted(data[0]) == sorted(numbering) or first == numbering[: len(chosen)]:
        likeness = "the header that pandas gives unnamed columns"
    elif _is_dummies(data[0]) and not is_second_row:
        likeness = "the header that pandas gives a flag's indicators"
    elif others and (
        (is_axis(first) and not any(map(is_axis, others)))
        or (
            _is_whole(first)
            and (is_second_row or len(set(first)) == len(first))
            and not any(map(_is_whole, others))
        )
        or (len(first) > 1 and _counts(first) and not all(map(_is_whole, others)))
        or (lines[0].text.endswith('"') and not any('"' in text for _, text in lines[1:]))
        or (0 in left_out and _lacks_first_label(data))
        or any(_heads_numbers([row[column] for row in data]) for column in left_out)
    ):
        likeness = "a header of numbers"
    else:
        return
    raise _may_be_header(lines[0].number, likeness)


def _refuse_unfinished_header(names: Header, index: list[int], data: list[_Row], line: int) -> None:
    """The next level of pandas's columns tells equal names apart, and has no label in the index."""
    headings = [each for i, each in enumerate(zip(*names.rows, strict=True)) if i not in index]
    if len(set(headings)) < len(headings):
        raise _may_be_header(line, "a header's next row, as the names above it repeat")
    if 0 in index and _lacks_first_label(data):
        raise _may_be_header(line, "a header's next row, as it has no label")


def _lacks_first_label(data: list[_Row]) -> bool:
    first, *others = _labels(data)
    return not first and any(others)


def _may_be_header(line: int, likeness: str) -> InputError:
    as_header, as_input = ("true", "false") if line == 1 else (line, line - 1)
    return InputError(
        f"line {line} looks like {likeness}; set header = {as_header}, "
        f"or header = {as_input} if it is an input"
    )


def _heads_numbers(column: _Row) -> bool:
    top, *others = column
    return is_index_name(top) or (not is_value(top) and all(map(is_value, others)))


def _is_whole(row: _Row) -> bool:
    return bool(row) and all(map(str.isdecimal, row))


def _has_floats(data: list[_Row]) -> bool:
    cells = (cell for row in data for cell in row)
    numbers = (cell for cell in cells if is_number(cell) and not is_truth(cell))
    return not all(cell.lstrip("+-").isdecimal() for cell in numbers)


def _is_dummies(row: _Row) -> bool:
    """Whether its only values are the names that pandas gives the indicators of a flag."""
    return list(filter(is_value, row)) == ["False", "True"]


def _index_columns(names: Header, width: int) -> list[int]:
    """Those that are called an index, and the first ones if they have no name."""
    rows = (*names.rows, *names.hints)
    unnamed = next((i for i in range(width) if not rows or any(row[i] for row in rows)), 0)
    called = (i for i in range(width) if any(is_index_name(row[i]) for row in names.rows))
    return sorted({*range(unnamed), *called})


def _refuse_bare_index(data: list[_Row]) -> None:
    """The index of a filtered or shuffled frame shows only in how its numbers are written."""
    labels = _labels(data)
    are_distinct = len(set(labels)) == len(labels) > 1
    if are_distinct and _is_whole(labels) and _has_floats(data) and not _counts(labels):
        raise InputError(
            "column 1 looks like an index column, which leaves too few for the measure; "
            "if it is an input, set header = false, or list all the columns in `columns`"
        )


def _refuse_measured_index(names: Header, skipped: list[int], data: list[_Row]) -> None:
    """Where no dimension tells how many inputs there are, a refractive index must not be lost."""
    for column, row in product(skipped, names.rows):
        cells = [each[column] for each in data if column < len(each) and is_number(each[column])]
        is_called_so = is_index_name(row[column]) and not row[column].lower().startswith("unnamed")
        if is_called_so and any(as_number(cell) % 1 for cell in cells):
            raise InputError(
                f"the column {row[column]!r} is named like an index, but holds fractions; "
                "list the inputs in `columns`"
            )


def _input_columns(
    index: list[int], data: list[_Row], line: int, width: int, dim: int
) -> list[int]:
    counts_rows = dim > 1 and len(data) > 2 and _counts(_labels(data))
    if width - len(index) == dim and (index or not counts_rows):
        return sorted(set(range(width)) - set(index))
    if width == dim:
        raise InputError(
            f"column {index[0] + 1 if index else 1} looks like an index column, which leaves too "
            "few; if it is an input, list all the inputs in `columns`"
        )
    raise InputError(
        f"line {line} has {width} values, but the measure takes inputs of dimension {dim}; "
        "`columns` and `header` can leave out an index column, a label or a header of numbers, "
        "and a decimal comma must become a point"
    )


def _listed_columns(
    columns: list[str] | list[int], names: Header, index: list[int], width: int, dim: int
) -> list[int]:
    if len(columns) != dim:
        raise InputError(f"`columns` lists {len(columns)}, but the measure has dimension {dim}")
    numbers = [each - 1 for each in columns if isinstance(each, int)]
    if numbers:
        if max(numbers) >= width:
            raise InputError(f"`columns` lists column {max(numbers) + 1}, but there are {width}")
        if 0 in numbers and dim < width and 0 in index:
            raise InputError("`columns` counts from 1, and column 1 is an index column")
        return numbers
    found = names.find(list(map(str, columns)))
    if found is not None:
        return found
    known = [name for row in (*names.rows, *names.hints) for name in row if name]
    if not known:
        raise InputError("no header names the columns; list their numbers, from 1, in `columns`")
    name = next((str(each) for each in columns if not names.find([str(each)])), str(columns[0]))
    if known.count(name) > 1:
        raise InputError(f"several columns are called {name!r}; list their numbers in `columns`")
    raise InputError(f"there is no column {name!r}; {suggestion(name, known)}")
