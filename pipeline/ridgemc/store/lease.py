"""A lock on object storage: an object that its holder keeps rewriting, and others wait out."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, NamedTuple

from ridgemc.common import s3
from ridgemc.errors import InputError, RunError

RENEWAL_SECONDS, EXPIRY_SECONDS = 2, 20
IN_USE = "another run is writing to this store"
WAITING = "waiting up to %d s to see if the store's last run is alive"
LOST = "this run lost its lease on the store, and another has taken over"

_log = logging.getLogger(__name__)


class _Seen(NamedTuple):
    holder: str
    tag: str  # changes with every renewal
    age: float  # in seconds by the server's clock, so that the runs' clocks need not agree


class Lease:
    """Every write of it is conditional, so of two runs that race, one loses."""

    def __init__(self, request: Callable[..., Any]) -> None:
        """`request` sends an S3 request about the lease's object."""
        self._request = request
        self._name = uuid.uuid4().hex
        self._renewed = 0.0
        self._renewing, self._ended = threading.Lock(), threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="ridgemc-lease", daemon=True)

    def __enter__(self) -> None:
        try:
            if not self._replace(self._wait_for_expiry()):
                raise InputError(IN_USE)
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror or error}") from error
        self._keeper.start()

    def __exit__(self, *failure: object) -> None:
        self._ended.set()
        with self._renewing, suppress(OSError):  # then it expires
            if (seen := self._look()) and seen.holder == self._name:
                self._request("delete_object")

    def confirm(self) -> None:
        """Call this before a write: a run that was suspended may have lost its lease."""
        # Not the monotonic clock, which stands still while a laptop sleeps.
        if not 0 <= time.time() - self._renewed < EXPIRY_SECONDS / 2:
            self._renew()

    def _wait_for_expiry(self) -> _Seen | None:
        first = seen = self._look()
        if seen and seen.age <= EXPIRY_SECONDS:
            _log.info(WAITING, EXPIRY_SECONDS)
        # Also by our own clock, in case the server's stands still or has jumped.
        deadline = time.monotonic() + 2 * EXPIRY_SECONDS
        while first and seen and seen.age <= EXPIRY_SECONDS and time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 4)
            if (seen := self._look()) and seen.tag != first.tag:
                raise InputError(IN_USE)
        return seen

    def _keep(self) -> None:
        while not self._ended.wait(RENEWAL_SECONDS):
            with suppress(OSError, RunError):  # `confirm` will meet it again, and report it
                self._renew()

    def _renew(self) -> None:
        with self._renewing:
            seen = self._look()
            if not (seen and seen.holder == self._name and self._replace(seen)):
                self._renewed = 0.0
                raise RunError(LOST)

    def _look(self) -> _Seen | None:
        try:
            answer = self._request("head_object")
        except FileNotFoundError:
            return None
        # Some servers, and proxies before them, send the date twice.
        date = answer["ResponseMetadata"]["HTTPHeaders"]["date"].partition("GMT")[0] + "GMT"
        age = parsedate_to_datetime(date) - answer["LastModified"]
        metadata = {key.lower(): value for key, value in answer["Metadata"].items()}
        return _Seen(metadata.get("holder", ""), answer["ETag"], age.total_seconds())

    def _replace(self, seen: _Seen | None) -> bool:
        """Whether the object was still as seen, and is now ours."""
        condition = {"IfMatch": seen.tag} if seen else {"IfNoneMatch": "*"}
        started, body = time.time(), uuid.uuid4().hex.encode()
        try:
            self._request("put_object", Body=body, Metadata={"holder": self._name}, **condition)
        except OSError as error:
            if s3.status_of(error) not in (HTTPStatus.PRECONDITION_FAILED, HTTPStatus.NOT_FOUND):
                raise
            # A write whose answer was lost is sent again, and then fails against itself.
            if not ((now := self._look()) and now.holder == self._name):
                return False
        self._renewed = started
        return True
