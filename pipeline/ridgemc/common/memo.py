"""Results that the threads of one process share, within a bounded size."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

_MOST_BYTES = 2**26

Result = TypeVar("Result")


class Memo:
    """Only one thread computes each result. A copy in another process starts empty."""

    def __init__(self) -> None:
        self._lock, self._bytes = threading.Lock(), 0
        self._results: dict[Hashable, Future[Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()

    def get(self, key: Hashable, compute: Callable[[], tuple[Result, int]]) -> Result:
        """`compute` gives the result and its size in bytes."""
        with self._lock:
            if self._bytes > _MOST_BYTES:
                self._results, self._bytes = {}, 0
            future = self._results.setdefault(key, ours := Future[Any]())
        if future is ours:
            try:
                result, size = compute()
            except BaseException as error:
                future.set_exception(error)
                raise
            self._bytes += size + 1024
            future.set_result(result)
        found: Result = future.result()
        return found
