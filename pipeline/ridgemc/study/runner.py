"""The run loop: keep a window of jobs in flight, and commit their results as they arrive."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from os import PathLike
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, TypeAlias

from ridgemc.errors import InputError, RunError
from ridgemc.store.results import Results
from ridgemc.store.writer import Writer
from ridgemc.study.clusters import ClusterLike, choose
from ridgemc.study.engines import Engine
from ridgemc.study.extension import DifferentStudy
from ridgemc.study.graphs import Graph
from ridgemc.study.ledger import Ledger, open_ledgers
from ridgemc.study.planning import suited_workers
from ridgemc.study.schedule import Job, Pace
from ridgemc.study.study import Study
from ridgemc.study.tasks import Outcome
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
    choice = choose(cluster, workers)
    with Writer(store) as writer, ExitStack() as started:
        study = study_for(workflow, writer)
        suited = suited_workers(study) if choice.is_here else 0
        results = writer.earlier.grown(study.header) if writer.earlier else Results(study.header)
        study.describe_cases(results)
        ledgers = open_ledgers(study.cases, results, writer.records)
        # Before the first write, so that a cluster that cannot be used leaves nothing behind.
        has_work = any(ledger.schedules for ledger in ledgers)
        engine = started.enter_context(choice.start(suited)) if has_work else None
        try:
            writer.begin(study.header)
            _save(writer, results, ledgers)
            if engine:
                _Loop(study, engine, writer, results, ledgers, progress).run()
        except OSError as error:
            raise RunError(
                f"{writer.place or 'the run'}: {error.strerror or error}; "
                "what was committed is kept, and running the workflow again resumes it"
            ) from error
    return results.to_dataset()


def study_for(workflow: Workflow, writer: Writer) -> Study:
    try:
        return Study(workflow, writer.earlier, writer.records)
    except DifferentStudy as error:
        raise InputError(f"{writer.place}: {error}") from None


def _save(writer: Writer, results: Results, ledgers: list[Ledger]) -> None:
    writer.commit(results)
    for ledger in ledgers:
        ledger.save_progress()


class _Loop:
    def __init__(
        self,
        study: Study,
        engine: Engine,
        writer: Writer,
        results: Results,
        ledgers: list[Ledger],
        progress: Progress | None,
    ) -> None:
        self._engine, self._writer, self._results, self._ledgers = engine, writer, results, ledgers
        self._study = study
        self._progress = progress or (lambda share: None)
        self._total = sum(each.seconds for ledger in ledgers for each in ledger.schedules)
        self._done = 0.0
        self._in_flight: dict[Future[Outcome], tuple[Ledger, Job, int]] = {}
        self._tasks_in_flight = 0
        self._arrived: SimpleQueue[Future[Outcome]] = SimpleQueue()
        self._next_commit = time.monotonic() + _COMMIT_SECONDS

    def run(self) -> None:
        try:
            self._report()
            for ledger, job, graph in self._graphs():
                # Two jobs at least, so that one's last task overlaps the next one's first.
                while len(self._in_flight) > 1 and self._is_window_full():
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
            problem = self._study.problem(ledger.case)
            pace = Pace.of(self._total, self._engine.threads, self._engine.shortest_task)
            shared = self._engine.share(problem)
            for job in ledger.jobs(pace):
                yield ledger, job, Graph(problem, shared).add_job(job, ledger.greedy_choices)

    def _wait(self) -> None:
        with suppress(Empty):
            self._enter(self._arrived.get(timeout=_COMMIT_SECONDS))
        self._report()
        if time.monotonic() >= self._next_commit:
            self._commit()

    def _is_window_full(self) -> bool:
        return self._tasks_in_flight >= _TASKS_PER_THREAD * self._engine.threads

    def _report(self) -> None:
        # Estimates leave out reference values that jobs do not share, so they can exceed 1.
        share = min(self._done / self._total, 0.999)
        self._progress(share)
        self._engine.tend((1 - share) * self._total)

    def _enter(self, future: Future[Outcome]) -> None:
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
        for future in list(self._in_flight):
            if not future.cancel() and future.done():
                with suppress(RunError):
                    self._enter(future)

    def _commit(self) -> None:
        started = time.monotonic()
        _save(self._writer, self._results, self._ledgers)
        now = time.monotonic()
        self._next_commit = now + min(30, max(_COMMIT_SECONDS, 20 * (now - started)))
