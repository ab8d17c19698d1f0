"""The Dask graph of a job, sharded by trial, by block of neurons and by block of inputs."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from dask.task_spec import List, Task, TaskRef

from ridgemc.execution.experiment import Experiment
from ridgemc.execution.schedule import JobPlan
from ridgemc.methods.base import Recall
from ridgemc.networks.blas import serial_blas

Sliced = TypeVar("Sliced", range, list[Any])


class Graph:
    """Tasks by key. The last one added gives the result."""

    def __init__(self, experiment: Experiment, shared: Any) -> None:
        """`shared` stands for the experiment in tasks: itself, or a future that workers hold."""
        self.tasks: dict[str, Task] = {}
        self._experiment, self._shared = experiment, shared
        self._owners = {id(each): place for place, each in enumerate(_owners(experiment))}
        self._token = uuid.uuid4().hex

    @property
    def output(self) -> str:
        return next(reversed(self.tasks))

    def add(self, stage: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        # By name, or each task would carry its own copy of the problem.
        if (owner := self._owners.get(id(getattr(function, "__self__", None)))) is not None:
            function, arguments = _call_method, (self._shared, owner, function.__name__, *arguments)
        key = f"{stage}-{self._token}-{len(self.tasks)}"
        self.tasks[key] = Task(key, _serially, function, *map(_resolvable, arguments))
        return TaskRef(key)

    def add_job(self, plan: JobPlan, recall: Recall) -> Graph:
        experiment, blocks = self._experiment, plan.blocks
        trials = self.add_networks(plan.group.trials, plan.group.widths, recall)
        if plan.parts == 1:
            self.add("sum-neurons", experiment.whole_job, blocks, trials)
        elif len(blocks) > 1:
            shares = _split(blocks, plan.parts)
            parts = [
                self.add("sum-neurons", experiment.measure_blocks, each, trials) for each in shares
            ]
            self.add("join-errors", experiment.join_blocks, parts, trials)
        else:
            block, sharded = self.add("draw", experiment.block, blocks[0]), trials
            if (shards := plan.parts // len(trials)) > 1:
                sharded = [
                    experiment.method.add_shards(self, block, each, shards) for each in trials
                ]
            groups = _split(sharded, plan.parts)
            parts = [self.add("sum-neurons", experiment.measure, block, each) for each in groups]
            self.add("join-errors", experiment.join_trials, parts, trials)
        return self

    def add_networks(
        self, trials: Sequence[int], widths: Sequence[int], recall: Recall
    ) -> list[Any]:
        method = self._experiment.method
        return method.add_networks(self, [0] if method.is_deterministic else trials, widths, recall)


def _owners(experiment: Experiment) -> list[object]:
    return [experiment, *experiment.parts, *filter(None, [experiment.problem.solver])]


def _call_method(experiment: Experiment, owner: int, name: str, *arguments: Any) -> Any:
    return getattr(_owners(experiment)[owner], name)(*arguments)


def _serially(function: Callable[..., Any], *arguments: Any) -> Any:
    """Every task runs inside this. Overflows are left to the checks for finite results."""
    _keep_freed_memory()
    with serial_blas(), np.errstate(all="ignore"):
        return function(*arguments)


@cache
def _keep_freed_memory() -> None:
    """Having freed one large array, glibc reuses smaller ones instead of mapping each anew."""
    np.empty(2**24, np.uint8)


def _resolvable(argument: Any) -> Any:
    """Dask looks for the results of other tasks only in its own lists."""
    has_results = isinstance(argument, list) and any(isinstance(x, TaskRef) for x in argument)
    return List(*argument) if has_results else argument


def _split(items: Sliced, parts: int) -> list[Sliced]:
    parts = min(parts, len(items))
    return [items[len(items) * i // parts : len(items) * (i + 1) // parts] for i in range(parts)]
