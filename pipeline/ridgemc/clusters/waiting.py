"""Waits that cannot have a limit, such as one in a queue, say what they are for."""

import logging
import time
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")

_PATIENCE, _LONGEST_PAUSE = 10, 600  # seconds

_log = logging.getLogger(__name__)


class Reminder:
    """Logs what is awaited: at once, and then at pauses that double."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._due, self._pause = 0.0, _PATIENCE

    def waiting_for(self, what: str) -> None:
        if (now := time.monotonic()) >= self._due:
            _log.info("waiting for %s", what)
            self._due, self._pause = now + self._pause, min(2 * self._pause, _LONGEST_PAUSE)


def result_of(future: Future[Result], what: str) -> Result:
    """Silent if the result comes soon."""
    reminder = Reminder()
    while wait([future], _PATIENCE).not_done:
        reminder.waiting_for(what)
    return future.result()
