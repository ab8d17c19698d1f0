"""The two forms of a sweep: a table of values to combine, and a list of cases."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.common import dotted
from ridgemc.common.labels import dimension_name
from ridgemc.errors import InputError, located

MAX_CASES = 10**4
_DIMENSIONS = ("trials", "widths", "sweep")


def checked_table(sweep: Any) -> dict[str, list[Any]]:
    """The values of each dotted key of `[sweep]`."""
    if not isinstance(sweep, Mapping):
        raise InputError(f"sweep: must be a table or a list of tables, not {sweep!r:.60}")
    return _checked_keys(list(dotted.flattened(sweep).items()), "sweep", _checked_values)


def checked_entries(sweep: Sequence[Any]) -> list[dict[str, Any]]:
    """The entries of `[[sweep]]`, with dotted keys."""
    if not sweep:
        raise InputError("sweep: must list at least one case")
    entries = []
    for number, entry in enumerate(sweep):
        if not isinstance(entry, Mapping):
            raise InputError(f"sweep.{number}: must be a table, not {entry!r:.60}")
        entries.append(_checked_keys(dotted.leaves(entry), f"sweep.{number}", _checked_value))
    return entries


def _checked_keys(
    pairs: list[tuple[str, Any]], place: str, check: Callable[[Any], Any]
) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    for typed, value in pairs:
        key = dotted.normalised(str(typed))
        with located(f"{place}.{typed}"):
            if key.partition(".")[0] in _DIMENSIONS:
                raise InputError("cannot be swept, since it is a dimension already")
            if dimension_name(key) in map(dimension_name, checked):
                raise InputError("is swept twice")
            if not dimension_name(key).isidentifier():
                raise InputError("is not the name of a key")
            checked[key] = check(value)
    return checked


def _checked_values(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray | tuple | range):
        values = list(values[: MAX_CASES + 1])
    if not isinstance(values, list) or not values:
        raise InputError(f"must be a list of at least one value, not {values!r:.60}")
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    kinds = {float if type(value) is int else type(value) for value in plain}
    if kinds not in ({float}, {str}, {bool}) or any(value != value for value in plain):
        raise InputError(f"must hold only numbers, only text or only booleans, not {values!r:.60}")
    return plain


def _checked_value(value: Any) -> Any:
    """Only what a file could say, since a store knows its cases by their values."""
    if isinstance(value, list | tuple):
        return [each if isinstance(each, Mapping) else _checked_value(each) for each in value]
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, int | float | str | Path) or plain != plain:
        raise InputError(f"must be a number, text, a boolean or a list, not {value!r:.60}")
    return str(plain) if isinstance(plain, Path) else plain
