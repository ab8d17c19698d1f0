"""Nested tables seen as flat ones, with dotted keys such as "measure.dim"."""

from collections.abc import Mapping
from typing import Any

from ridgemc.common.spec import fold_case
from ridgemc.errors import InputError


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """Tables in a list get their position as their key; other lists are values."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, list) and value and all(isinstance(v, Mapping) for v in value):
            value = {str(position): each for position, each in enumerate(value)}
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flattened(value).items()}
        else:
            flat[key] = value
    return flat


def with_value(table: Any, key: str, value: Any) -> Any:
    """A copy of `table` with `key` set, in whatever letter case the table has it."""
    step, _, rest = key.partition(".")
    changed: Any
    place: int | str
    if isinstance(table, list) and step.isdecimal() and int(step) < len(table):
        changed, place = list(table), int(step)
    elif isinstance(table, Mapping):
        changed = dict(table)
        place = step if step in table else next((k for k in table if fold_case(k) == step), step)
        changed.setdefault(place, {})
    else:
        raise InputError(f"there is no table that could hold {step!r}")
    changed[place] = with_value(changed[place], rest, value) if rest else value
    return changed


def shared(first: Any, second: Any) -> Any:
    """What two nested tables agree on, or None."""
    if isinstance(first, dict) and isinstance(second, dict):
        common = {key: shared(value, second.get(key)) for key, value in first.items()}
        return {key: value for key, value in common.items() if value is not None}
    if first == second:
        return first
    if isinstance(first, list) and isinstance(second, list):
        return [shared(*pair) for pair in zip(first, second, strict=False)]
    return None


def normalised(key: str) -> str:
    """Lower case, but for the names of a user's own parameters."""
    steps = key.strip().split(".")
    folded = [fold_case(step) for step in steps]
    own = folded.index("params") + 1 if "params" in folded else len(steps)
    return ".".join(folded[:own] + steps[own:])
