"""A lock on a folder: `flock`, or a lease on the file systems of clusters that lack it."""

import errno
import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from filelock import FileLock, SoftFileLease, Timeout

from ridgemc.errors import InputError, RunError
from ridgemc.store import lease

_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}

_log = logging.getLogger(__name__)


class FolderLock(ExitStack):
    """The operating system releases `flock` when its process ends, however it ends.

    A lease is taken over at once from a dead process of this machine, and from any other after its
    file has stayed untouched for long enough.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._lease_path = path, path.with_name(f"{path.name}.lease")
        self._lease: SoftFileLease | None = None

    def __enter__(self) -> Self:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if not self._take_flock() or self._lease_path.exists():
                self._take_lease()
        except Timeout:
            raise InputError(lease.IN_USE) from None
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}") from error
        return self

    def confirm(self) -> None:
        """Call this before a write: a run that was suspended may have lost its lease."""
        if self._lease and not ((owner := self._lease.owner) and owner.token == self._lease.token):
            raise RunError(lease.LOST)

    def _take_flock(self) -> bool:
        try:
            self.enter_context(FileLock(self._path, blocking=False, fallback_to_soft=False))
        except OSError as error:
            if error.errno in _NO_FLOCK:
                return False
            raise
        return True

    def _take_lease(self) -> None:
        path = self._lease_path
        held = SoftFileLease(
            path, lease_duration=lease.EXPIRY_SECONDS, heartbeat_interval=lease.RENEWAL_SECONDS
        )
        first = _last_renewal(path)

        def is_in_use() -> bool:
            return _last_renewal(path) not in (first, None)

        try:
            self.enter_context(held.acquire(timeout=lease.RENEWAL_SECONDS / 4))
        except Timeout:
            _log.info(lease.WAITING, lease.EXPIRY_SECONDS)
            self.enter_context(held.acquire(2 * lease.EXPIRY_SECONDS, cancel_check=is_in_use))
        self._lease = held


def _last_renewal(path: Path) -> int | None:
    try:
        with path.open("rb") as file:  # since NFS answers a bare `stat` from its cache
            return os.fstat(file.fileno()).st_mtime_ns
    except FileNotFoundError:
        return None
