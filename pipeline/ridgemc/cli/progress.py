"""A bar on a terminal, and a few plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_FIRST_PAUSE, _LONGEST_PAUSE = 5, 600  # seconds between lines of a log; each pause doubles


@contextmanager
def reporter() -> Iterator[Callable[[float], None]]:
    """Shows the library's notices too."""
    log = logging.getLogger("ridgemc")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    for name in ("distributed.client", "distributed.batched"):  # tracebacks of what we report
        logging.getLogger(name).disabled = True
    if not sys.stderr.isatty():
        yield _LogLines()
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, "left", console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda share: bar.update(task, total=1, completed=share)


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)  # the bar replaces sys.stderr


class _LogLines:
    def __init__(self) -> None:
        self._started = self._printed = time.monotonic()
        self._pause = _FIRST_PAUSE

    def __call__(self, share: float) -> None:
        now = time.monotonic()
        if not share:  # work starts here, perhaps after a long wait for workers
            self._started = self._printed = now
        elif now >= self._printed + self._pause and share < 1:
            left = (now - self._started) * (1 - share) / share
            print(f"{share:.0%} done, {duration(left)} left", file=sys.stderr, flush=True)
            self._printed, self._pause = now, min(2 * self._pause, _LONGEST_PAUSE)
