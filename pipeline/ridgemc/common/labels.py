"""How swept keys and their values are named in a store, and found again from what users type."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import ROUND_CEILING, Context
from typing import Any

from ridgemc.errors import InputError

CASE = "case"  # the dimension of a `[[sweep]]`, whose keys are coordinates along it
LABEL = "law"  # text, so xarray must see it as a coordinate, or `.mean("trial")` would fail


def dimension_name(key: str) -> str:
    return key.replace(".", "_")


def position(name: str, value: Any, values: Sequence[Any]) -> int:
    """Text, as the command line gives it, matches the value that it spells."""
    spelled = value
    if isinstance(value, str) and value not in values:
        spelled = value.lower()
        with suppress(ValueError):
            spelled = json.loads(spelled) if spelled in ("true", "false") else float(spelled)
    if spelled not in values:
        raise InputError(f"the study has no {name} {value}; it has {values!r:.200}")
    return values.index(spelled)


def chosen_cases(
    coordinates: Mapping[str, Sequence[Any]], asked: Mapping[str, Sequence[Any]]
) -> list[int]:
    """The places along `CASE` at which each asked coordinate has one of its asked values."""
    places = list(range(len(coordinates[CASE])))
    for name, values in asked.items():
        column = [each if each == each else "" for each in coordinates[name]]
        known = list(dict.fromkeys(column))
        # A list is stored as text, which the user may space or write differently.
        alike = (next((k for k in known if _parsed(k) == _parsed(v)), v) for v in values)
        wanted = {known[position(name, value, known)] for value in alike}
        places = [place for place in places if column[place] in wanted]
    if not places:
        raise InputError(f"no case has these values of {' and '.join(asked)} together")
    return places


def _parsed(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value


def rounded_up(bound: float, digits: int = 6) -> str:
    """An upper bound that stays one in print."""
    return f"{float(Context(digits, ROUND_CEILING).create_decimal(bound)):.{digits - 1}e}"
