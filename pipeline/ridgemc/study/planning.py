"""What a study will cost, and how much of it this machine can take at once."""

from __future__ import annotations

import timeit
from dataclasses import dataclass
from os import PathLike

import numpy as np
import psutil

from ridgemc.errors import InputError, located
from ridgemc.networks.cores import core_count, serial_blas
from ridgemc.networks.gpu import card_count
from ridgemc.store.records import Records
from ridgemc.study.engines import Threads
from ridgemc.study.facts import Prepared
from ridgemc.study.schedule import MULTIPLICATION_SECONDS, Batch, Pace, Schedule, width_runs
from ridgemc.study.study import Study
from ridgemc.study.workflow import Workflow, as_workflow

_SURELY_FITS = 2**28


@dataclass(frozen=True)
class Plan:
    """Estimates, good to a factor of about two."""

    cases: int
    trials: int
    widths: list[int]
    tasks: int
    bytes_per_task: int
    workers: int
    seconds: float  # on that many cores like this machine's


def plan(workflow: Workflow | str | PathLike[str], *, workers: int | None = None) -> Plan:
    """Check a workflow and everything that it reads, and estimate its cost."""
    workflow, threads = as_workflow(workflow), workers or core_count()
    study = Study(workflow, None, Records(None))
    schedules = [each for case in study.cases for each in _schedules(case, workflow)]
    total = sum(each.seconds for each in schedules)
    pace = Pace.of(total, threads, Threads.shortest_task)
    tasks = sum(each.task_count(pace) for each in schedules)
    seconds = total * _slowness() / min(threads, tasks)
    largest = max(each.costs.bytes for each in schedules)
    return Plan(
        len(study.cases), workflow.trials, workflow.widths, tasks, largest, threads, seconds
    )


def suited_workers(study: Study) -> int:
    """One to a core or to a card, as far as memory allows. Refuses a study that allows none."""
    workers = core_count()
    for case in study.cases:
        if study.workflow.cases[case.point].device == "cuda":
            with located(f"{case.name}: device"):
                workers = min(workers, card_count())
        needed = max(each.costs.bytes for each in _schedules(case, study.workflow))
        if needed > _SURELY_FITS:
            if needed > (available := _memory_limit()):
                culprit = "fit.pool" if case.facts.sizes.pool else "the largest width"
                raise InputError(
                    f"{case.name}: one task needs {needed / 2**30:.1f} GiB, and this machine "
                    f"allows {available / 2**30:.1f} GiB; lower {culprit} or the dimension"
                )
            workers = min(workers, available // needed)
    return workers


def _schedules(case: Prepared, workflow: Workflow) -> list[Schedule]:
    runs = width_runs(case.facts.sizes, workflow.widths)
    return [Schedule(case.facts, Batch(range(workflow.trials), run)) for run in runs]


def _memory_limit() -> int:
    """Within the container's limit, and what a cap on the address space leaves."""
    from distributed.system import MEMORY_LIMIT

    process = psutil.Process()
    cap = process.rlimit(psutil.RLIMIT_AS)[0] if hasattr(process, "rlimit") else -1
    return min(MEMORY_LIMIT, cap - process.memory_info().vms) if cap > 0 else MEMORY_LIMIT


def _slowness() -> float:
    """How much longer this machine takes than the one that the estimates assume."""
    matrix = np.ones((256, 256))
    with serial_blas():
        seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5))
    return seconds / (256**3 * MULTIPLICATION_SECONDS)
