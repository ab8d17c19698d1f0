"""The run loop: keep a window of jobs in flight, and commit their results as they arrive."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from os import PathLike
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, TypeAlias

from ridgemc.errors import InputError, RunError
from ridgemc.store.results import Results
from ridgemc.store.writer import Writer
from ridgemc.study.clusters import ClusterLike, engine_for
from ridgemc.study.engines import Engine, Pending
from ridgemc.study.extension import DifferentStudy
from ridgemc.study.graphs import Graph
from ridgemc.study.ledger import Ledger, open_ledgers
from ridgemc.study.planning import check_memory
from ridgemc.study.schedule import Job, Pace
from ridgemc.study.study import Study
from ridgemc.study.workflow import Workflow, as_workflow

if TYPE_CHECKING:
    import xarray as xr

Progress: TypeAlias = Callable[[float], None]

_TASKS_PER_THREAD = 3
_COMMIT_SECONDS = 0.25  # at least; longer where writing is slow


def run(
    workflow: Workflow | str | PathLike[str],
    store: str | PathLike[str] | None = None,
    *,
    cluster: ClusterLike = "threads",
    workers: int | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """Compute a study, or what its store still lacks of it, and return all its results.

    `cluster` is "threads", "local", a scheduler's address, a profile's path or a
    `distributed.Client`. `progress` is called with the finished share of this run's work.
    """
    workflow = as_workflow(workflow)
    unstarted = engine_for(cluster, workers)
    with Writer(store) as writer:
        try:
            study = Study(workflow, writer.earlier, writer.records)
        except DifferentStudy as error:
            raise InputError(f"{writer.place}: {error}") from None
        if isinstance(cluster, str) and cluster in ("threads", "local"):
            check_memory(study)
        try:
            results = _begin(study, writer)
            ledgers = open_ledgers(study.cases, results, writer.records)
            if any(ledger.schedules for ledger in ledgers):
                with unstarted as engine:
                    _Loop(engine, writer, results, ledgers, progress).run()
        except OSError as error:
            raise RunError(
                f"{writer.place or 'the run'}: {error.strerror or error}; "
                "what was committed is kept, and running the workflow again resumes it"
            ) from error
    return results.to_dataset()


def _begin(study: Study, writer: Writer) -> Results:
    results = writer.begin(study.header)
    for case in study.cases:
        if case.new_basis is not None:
            writer.records.write(case.index, "basis", {"basis": case.new_basis})
    study.describe_cases(results)
    writer.commit(results)
    return results


class _Loop:
    def __init__(
        self,
        engine: Engine,
        writer: Writer,
        results: Results,
        ledgers: list[Ledger],
        progress: Progress | None,
    ) -> None:
        self._engine, self._writer, self._results, self._ledgers = engine, writer, results, ledgers
        self._progress = progress or (lambda share: None)
        self._total = sum(each.seconds for ledger in ledgers for each in ledger.schedules)
        self._done = 0.0
        self._in_flight: dict[Pending, tuple[Ledger, Job, int]] = {}
        self._tasks_in_flight = 0
        self._arrived: SimpleQueue[Pending] = SimpleQueue()
        self._next_commit = time.monotonic() + _COMMIT_SECONDS

    def run(self) -> None:
        try:
            self._progress(0.0)
            for ledger, job, graph in self._graphs():
                # Two jobs at least, so that one's last task overlaps the next one's first.
                window = _TASKS_PER_THREAD * self._engine.threads
                while len(self._in_flight) > 1 and self._tasks_in_flight >= window:
                    self._wait()
                future = self._engine.submit(graph)
                self._in_flight[future] = ledger, job, len(graph.tasks)
                self._tasks_in_flight += len(graph.tasks)
                future.add_done_callback(self._arrived.put)
            while self._in_flight:
                self._wait()
            self._progress(1.0)
        finally:
            self._salvage()
            self._commit()

    def _graphs(self) -> Iterator[tuple[Ledger, Job, Graph]]:
        for ledger in (each for each in self._ledgers if each.schedules):
            problem = ledger.case.problem
            pace = Pace.of(self._total, self._engine.threads, self._engine.shortest_task)
            shared = self._engine.share(problem)
            for job in ledger.jobs(pace):
                yield ledger, job, Graph(problem, shared).add_job(job, ledger.greedy_choices)

    def _wait(self) -> None:
        with suppress(Empty):
            self._enter(self._arrived.get(timeout=_COMMIT_SECONDS))
            # Estimates leave out reference values that jobs do not share, so they can exceed 1.
            self._progress(min(self._done / self._total, 0.999))
        if time.monotonic() >= self._next_commit:
            self._commit()

    def _enter(self, future: Pending) -> None:
        ledger, job, tasks = self._in_flight.pop(future)
        self._tasks_in_flight -= tasks
        try:
            outcome = future.result()
        except Exception as error:
            known = isinstance(error, InputError | RunError)
            cause = str(error) if known else f"{type(error).__name__}: {error}"
            raise RunError(f"{ledger.case.name}: {cause}") from error
        ledger.enter(job, outcome)
        self._done += job.seconds

    def _salvage(self) -> None:
        """After a failure or an interrupt, keep what has arrived and drop the rest."""
        while not self._arrived.empty():
            with suppress(RunError):
                self._enter(self._arrived.get())
        for future in self._in_flight:
            future.cancel()

    def _commit(self) -> None:
        started = time.monotonic()
        self._writer.commit(self._results)
        for ledger in self._ledgers:
            ledger.save_progress()
        now = time.monotonic()
        self._next_commit = now + min(30, max(_COMMIT_SECONDS, 20 * (now - started)))
