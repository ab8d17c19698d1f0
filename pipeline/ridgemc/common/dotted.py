"""Nested tables seen as flat ones, with dotted keys such as "measure.dim"."""

from collections.abc import Hashable, Mapping
from typing import Any

from ridgemc.common.spec import fold_case
from ridgemc.errors import InputError, located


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


def leaves(table: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Unlike `flattened`, this takes any list as one value, and keeps a key that comes twice."""
    found = []
    for key, value in table.items():
        if isinstance(value, Mapping):
            found += [(f"{key}.{inner}", leaf) for inner, leaf in leaves(value)]
        else:
            found.append((key, value))
    return found


def value_at(table: Any, key: str) -> Any:
    """The value of `key`, or None."""
    for step in key.split("."):
        if isinstance(table, list):
            table = {str(position): each for position, each in enumerate(table)}
        table = table.get(step) if isinstance(table, Mapping) else None
    return table


def with_values(table: Any, values: Mapping[str, Any]) -> Any:
    for key, value in values.items():
        with located(key):
            table = with_value(table, key, value)
    return table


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


def split(tables: list[dict[str, Any]]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """What nested tables have in common, and the rest of each, with dotted keys."""
    common, rests = {}, [dict(table) for table in tables]
    for key in tables[0]:
        values = [table.get(key) for table in tables]
        if all(value == values[0] for value in values):
            common[key], own = values[0], [dict[str, Any]() for _ in tables]
        elif all(isinstance(value, dict) for value in values):
            common[key], own = split([table[key] for table in tables])
        else:
            continue
        for rest, each in zip(rests, own, strict=True):
            rest[key] = each
    return common, [dict(leaves(rest)) for rest in rests]


def frozen(value: Any) -> Hashable:
    """A table or a list in a form that a dict can look up."""
    if isinstance(value, Mapping):
        return frozenset((key, frozen(each)) for key, each in value.items())
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def normalised(key: str) -> str:
    """Lower case, but for the names of a user's own parameters."""
    steps = key.strip().split(".")
    folded = [fold_case(step) for step in steps]
    own = folded.index("params") + 1 if "params" in folded else len(steps)
    return ".".join(folded[:own] + steps[own:])
