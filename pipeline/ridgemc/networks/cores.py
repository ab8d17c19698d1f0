"""Share the cores between our own threads, without BLAS starting more underneath them."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")

_lock = threading.Lock()
_holders = 0
_limit = ExitStack()


@lru_cache(maxsize=1)
def _loaded_libraries(module_count: int) -> ThreadpoolController:
    """Scanning takes milliseconds, and only an import can bring in another BLAS."""
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread until the last of any overlapping holders leaves.

    This also makes its results independent of the number of cores.
    """
    global _holders
    with _lock:
        if not _holders:
            libraries = _loaded_libraries(len(sys.modules))
            _limit.enter_context(libraries.limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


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
