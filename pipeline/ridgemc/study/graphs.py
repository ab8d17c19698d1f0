"""The Dask graph of a job, sharded by trial, by block of neurons and by block of inputs."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from operator import add
from typing import Any, TypeVar

from dask.task_spec import List, Task, TaskRef

from ridgemc.arrays import power_of_two_below
from ridgemc.study import fitting, sums, tasks
from ridgemc.study.blocks import Block
from ridgemc.study.problem import Problem
from ridgemc.study.schedule import Job

Sliced = TypeVar("Sliced", range, Sequence[int])
Begun = Callable[[int], Sequence[int]]  # the choices that greedy has on record for a trial


class Graph:
    """Tasks by key. The last one added gives the result."""

    def __init__(self, problem: Problem, shared: Any) -> None:
        """`shared` stands for the problem in tasks: itself, or a future that workers hold."""
        self.tasks: dict[str, Task] = {}
        self._problem, self._shared = problem, shared
        self._token = uuid.uuid4().hex

    @property
    def output(self) -> str:
        return next(reversed(self.tasks))

    def add_job(self, job: Job, begun: Begun) -> Graph:
        trials, widths = job.batch.trials, job.batch.widths
        if self._problem.fitting or self._problem.searches:
            self._add_whole_trials(job, begun)
        elif job.parts == 1 or len(job.blocks) > 1:
            self._add(tasks.whole_job, self._shared, job.blocks, trials, widths)
        else:
            block = self._add(Block, self._shared, job.blocks[0])
            if job.parts < 2 * len(trials):
                parts = [
                    self._add(tasks.some_trials, self._shared, block, some, widths)
                    for some in _split(trials, job.parts)
                ]
            else:
                shards = job.parts // len(trials)
                parts = [self._add_long_trial(block, trial, widths, shards) for trial in trials]
            self._add(tasks.one_block, List(*parts))
        return self

    def add_fits(self, trials: Sequence[int], widths: Sequence[int], begun: Begun) -> list[TaskRef]:
        targets = [
            self._add(fitting.targets, self._shared, group)
            for group in fitting.groups(self._problem)
        ]
        fits = []
        for trial in trials:
            parts = [
                self._add(fitting.equations, self._shared, trial, widths[-1], each)
                for each in targets
            ]
            arguments = trial, widths, self._add_sum(parts), List(*targets), begun(trial)
            fits.append(self._add(fitting.solve, self._shared, *arguments))
        return fits

    def _add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = f"{function.__name__.lower()}-{self._token}-{len(self.tasks)}"
        self.tasks[key] = Task(key, tasks.serially, function, *arguments)
        return TaskRef(key)

    def _add_sum(self, terms: list[TaskRef]) -> TaskRef:
        """A tree, so that few of the large terms are alive at once."""
        if len(terms) == 1:
            return terms[0]
        half = len(terms) // 2
        return self._add(add, self._add_sum(terms[:half]), self._add_sum(terms[half:]))

    def _add_long_trial(
        self, block: TaskRef, trial: int, widths: Sequence[int], parts: int
    ) -> TaskRef:
        neurons = range(widths[-1])
        size = max(
            self._problem.sequences.block_size, power_of_two_below(1.5 * len(neurons) / parts)
        )
        shards = [
            self._add(sums.over, self._shared, block, trial, widths, neurons[start : start + size])
            for start in neurons[::size]
        ]
        return self._add(tasks.one_trial, self._shared, block, widths, List(*shards))

    def _add_whole_trials(self, job: Job, begun: Begun) -> None:
        problem, widths = self._problem, job.batch.widths
        numbers = [0] if problem.sizes.trials_are_equal else job.batch.trials
        fits = self.add_fits(numbers, widths, begun) if problem.fitting else [None] * len(numbers)
        trials = [List(number, fit) for number, fit in zip(numbers, fits, strict=True)]
        groups = List(
            *(
                self._add(tasks.measure_trials, self._shared, blocks, List(*trials), widths)
                for blocks in _split(job.blocks, job.parts)
            )
        )
        found = [
            self._add(tasks.search_trial, self._shared, trial, position, widths, groups)
            for position, trial in enumerate(trials if problem.searches else [])
        ]
        self._add(tasks.whole_trials, self._shared, List(*trials), groups, List(*found))


def _split(items: Sliced, parts: int) -> list[Sliced]:
    parts = min(parts, len(items))
    return [items[len(items) * i // parts : len(items) * (i + 1) // parts] for i in range(parts)]
