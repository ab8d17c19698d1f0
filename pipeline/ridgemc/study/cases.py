"""Build and check one case. Whatever can be wrong with it is found here, before any work."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError, RunError, located
from ridgemc.execution.experiment import Experiment
from ridgemc.execution.schedule import Schedule, schedules
from ridgemc.networks.blas import serial_blas
from ridgemc.problems.builder import Builder
from ridgemc.store.records import CaseRecords
from ridgemc.store.results import CaseIndex
from ridgemc.store.variables import CASE_VARIABLES, Variable
from ridgemc.workflow.workflow import Point, Workflow

_log = logging.getLogger(__name__)
_WHATEVER_THE_MEASURE = ("code_fingerprint", "input_dim", "input_count", "fit_overlap")


class Solving(NamedTuple):
    record: str  # the name that Γ will have
    seconds: float
    task_bytes: int
    record_bytes: int


@dataclass(frozen=True)
class CheckedCase:
    """What the driver keeps of a case while its arrays are not in memory."""

    index: CaseIndex
    point: Point
    name: str
    variables: Mapping[str, Variable]
    values: Mapping[str, Any]  # of those variables that need no trial
    schedules: list[Schedule]  # as if nothing were computed yet
    open_ended: list[str]  # the metrics that decide their own amount of work
    stored_bytes: int  # of its networks
    solving: Solving | None  # while its Γ is still to be computed


class Built(NamedTuple):
    experiment: Experiment
    new_basis: Array | None  # one that its draws depend on, and that the store does not have yet


def build(workflow: Workflow, point: Point, builder: Builder, records: CaseRecords) -> Built:
    with blaming(workflow.describe(point)):
        case = workflow.cases[point]
        problem, basis = builder.problem(case, case.needs, records)
        return Built(Experiment.of(case, problem), basis)


def check(
    workflow: Workflow,
    point: Point,
    builder: Builder,
    records: CaseRecords,
    widths: Array,
    stored: Mapping[str, Array],
) -> tuple[CheckedCase, Built]:
    """`widths` are in the store's order, and `stored` is what the store has of this case."""
    case, name = workflow.cases[point], workflow.describe(point)
    with blaming(name):
        with builder.folder.identifying(builder.python_objects(case) | case.outside_classes):
            problem, basis = builder.problem(case, case.needs, records)
            values = builder.checked_values(case, problem)
        experiment = Experiment.of(case, problem)
        for label, part in [(case.method, experiment.method), *experiment.metrics.items()]:
            with located(label):
                part.check(int(widths.max()))
        values["deterministic"] = float(experiment.method.is_deterministic)
        variables = {key: each for key, each in CASE_VARIABLES.items() if key in values}
        for part in experiment.parts:
            variables |= part.variables
            values |= part.case_values(widths, stored)
    if problem.precision != case.precision:
        _log.info("%s: float32 would lose too much at these sizes, so it runs in float64", name)
    whole = schedules(experiment, range(workflow.trials), workflow.widths)
    open_ended = [key for key, each in experiment.follow_ups.items() if each.is_open_ended]
    solving = None
    if solver := problem.solver:
        solving = Solving(case.measure_record, solver.seconds, solver.bytes, solver.record_bytes)
        values = {key: value for key, value in values.items() if key in _WHATEVER_THE_MEASURE}
    trials = 1 if experiment.method.is_deterministic else workflow.trials
    kept = trials * experiment.method.stored_bytes(workflow.widths)
    checked = CheckedCase(
        records.case, point, name, variables, values, whole, open_ended, kept, solving
    )
    return checked, Built(experiment, basis)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    with located(name), serial_blas(), np.errstate(all="ignore"):
        try:
            yield
        except RunError as error:  # a user's function that fails this early is bad input
            raise InputError(str(error)) from error.__cause__
        except OverflowError as error:
            raise InputError("the measure's or the inputs' sizes overflow float64") from error
