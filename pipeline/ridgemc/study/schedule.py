"""Cut a case's work into jobs, and jobs into tasks that are long enough to hide the scheduler.

Everything here rests on estimates of time, and none of it changes a stored bit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ridgemc.study.facts import Facts
from ridgemc.study.problem import Sizes

MULTIPLICATION_SECONDS = 5e-11  # on a core that does 40 GFLOP/s
LONGEST_TASK_SECONDS = 10.0
_ACTIVATION_COST = 12  # in multiplications
_OVERHEAD_SECONDS = 1.5e-4  # of one block of neurons on one block of inputs
_SUMS_BYTES = 2**25  # of one trial's sums on one block
_JOB_CELLS = 2**17  # trials × widths × blocks that one job returns


@dataclass(frozen=True)
class Batch:
    """Trials whose networks pass through the input blocks together, from `first_block` on."""

    trials: Sequence[int]
    widths: Sequence[int]
    first_block: int = 0


@dataclass(frozen=True)
class Job:
    """One Dask graph, of about `parts` tasks that can run side by side."""

    batch: Batch
    blocks: range
    parts: int
    seconds: float


class Costs:
    """Estimated seconds on one core, and bytes, for networks up to `width`."""

    def __init__(self, facts: Facts, widths: Sequence[int]) -> None:
        sizes, width = facts.sizes, widths[-1]
        rows, outputs, dim = min(sizes.block_rows, sizes.inputs), sizes.outputs, sizes.dim
        pair = MULTIPLICATION_SECONDS * ((sizes.span or dim) + outputs + _ACTIVATION_COST)
        if facts.reference_seconds is None:
            reference = sizes.estimate_draws * (facts.draw_seconds / rows + pair)
        else:
            reference = facts.reference_seconds
        projecting = (sizes.span or 0) * MULTIPLICATION_SECONDS
        self.block = rows * (reference + (5e-9 + projecting) * dim)  # making one
        self.shared = 0.0  # once for a job
        self.trial = 0.0  # for one trial, apart from its blocks
        self.bytes = 8 * rows * 3 * dim + 4 * sums_bytes(sizes) * len(widths)

        overhead = _OVERHEAD_SECONDS * math.ceil(width / sizes.block_neurons)
        errors = 4e-9 * len(widths) * rows * outputs
        if atoms := sizes.tabled_atoms:
            used = sum(min(each, atoms) for each in widths)
            evaluation = 1e-7 * width + used * rows * (outputs + 16) * MULTIPLICATION_SECONDS
            self.bytes += 2 * 8 * atoms * rows
        elif sizes.fit_points:
            evaluation = sum(widths) * rows * pair
        else:
            evaluation = width * (facts.draw_seconds + rows * pair)
        self.unit = overhead + evaluation + errors  # one trial on one block

        if points := sizes.fit_points:
            pool = sizes.gram_size(width)
            self.shared = points * reference
            self.trial = pool * points * (pair + pool / 2 * MULTIPLICATION_SECONDS)
            self.trial += bool(sizes.pool) * 1e-9 * width * pool * (width / 4 + 3 * outputs)
            self.bytes += 8 * points * (dim + outputs)
            self.bytes += 8 * pool * (4 * pool + 2048 + 2 * (dim + outputs))
        if sizes.searches:
            whole_pair = MULTIPLICATION_SECONDS * (dim + outputs + 40)
            self.trial += len(widths) * (0.02 + 5000 * reference) + 7000 * sum(widths) * whole_pair
            self.bytes += 3 * 8 * width * (dim + outputs)


def sums_bytes(sizes: Sizes) -> int:
    """Of one width's sums on one block, if complex."""
    rows = min(sizes.block_rows, sizes.inputs)
    return 8 * (sizes.tabled_atoms + 2 * rows * sizes.outputs * (1 + sizes.signs))


def width_runs(sizes: Sizes, widths: Sequence[int]) -> list[Sequence[int]]:
    """Widths in runs whose sums fit in memory. Each run goes through the neurons on its own."""
    step = max(32, _SUMS_BYTES // sums_bytes(sizes))
    return [widths[start : start + step] for start in range(0, len(widths), step)]


@dataclass(frozen=True)
class Pace:
    task_seconds: float
    most_parts: int

    @classmethod
    def of(cls, total_seconds: float, threads: int, shortest_task: float) -> Pace:
        """Many tasks to a thread even out their ends, and short ones lose little to a kill.

        But all threads share one scheduler, so the more there are, the longer tasks must be.
        """
        longest = min(LONGEST_TASK_SECONDS, max(0.25, shortest_task * threads / 2))
        task_seconds = min(longest, max(shortest_task, total_seconds / (16 * threads)))
        return cls(task_seconds, max(64, 4 * threads))


class Schedule:
    """The jobs of one batch."""

    def __init__(self, facts: Facts, batch: Batch) -> None:
        self.batch = batch
        self.costs = Costs(facts, batch.widths)
        self._blocks = range(batch.first_block, facts.sizes.block_count)
        # Fits and searches belong to a whole trial, so its blocks stay in one job.
        self._is_whole = bool(facts.sizes.fit_points or facts.sizes.searches)
        self._is_repeated = facts.sizes.trials_are_equal
        self.seconds = self._seconds(len(batch.trials), len(self._blocks))

    def jobs(self, pace: Pace) -> Iterator[Job]:
        trials, blocks = self._job_size(pace)
        for top in range(0, len(self.batch.trials), trials):
            some = self.batch.trials[top : top + trials]
            batch = Batch(some, self.batch.widths, self.batch.first_block)
            for start in range(0, len(self._blocks), blocks):
                yield self._job(batch, self._blocks[start : start + blocks], pace)

    def task_count(self, pace: Pace) -> int:
        trials, blocks = self._job_size(pace)
        jobs = math.ceil(len(self.batch.trials) / trials) * math.ceil(len(self._blocks) / blocks)
        return jobs * next(self.jobs(pace)).parts

    def _job_size(self, pace: Pace) -> tuple[int, int]:
        costs, count, widths = self.costs, len(self.batch.trials), len(self.batch.widths)
        blocks = len(self._blocks) if self._is_whole else 1
        # Enough trials to fill a task, and to repay the reference values that they share.
        shared = costs.shared + blocks * costs.block
        worthwhile = max(pace.task_seconds, 8 * shared, min(64 * shared, 8 * pace.task_seconds))
        trials = int(worthwhile / (costs.trial + blocks * costs.unit))
        trials = min(trials, pace.most_parts if self._is_whole else _JOB_CELLS // widths)
        is_resumed = self.batch.first_block > 0  # its trials share one unfinished tally
        trials = count if is_resumed or self._is_repeated else max(1, min(trials, count))
        if not self._is_whole:
            blocks = int(pace.task_seconds / self._seconds(trials, 1))
            blocks = max(1, min(blocks, _JOB_CELLS // (trials * widths)))
        return trials, blocks

    def _job(self, batch: Batch, blocks: range, pace: Pace) -> Job:
        seconds = self._seconds(len(batch.trials), len(blocks))
        parts = max(1, min(round(seconds / pace.task_seconds), pace.most_parts))
        return Job(batch, blocks, parts, seconds)

    def _seconds(self, trials: int, blocks: int) -> float:
        costs, trials = self.costs, 1 if self._is_repeated else trials
        return costs.shared + blocks * costs.block + trials * (costs.trial + blocks * costs.unit)
