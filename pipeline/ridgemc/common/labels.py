"""How swept keys and their values are named in a store, and found again from what users type."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ridgemc.errors import InputError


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
        raise InputError(f"the store has no {name} {value}; it has {values!r:.200}")
    return values.index(spelled)
