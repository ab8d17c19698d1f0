"""Run a study: check it, find what its store lacks, and compute that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING

from ridgemc.clusters.choice import Choice, ClusterLike, choose
from ridgemc.common.arrays import Array
from ridgemc.errors import RunError
from ridgemc.execution.case_run import CaseRun
from ridgemc.execution.engine import Engine
from ridgemc.execution.graphs import Graph
from ridgemc.execution.loop import Job, Loop
from ridgemc.execution.progress import Progress
from ridgemc.execution.schedule import TaskSize
from ridgemc.store.results import Results
from ridgemc.store.writer import Writer
from ridgemc.study.cases import CheckedCase
from ridgemc.study.plan import suited_workers
from ridgemc.study.preparation import Study
from ridgemc.workflow.workflow import Workflow, as_workflow

if TYPE_CHECKING:
    import xarray as xr


def run(
    workflow: Workflow | str | PathLike[str],
    store: str | PathLike[str] | None = None,
    *,
    cluster: ClusterLike = "threads",
    workers: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> xr.Dataset:
    """Compute a study, or what its store still lacks of it, and return all its results.

    `cluster` is "threads", "local", a scheduler's address, a profile's path or a
    `distributed.Client`. `progress` is called with the finished share of this run's work.
    """
    _, results = completed(as_workflow(workflow), store, choose(cluster, workers), progress)
    return results.to_dataset()


def completed(
    workflow: Workflow,
    store: str | PathLike[str] | None,
    choice: Choice,
    progress: Callable[[float], None] | None,
) -> tuple[Study, Results]:
    with Writer(store) as writer, ExitStack() as started:
        study = Study(workflow, writer.storage, writer.earlier)
        suited = suited_workers(study) if choice.is_here else 0
        results = study.results()
        missing = results.missing()
        # Before the first write, so that a cluster that cannot be used leaves nothing behind.
        has_work = missing.any() or study.unsolved()
        engine = started.enter_context(choice.start(suited)) if has_work else None
        try:
            writer.begin(study.header)
            writer.commit(results)
            if engine:
                _compute(study, missing, results, writer, engine, progress or (lambda share: None))
        except OSError as error:
            raise RunError(
                f"{writer.storage or 'the run'}: {error.strerror or error}; "
                "what was committed is kept, and running the workflow again resumes it"
            ) from error
    return study, results


def _compute(
    study: Study,
    missing: Array,
    results: Results,
    writer: Writer,
    engine: Engine,
    report: Callable[[float], None],
) -> None:
    # A case is scheduled when its turn comes. Until then, a trial that lacks anything counts whole.
    guesses = {
        case.index: missing[case.index].any(axis=1).mean()
        * sum(each.seconds for each in case.schedules)
        for case in study.cases
    }
    total = sum(guesses.values())
    progress, changed = Progress(total), set[CaseRun]()

    def jobs(cases: Iterable[CheckedCase]) -> Iterator[Job]:
        for case in (each for each in cases if guesses[each.index]):
            records = study.records(case.index)
            current = CaseRun(case.name, study.experiment(case), results, records, engine, progress)
            schedules = current.schedules(missing[case.index])
            progress.expect(sum(each.seconds for each in schedules) - guesses[case.index])
            size = TaskSize.of(total, engine.threads, engine.shortest_task)
            for schedule in schedules:
                yield from current.jobs(schedule, size, changed)

    def solving(group: list[CheckedCase]) -> Job:
        experiment = study.experiment(group[0])
        graph, solver = Graph(experiment, engine.share(experiment)), experiment.problem.solver
        assert solver is not None
        solver.add_tasks(graph)
        progress.expect(solver.seconds)
        return Job(
            group[0].name,
            graph,
            solver.seconds,
            lambda record: jobs(study.solved(group, record, results)),
        )

    def commit() -> None:
        writer.commit(results)
        while changed:
            changed.pop().save_progress()

    ready = jobs(case for case in study.cases if not case.solving)
    Loop(engine, progress, report, commit).run(chain(map(solving, study.unsolved()), ready))
