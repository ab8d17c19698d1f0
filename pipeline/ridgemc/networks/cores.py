"""Share the cores between our own threads."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def core_count() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def slices(count: int, parts: int) -> list[slice]:
    """At most so many, of equal lengths that fill whole panels."""
    size = 16 * math.ceil(max(count, 1) / parts / 16)
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The caller works too, so it never waits for a helper that is busy elsewhere."""
    if len(items) == 1:
        return [work(items[0])]
    results: dict[int, Result] = {}
    waiting = deque(enumerate(items))

    def take_turns() -> None:
        try:
            while (turn := _pop(waiting)) is not None:
                results[turn[0]] = work(turn[1])
        finally:
            waiting.clear()  # after a failure, the others stop too

    helpers = [_helpers(os.getpid()).submit(take_turns) for _ in items[1 : core_count()]]
    try:
        take_turns()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(len(items))]


def _pop(waiting: deque[Item]) -> Item | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Kept, as starting threads takes longer than a small network does. A fork gets its own."""
    return ThreadPoolExecutor(core_count(), "ridgemc-helper")
