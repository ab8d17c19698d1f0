"""The run loop: keep a window of jobs in flight, and commit their results as they arrive."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from ridgemc.errors import InputError, RunError
from ridgemc.execution.engine import Engine
from ridgemc.execution.graphs import Graph
from ridgemc.execution.progress import Progress

_TASKS_PER_THREAD = 3
_COMMIT_SECONDS = 0.25  # at least; longer where writing is slow


class Job(NamedTuple):
    name: str  # for messages
    graph: Graph
    seconds: float  # an estimate, which the progress already expects
    finish: Callable[[Any], Iterable[Job]]  # takes the graph's result, and may ask for more jobs


class Loop:
    def __init__(
        self,
        engine: Engine,
        progress: Progress,
        report: Callable[[float], None],
        commit: Callable[[], None],
    ) -> None:
        self._engine, self._progress, self._report, self._commit = engine, progress, report, commit
        self._waiting: deque[Iterator[Job]] = deque()
        self._in_flight: dict[Future[Any], Job] = {}
        self._tasks_in_flight = 0
        self._arrived: SimpleQueue[Future[Any]] = SimpleQueue()
        self._next_commit = time.monotonic() + _COMMIT_SECONDS

    def run(self, jobs: Iterable[Job]) -> None:
        """Jobs that others ask for go first, so that what is begun gets finished."""
        self._waiting.append(iter(jobs))
        try:
            self._poll()
            while self._waiting or self._in_flight:
                if self._waiting and self._has_room():
                    self._submit_next()
                else:
                    self._wait()
            self._report(1.0)
        finally:
            self._salvage()
            self._commit()

    def _has_room(self) -> bool:
        # Two jobs at least, so that one's last task overlaps the next one's first.
        window = _TASKS_PER_THREAD * self._engine.threads
        return len(self._in_flight) < 2 or self._tasks_in_flight < window

    def _submit_next(self) -> None:
        if (job := next(self._waiting[0], None)) is None:
            self._waiting.popleft()
            return
        future = self._engine.submit(job.graph)
        self._in_flight[future] = job
        self._tasks_in_flight += len(job.graph.tasks)
        future.add_done_callback(self._arrived.put)

    def _wait(self) -> None:
        with suppress(Empty):
            self._finish(self._arrived.get(timeout=_COMMIT_SECONDS))
        self._poll()
        if (started := time.monotonic()) >= self._next_commit:
            self._commit()
            now = time.monotonic()
            self._next_commit = now + min(30, max(_COMMIT_SECONDS, 20 * (now - started)))

    def _poll(self) -> None:
        self._report(self._progress.share)
        self._engine.poll(self._progress.seconds_left)

    def _finish(self, future: Future[Any]) -> None:
        job = self._in_flight.pop(future)
        self._tasks_in_flight -= len(job.graph.tasks)
        try:
            result = future.result()
        except Exception as error:
            known = isinstance(error, InputError | RunError)
            cause = str(error) if known else f"{type(error).__name__}: {error}"
            raise RunError(f"{job.name}: {cause}") from error
        self._waiting.appendleft(iter(job.finish(result)))
        self._progress.advance(job.seconds)

    def _salvage(self) -> None:
        """After a failure or an interrupt, keep what has arrived and drop the rest."""
        for future in list(self._in_flight):
            if not future.cancel() and future.done():
                with suppress(RunError):
                    self._finish(future)
