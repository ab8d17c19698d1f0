"""Cut a case's work into jobs, and jobs into tasks that are long enough to hide the scheduler.

Everything here rests on estimates of time, and none of it changes a stored bit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ridgemc.execution.experiment import Experiment

LONGEST_TASK_SECONDS = 10.0
_SUMS_BYTES = 2**25  # of one trial's sums on one block
_JOB_CELLS = 2**17  # trials × widths × blocks that one job returns


@dataclass(frozen=True)
class TrialGroup:
    """Trials whose networks pass through the input blocks together, from `first_block` on."""

    trials: Sequence[int]
    widths: Sequence[int]
    first_block: int = 0


@dataclass(frozen=True)
class JobPlan:
    """One Dask graph, of about `parts` tasks that can run side by side."""

    group: TrialGroup
    blocks: range
    parts: int
    seconds: float


@dataclass(frozen=True)
class TaskSize:
    seconds: float
    most_parts: int

    @classmethod
    def of(cls, total_seconds: float, threads: int, shortest_task: float) -> TaskSize:
        """Many tasks to a thread even out their ends, and short ones lose little to a kill.

        But all threads share one scheduler, so the more there are, the longer tasks must be.
        """
        longest = min(LONGEST_TASK_SECONDS, max(0.25, shortest_task * threads / 2))
        seconds = min(longest, max(shortest_task, total_seconds / (16 * threads)))
        return cls(seconds, max(64, 4 * threads))


class Schedule:
    """The jobs of one group of trials. It keeps nothing of the experiment but numbers."""

    def __init__(self, experiment: Experiment, group: TrialGroup) -> None:
        self.group, self.costs = group, experiment.costs(group.widths)
        self._blocks = range(group.first_block, experiment.problem.block_count)
        # Only draws are cheap to make again, so other networks meet all blocks in one job.
        self._is_whole = not experiment.method.keeps_draws
        self._is_repeated = experiment.method.is_deterministic
        computed = 1 if self._is_repeated else len(group.trials)
        self._follow_ups = computed * len(experiment.follow_ups)
        self.seconds = self._seconds(computed, len(self._blocks)) + computed * self.costs.follow_up

    def plans(self, size: TaskSize) -> Iterator[JobPlan]:
        trials, blocks = self._job_size(size)
        for top in range(0, len(self.group.trials), trials):
            group = replace(self.group, trials=self.group.trials[top : top + trials])
            for start in range(0, len(self._blocks), blocks):
                some = self._blocks[start : start + blocks]
                seconds = self._seconds(len(group.trials), len(some))
                parts = max(1, min(round(seconds / size.seconds), size.most_parts))
                yield JobPlan(group, some, parts, seconds)

    def task_count(self, size: TaskSize) -> int:
        trials, blocks = self._job_size(size)
        jobs = math.ceil(len(self.group.trials) / trials) * math.ceil(len(self._blocks) / blocks)
        return jobs * next(self.plans(size)).parts + self._follow_ups

    def _job_size(self, size: TaskSize) -> tuple[int, int]:
        costs, count, widths = self.costs, len(self.group.trials), len(self.group.widths)
        blocks = len(self._blocks) if self._is_whole else 1
        # Enough trials to fill a task, and to repay the reference values that they share.
        shared = costs.job + blocks * costs.block
        worthwhile = max(size.seconds, 8 * shared, min(64 * shared, 8 * size.seconds))
        trials = int(worthwhile / (costs.trial + blocks * costs.trial_on_block))
        trials = min(trials, size.most_parts if self._is_whole else _JOB_CELLS // widths)
        is_resumed = self.group.first_block > 0  # its trials share one unfinished statistic
        trials = count if is_resumed or self._is_repeated else max(1, min(trials, count))
        if not self._is_whole:
            blocks = int(size.seconds / self._seconds(trials, 1))
            blocks = max(1, min(blocks, _JOB_CELLS // (trials * widths)))
        return trials, blocks

    def _seconds(self, trials: int, blocks: int) -> float:
        costs, trials = self.costs, 1 if self._is_repeated else trials
        each_trial = costs.trial + blocks * costs.trial_on_block
        return costs.job + blocks * costs.block + trials * each_trial


def schedules(
    experiment: Experiment, trials: Sequence[int], widths: Sequence[int]
) -> list[Schedule]:
    """One for each run of widths whose sums fit in memory. Each goes through the neurons anew."""
    step = max(32, _SUMS_BYTES // experiment.bytes_per_width)
    runs = (widths[start : start + step] for start in range(0, len(widths), step))
    return [Schedule(experiment, TrialGroup(trials, run)) for run in runs]
