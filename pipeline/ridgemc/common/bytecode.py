"""What a function reads outside itself, as far as its bytecode tells."""

import dis
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

_VARIABLES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "IMPORT_NAME")


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the lambdas, comprehensions and functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def values_read(function: FunctionType) -> dict[str, Any]:
    """By expressions such as `args.scale` or `table['scale']`, which leave out the rest."""
    scopes = {"LOAD_DEREF": closure(function), "IMPORT_NAME": sys.modules}
    found = {}
    for code in nested(function.__code__):
        steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            scope = scopes.get(step.opname, function.__globals__)
            if step.opname in _VARIABLES and step.argval in scope and step.argval[:2] != "__":
                name, value = _followed(
                    step.argval, scope[step.argval], steps[place + 1 : place + 12]
                )
                found[name] = value
    return dict(sorted(found.items()))


def _followed(name: str, value: Any, steps: list[dis.Instruction]) -> tuple[str, Any]:
    """Through plain attributes and constant keys. A method or a property needs its whole object."""
    wants_key = False  # after `.get`
    for step, later in pairwise(steps):
        key, is_constant = step.argval, step.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
        if is_constant and (wants_key or _is_subscript(later)) and _has_item(value, key):
            name, value = f"{name}[{key!r}]", value[key]
            if wants_key:
                break
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and key in _plain_attributes(value):
            name, value = f"{name}.{key}", vars(value)[key]
        elif key == "get" and isinstance(value, Mapping):
            wants_key = True
        elif not _is_subscript(step):
            break
    return name, value


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or step.argrepr == "[]"


def _has_item(value: Any, key: Any) -> bool:
    if isinstance(value, Mapping):
        return isinstance(key, str | int) and key in value
    return isinstance(value, list | tuple) and type(key) is int and -len(value) <= key < len(value)


def _plain_attributes(value: Any) -> Mapping[str, Any]:
    is_plain = isinstance(value, ModuleType) or not callable(value)
    return getattr(value, "__dict__", {}) if is_plain else {}
