"""A problem with its method and its metrics: all that a worker needs, and what it does with it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import RunError
from ridgemc.methods import Method, Networks
from ridgemc.metrics import FollowUp, Metric
from ridgemc.metrics.base import Statistic
from ridgemc.problems.blocks import Block
from ridgemc.problems.costs import MULTIPLICATION_SECONDS, Costs, Timings
from ridgemc.problems.parts import Part
from ridgemc.problems.problem import Problem
from ridgemc.workflow.case import Case

_OVERHEAD_SECONDS = 1.5e-4  # of one block of neurons on one block of inputs

Statistics: TypeAlias = dict[str, Statistic]  # by metric, over (trials, widths)


class Outcome(NamedTuple):
    """What a job returns."""

    by_block: list[Statistics]
    networks: list[Networks]  # only if a metric follows them up
    records: dict[int, Mapping[str, Array]]  # by trial


@dataclass(frozen=True)
class Experiment:
    problem: Problem
    method: Method
    metrics: Mapping[str, Metric]

    @classmethod
    def of(cls, case: Case, problem: Problem) -> Experiment:
        timings = Timings.of(problem)
        method = case.method_class(problem, timings, case.keys_of(case.method_class))
        kinds = case.metric_classes.items()
        return cls(
            problem,
            method,
            {name: kind(problem, timings, case.keys_of(kind)) for name, kind in kinds},
        )

    @property
    def parts(self) -> list[Part]:
        return [self.method, *self.metrics.values()]

    @property
    def follow_ups(self) -> dict[str, FollowUp]:
        return {name: each for name, each in self.metrics.items() if isinstance(each, FollowUp)}

    @property
    def bytes_per_width(self) -> int:
        """Of one network's sums on one block, if complex."""
        problem, rows = self.problem, self.method.timings.rows
        counts = problem.counted_atoms.count if problem.counted_atoms else 0
        return 8 * (counts + 2 * rows * problem.measure.outputs.dim * (1 + problem.needs.signs))

    def costs(self, widths: Sequence[int]) -> Costs:
        problem, timings, dim = self.problem, self.method.timings, self.problem.inputs.dim
        span = 0 if problem.projection is None else problem.projection.shape[1]
        overhead = _OVERHEAD_SECONDS * math.ceil(widths[-1] / problem.sequences.block_size)
        own = Costs(
            block=timings.rows * (timings.reference + (5e-9 + span * MULTIPLICATION_SECONDS) * dim),
            trial_on_block=overhead
            + 4e-9 * len(widths) * timings.rows * problem.measure.outputs.dim,
            bytes=8 * timings.rows * 3 * dim + 4 * self.bytes_per_width * len(widths),
        )
        return sum((part.costs(widths) for part in self.parts), own)

    def block(self, index: int) -> Block:
        return Block(self.problem, index)

    def measure(self, block: Block, trials: Sequence[Networks]) -> Statistics:
        chunks: dict[str, list[Statistic]] = {name: [] for name in self.metrics}
        for networks in trials:
            for errors in networks.errors(self.problem, block):
                for name, metric in self.metrics.items():
                    chunks[name].append(metric.chunk(errors))
        statistics = {name: _joined(each) for name, each in chunks.items()}
        for statistic in statistics.values():
            for key, array in statistic.items():
                if not np.isfinite(array).all():
                    raise RunError("an error or the reference is a NaN, or has overflowed")
                statistic[key] = array.reshape(len(trials), -1, *array.shape[1:])
        return statistics

    def measure_blocks(self, blocks: range, trials: Sequence[Networks]) -> list[Statistics]:
        return [self.measure(self.block(index), trials) for index in blocks]

    def whole_job(self, blocks: range, trials: Sequence[Networks]) -> Outcome:
        return self.join_blocks([self.measure_blocks(blocks, trials)], trials)

    def join_blocks(self, parts: list[list[Statistics]], trials: Sequence[Networks]) -> Outcome:
        records = {each.trial: each.record for each in trials if each.record}
        by_block = [statistics for part in parts for statistics in part]
        return Outcome(by_block, list(trials) if self.follow_ups else [], records)

    def join_trials(self, parts: list[Statistics], trials: Sequence[Networks]) -> Outcome:
        joined = {name: _joined([part[name] for part in parts]) for name in self.metrics}
        return self.join_blocks([[joined]], trials)

    def combine(self, earlier: Statistics, later: Statistics) -> Statistics:
        return {
            name: each.combine(earlier[name], later[name]) for name, each in self.metrics.items()
        }


def _joined(statistics: Sequence[Statistic]) -> Statistic:
    return {key: np.concatenate([each[key] for each in statistics]) for key in statistics[0]}
