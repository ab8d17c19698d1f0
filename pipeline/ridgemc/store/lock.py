"""One writer to a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ridgemc.errors import InputError


@contextmanager
def local_lock(path: Path) -> Iterator[None]:
    """The operating system releases this lock when its process ends, however it ends."""
    try:
        held = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise InputError("another run is writing to this store") from None
    with held:
        yield
