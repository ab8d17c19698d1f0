"""Share the cores between our own threads, without BLAS starting more underneath them."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")


class SharedSetting:
    """A change to a process-wide setting, undone when the last of its holders leaves."""

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change, self._undo = change, ExitStack()
        self._lock, self._holders = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(self._change())
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()


@lru_cache(maxsize=1)
def _loaded_libraries(module_count: int) -> ThreadpoolController:
    """Scanning takes milliseconds, and only an import can bring in another BLAS."""
    return ThreadpoolController()


# One thread also makes the results of BLAS independent of the number of cores.
serial_blas = SharedSetting(
    lambda: _loaded_libraries(len(sys.modules)).limit(limits=1, user_api="blas")
)


def core_count() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def on_all_cores(work: Callable[[Item], None], items: Sequence[Item]) -> None:
    if len(items) == 1:
        work(items[0])
        return
    with serial_blas(), ThreadPoolExecutor(core_count()) as pool:
        list(pool.map(work, items))
