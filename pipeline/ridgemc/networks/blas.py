"""Keep BLAS from starting threads underneath ours, which would also change its results' bits."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache, partial

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

Setting = Callable[[], AbstractContextManager[object]]


class SharedSetting:
    """A change to a process-wide setting, undone when the last of its holders leaves."""

    def __init__(self, change: Setting) -> None:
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


_limits_by_file: dict[str, Setting] = {}
_setting = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """For the libraries loaded so far. SciPy brings its own, so enter it after that import."""
    with ExitStack() as held:
        for limit in _limits(len(sys.modules)):
            held.enter_context(limit())
        yield


@lru_cache(maxsize=1)
def _limits(module_count: int) -> list[Setting]:
    """Scanning takes milliseconds, and only an import can bring in another BLAS."""
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [_limits_by_file.setdefault(each.filepath, _limit(each)) for each in libraries]


def _limit(library: LibController) -> Setting:
    kind = library.internal_api
    is_per_thread = kind == "mkl" or (kind == "openblas" and library.threading_layer == "openmp")
    limit = partial(_on_one_thread, library)
    return limit if is_per_thread else SharedSetting(limit)


@contextmanager
def _on_one_thread(library: LibController) -> Iterator[None]:
    before = library.num_threads
    _set_threads(library, 1)
    try:
        yield
    finally:
        _set_threads(library, before)


def _set_threads(library: LibController, count: int) -> None:
    """threadpoolctl ignores all threads but the first to ask, and any of ours may leave last."""
    with _setting:
        OpenBLASController.clear_controlling_thread(force=True)
        library.set_num_threads(count)
        OpenBLASController.clear_controlling_thread()
