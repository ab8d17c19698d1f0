"""Numba's options and its cache on disk, set in one place."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import get_host_cpu_features

Function = TypeVar("Function", bound=Callable[..., Any])

_ONE_AT_A_TIME = threading.Lock()


@cache
def has_feature(name: str) -> bool:
    """Whether the processor that Numba compiles for has this extension."""
    chosen = numba.config.CPU_FEATURES
    return f"+{name}" in (get_host_cpu_features() if chosen is None else chosen).split(",")


def panel_bytes() -> int:
    """Bytes of inputs taken at once, such that six neurons' sums nearly fill the registers."""
    return 4 * 64 if has_feature("avx512f") else 64


def given(element: Any, ndim: int) -> Any:
    """The type of an array that a kernel only reads."""
    return numba.types.Array(element, ndim, "C", readonly=True)


def inlined(function: Function) -> Function:
    """A helper that kernels can call."""
    return cast(Function, numba.njit(error_model="numpy", _nrt=False, inline="always")(function))


def compiled(function: Callable[..., Any], signature: tuple[Any, ...], variant: str) -> Any:
    """Compile a serial kernel that releases the GIL and allocates nothing, or load it from disk.

    `variant` must name everything that the kernel's code depends on, apart from this package.
    """
    jit = numba.njit(nogil=True, error_model="numpy", _nrt=False)
    kernel = jit(function)
    # Numba's files are named after the function. With one build to a name, processes that fill a
    # cache together write the same things, and need no lock.
    build = _source_digest(), numba.__version__, kernel.targetctx.codegen().magic_tuple()
    function.__qualname__ = name = f"{function.__name__}_{variant}_{_digest(repr(build).encode())}"
    with _ONE_AT_A_TIME:
        # There may be nowhere to write: a read-only install with a read-only or full home.
        with suppress(RuntimeError, OSError):
            kernel.enable_caching()
            # Numba's own key hashes the closure, whose intrinsics get a new id in each process.
            kernel._cache._index_key = lambda types, codegen: types
            # Loading needs none of the compiler's registries, which are slow to import.
            kernel._cache.load_overload = kernel._cache._load_overload
            with _checksummed(Path(kernel.stats.cache_path), f"*.{name}-*.nb?"):
                kernel.compile(signature)
        if not kernel.signatures:
            kernel = jit(function)
            kernel.compile(signature)
    kernel.disable_compile()
    return kernel


@contextmanager
def _checksummed(folder: Path, pattern: str) -> Iterator[None]:
    """Remove damaged files first, and record new ones after: Numba would run whatever they hold."""

    def checksum(file: Path) -> Path:
        return folder / f"{_digest(file.name.encode() + file.read_bytes())}.checksum"

    for file in folder.glob(pattern):
        with suppress(FileNotFoundError):  # another process has just removed it
            if not checksum(file).exists():
                file.unlink()
    yield
    for file in folder.glob(pattern):
        with suppress(FileNotFoundError):
            checksum(file).touch()


@cache
def _source_digest() -> str:
    """Numba notices a change only in a kernel's own file, but formulas live in other files."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(b"".join(path.read_bytes() for path in sources))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
