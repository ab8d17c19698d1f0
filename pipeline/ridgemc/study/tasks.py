"""The functions that workers run, and what a job returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ridgemc.arrays import Array
from ridgemc.networks.cores import serial_blas
from ridgemc.networks.neurons import Neurons
from ridgemc.study import sums
from ridgemc.study.blocks import Block
from ridgemc.study.fitting import Fitted
from ridgemc.study.problem import Problem
from ridgemc.study.search import Worst, search
from ridgemc.study.tally import Tally


@dataclass(frozen=True)
class Outcome:
    tallies: Sequence[Tally]  # for each input block, over (trials, widths)
    searched: dict[str, Array] = field(default_factory=dict)  # by variable, over the same
    choices: dict[int, Array] = field(default_factory=dict)  # greedy's, by trial


def serially(function: Callable[..., Any], *arguments: Any) -> Any:
    """Every task runs inside this. Overflows are left to the checks for finite results."""
    with serial_blas(), np.errstate(all="ignore"):
        return function(*arguments)


def whole_job(
    problem: Problem, blocks: range, trials: Sequence[int], widths: Sequence[int]
) -> Outcome:
    prepared = (Block(problem, index) for index in blocks)
    return Outcome([Tally.stack(some_trials(problem, block, trials, widths)) for block in prepared])


def some_trials(
    problem: Problem, block: Block, trials: Sequence[int], widths: Sequence[int]
) -> list[Tally]:
    return [_measured(problem, block, (trial, None), widths)[1] for trial in trials]


def one_trial(
    problem: Problem, block: Block, widths: Sequence[int], shards: list[sums.Sums]
) -> list[Tally]:
    return [sums.measured(problem, block, sums.joined(shards, widths, widths[-1]))[1]]


def one_block(parts: list[list[Tally]]) -> Outcome:
    return Outcome([Tally.stack([tally for part in parts for tally in part])])


# Fits and searches. A trial is then its number and, if it is fitted, its networks.
Trial = tuple[int, Fitted | None]
Measured = tuple[list[Tally], list[Worst | None]]  # tallies by block; worst inputs by trial


def measure_trials(
    problem: Problem, blocks: range, trials: list[Trial], widths: Sequence[int]
) -> Measured:
    tallies: list[Tally] = []
    worst: list[Worst | None] = [None] * len(trials)
    for index in blocks:
        block, by_trial = Block(problem, index), []
        for number, trial in enumerate(trials):
            squares, tally = _measured(problem, block, trial, widths)
            by_trial.append(tally)
            if problem.searches:
                found = Worst.of(squares, index * problem.block_rows + np.arange(squares.shape[1]))
                worst[number] = found if (so_far := worst[number]) is None else so_far + found
        tallies.append(Tally.stack(by_trial))
    return tallies, worst


def search_trial(
    problem: Problem, trial: Trial, position: int, widths: Sequence[int], groups: list[Measured]
) -> tuple[Array, Array]:
    number, fitted = trial
    worst = reduce(add, (found[position] for _, found in groups))
    assert worst is not None
    if fitted is not None:
        return search(problem, number, list(fitted), worst)
    a, c, w = problem.sequences.first(number, widths[-1])
    networks = [(Neurons(a[:n], c[:n], w[:n] / n), 0.0) for n in widths]
    return search(problem, number, networks, worst)


def whole_trials(
    problem: Problem, trials: list[Trial], groups: list[Measured], found: list[tuple[Array, Array]]
) -> Outcome:
    tallies = [reduce(add, (tally for by_block, _ in groups for tally in by_block))]
    searched = dict(
        zip(("sup_searched", "worst_input"), map(np.array, zip(*found, strict=True)), strict=False)
    )
    is_greedy = problem.sizes.pool is not None
    choices = {number: fitted.choices for number, fitted in trials if fitted and is_greedy}
    return Outcome(tallies, searched, choices)


def _measured(
    problem: Problem, block: Block, trial: Trial, widths: Sequence[int]
) -> tuple[Array, Tally]:
    number, fitted = trial
    if fitted is None:
        whole = sums.over(problem, block, number, widths, range(widths[-1]))
        return sums.measured(problem, block, whole)
    values = np.array([block.evaluator.values(neurons) + bias for neurons, bias in fitted])
    norms = np.array([problem.measure.outputs.norms(v).sum() for v in fitted.weights])
    return block.measured(values, norms)
