"""A lock on a folder: `flock`, or a lease on the file systems of clusters that lack it."""

import errno
import logging
import os
from contextlib import AbstractContextManager, ExitStack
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
        self._token: str | None = None  # the lease tells it only to the thread that took it

    def __enter__(self) -> Self:
        try:
            with ExitStack() as taken:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                if flock := _flock(self._path):
                    taken.enter_context(flock)
                if not flock or self._lease_path.exists():
                    self._lease = _lease(self._lease_path)
                    self._token = self._lease.token
                    taken.callback(self._lease.release)
                self.push(taken.pop_all())
        except Timeout:
            raise InputError(lease.IN_USE) from None
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}") from error
        return self

    def confirm(self) -> None:
        """Call this before a write: a run that was suspended may have lost its lease."""
        if self._lease and not ((owner := self._lease.owner) and owner.token == self._token):
            raise RunError(lease.LOST)


def _flock(path: Path) -> AbstractContextManager[object] | None:
    try:
        return FileLock(path, fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno in _NO_FLOCK:
            return None
        raise


def _lease(path: Path) -> SoftFileLease:
    """Acquired. Raises Timeout as soon as its holder is seen to renew it."""
    expiry, renewal, first = lease.EXPIRY_SECONDS, lease.RENEWAL_SECONDS, _last_renewal(path)
    held = SoftFileLease(path, lease_duration=expiry, heartbeat_interval=renewal)

    def is_renewed() -> bool:
        return _last_renewal(path) not in (first, None)

    try:
        held.acquire(2 * renewal, cancel_check=is_renewed)
    except Timeout:
        if is_renewed():
            raise
        _log.info(lease.WAITING, expiry)
        held.acquire(2 * expiry, cancel_check=is_renewed)
    return held


def _last_renewal(path: Path) -> int | None:
    try:
        with path.open("rb") as file:  # since NFS answers a bare `stat` from its cache
            return os.fstat(file.fileno()).st_mtime_ns
    except FileNotFoundError:
        return None
