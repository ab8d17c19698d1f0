"""The names of columns, and how those of two sets of inputs are matched."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from ridgemc.errors import InputError
from ridgemc.inputs.lines import is_number

Names = tuple[str, ...]
LABELLED_ROWS = 4096  # whose labels are compared between two files

# What pandas, R, MATLAB and people call a column of row labels.
_INDEX_NAME = re.compile(
    r"unnamed: ?\d+|level_\d|\.\.\.1|(row[ ._]?)?(index|idx|id)|rows?|row[ ._]?(names?|number)"
    r"|#|no\.|nr\.?|.+[ ._]id",
    re.IGNORECASE,
)


def is_index_name(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name))


@dataclass(frozen=True)
class Header:
    """Rows with a name for each column. Any of them may be the one that another file shares."""

    rows: tuple[Names, ...] = ()
    hints: tuple[Names, ...] = ()  # these may be mere prose, or numbers that are rounded
    is_chosen: bool = False  # the user listed the columns, and so vouches for their order
    index: Names = field(default=(), compare=False)  # the labels of the first rows, if any

    @classmethod
    def of(cls, rows: Iterable[Sequence[object]], hints: Iterable[Names] = ()) -> "Header":
        named = [tuple(str(name).strip() for name in row) for row in rows]
        numbered = [row for row in named if all(map(is_number, row))]
        return cls(tuple(row for row in named if row not in numbered), (*numbered, *hints))

    def taken(self, columns: Sequence[int], *, is_chosen: bool = False) -> "Header":
        rows, hints = (
            tuple(tuple(row[column] for column in columns) for row in each)
            for each in (self.rows, self.hints)
        )
        return replace(Header.of(rows, hints), is_chosen=is_chosen)

    def find(self, names: Sequence[str]) -> list[int] | None:
        """Where these columns are, if one row has each of them exactly once."""
        for row in (*self.rows, *self.hints):
            if (found := _positions(names, row)) is not None:
                return found
        return None

    def order_for(self, wanted: "Header") -> list[int] | None:
        """Where each column of `wanted` is among these, or None to go by position."""
        found = (_positions(theirs, ours) for ours, theirs in self._pairs(wanted))
        orders = {tuple(order) for order in found if order is not None}
        if len(orders) == 1:
            return list(orders.pop())
        differ = self.rows and wanted.rows and not set(self.rows) & set(wanted.rows)
        if orders or self.contradicts(wanted) or (differ and not self.is_chosen):
            raise InputError(
                f"the columns are {self}, but those of the inputs are {wanted}; give them the "
                "same names, or list these in `columns` in the order of the inputs"
            )
        return None

    def contradicts(self, other: "Header") -> bool:
        """Whether the two have some name in different places."""
        for pair in self._pairs(other):
            ours, theirs = (_places(map(str.casefold, row)) for row in pair)
            if pair[0] != pair[1] and sorted(pair[0]) == sorted(pair[1]):
                return True
            if any(0 <= place != theirs.get(name, -1) >= 0 for name, place in ours.items()):
                return True
        return False

    def __str__(self) -> str:
        return " / ".join(f"{', '.join(row):.200}" for row in self.rows or self.hints)

    def _pairs(self, other: "Header") -> Iterable[tuple[Names, Names]]:
        pairs = product((*self.rows, *self.hints), (*other.rows, *other.hints))
        return [(ours, theirs) for ours, theirs in pairs if len(ours) == len(theirs)]


def _positions(names: Sequence[str], row: Names) -> list[int] | None:
    """Letter case counts only where it tells two columns apart."""
    for spelled in (str.strip, lambda name: name.strip().casefold()):
        places = _places(map(spelled, row))
        found = [places.get(spelled(name), -1) for name in names]
        if -1 not in found and len(set(found)) == len(found):
            return found
    return None


def _places(names: Iterable[str]) -> dict[str, int]:
    """The place of each name, or −1 if it has several."""
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        places[name] = -1 if name in places else place
    return places
