"""What a study will cost, and how much of it this machine can take at once."""

from __future__ import annotations

import timeit
from dataclasses import dataclass
from os import PathLike

import numpy as np
import psutil

from ridgemc.clusters.threads import Threads
from ridgemc.errors import InputError, located
from ridgemc.execution.schedule import TaskSize
from ridgemc.networks.blas import serial_blas
from ridgemc.networks.cores import core_count
from ridgemc.networks.gpu import card_count
from ridgemc.problems.costs import MULTIPLICATION_SECONDS
from ridgemc.study.cases import CheckedCase
from ridgemc.study.preparation import Study
from ridgemc.workflow.workflow import Workflow, as_workflow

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
    open_ended: list[str]  # metrics that decide their own work, so tasks and seconds are the least
    stored_bytes: int  # that the store spends on computed measures and polished networks, at most


def plan(workflow: Workflow | str | PathLike[str], *, workers: int | None = None) -> Plan:
    """Check a workflow and everything that it reads, and estimate its cost."""
    workflow, threads = as_workflow(workflow), workers or core_count()
    study = Study(workflow)
    cases, solves = study.cases, [each.solving for each, *_ in study.unsolved() if each.solving]
    schedules = [each for case in cases for each in case.schedules]
    total = sum(each.seconds for each in schedules)
    size = TaskSize.of(total, threads, Threads.shortest_task)
    tasks = sum(each.task_count(size) for each in schedules)
    solving = sum(each.seconds for each in solves)
    return Plan(
        cases=len(cases),
        trials=workflow.trials,
        widths=workflow.widths,
        tasks=tasks,
        bytes_per_task=max(map(_task_bytes, cases)),
        workers=threads,
        seconds=(total / min(threads, tasks) + solving / min(threads, len(solves) or 1))
        * _slowness(),
        open_ended=sorted({name for case in cases for name in case.open_ended})
        + ["target"] * bool(solves),
        stored_bytes=sum(each.record_bytes for each in solves) + sum(c.stored_bytes for c in cases),
    )


def suited_workers(study: Study) -> int:
    """One to a core or to a card, as far as memory allows. Refuses a study that allows none."""
    workers = core_count()
    for case in study.cases:
        if study.workflow.cases[case.point].device == "cuda":
            with located(f"{case.name}: device"):
                workers = min(workers, card_count())
        needed = _task_bytes(case)
        if needed > _SURELY_FITS:
            if needed > (available := _memory_limit()):
                raise InputError(
                    f"{case.name}: one task needs {needed / 2**30:.1f} GiB, and this machine "
                    f"allows {available / 2**30:.1f} GiB; lower the largest width, "
                    "fit.pool or the dimension"
                )
            workers = min(workers, available // needed)
    return workers


def _task_bytes(case: CheckedCase) -> int:
    solving = case.solving.task_bytes if case.solving else 0
    return max(solving, *(each.costs.bytes for each in case.schedules))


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
