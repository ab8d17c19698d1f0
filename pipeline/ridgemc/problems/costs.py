"""Estimates of time and memory. They decide how work is cut, and never change a stored bit."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from ridgemc.problems.problem import Problem

MULTIPLICATION_SECONDS = 5e-11  # on a core that does 40 GFLOP/s
# In multiplications. A function of the user's runs on NumPy.
_ACTIVATION_COSTS = {
    "relu": 0.5,
    "relu2": 1,
    "cexp": 33,
    "softplus": 42,
    "gelu": 48,
    "erf": 60,
    None: 130,
}
_USUAL_COST = 18


@dataclass(frozen=True)
class Costs:
    """Seconds on one core for each of the things that a job repeats, and a task's bytes."""

    job: float = 0
    block: float = 0  # of inputs
    trial: float = 0
    trial_on_block: float = 0
    follow_up: float = 0  # for each trial, in jobs of its own after all blocks
    bytes: int = 0

    def __add__(self, other: Costs) -> Costs:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Costs(*(mine + theirs for mine, theirs in pairs))


@dataclass(frozen=True)
class Timings:
    """What the basic steps of a problem take, in seconds."""

    rows: int  # of a block of inputs
    pair: float  # one neuron on one input
    draw: float  # one neuron
    reference: float  # f at one input

    @classmethod
    def of(cls, problem: Problem) -> Timings:
        """Use the problem once before this: an import in a first call would inflate its times."""
        measure, x, span = problem.measure, problem.first_rows, problem.projection
        rows = min(problem.block_rows, problem.inputs.count)
        dim = problem.inputs.dim if span is None else span.shape[1]
        activating = _ACTIVATION_COSTS.get(problem.activation.built_in, _USUAL_COST)
        pair = (
            MULTIPLICATION_SECONDS
            * (dim + measure.outputs.dim + activating)
            * problem.dtype.itemsize
            / 8
        )
        draw = _seconds(problem.first_neurons) / min(1024, problem.sequences.block_size)
        if measure.is_estimated:
            reference = measure.estimate_draws * (draw / rows + pair)
        else:
            # On few rows, the cost of a call would pass for that of its rows.
            if problem.inputs.count > 32768 and not any(measure.unproved_parts(problem.activation)):
                x = problem.inputs.rows(0, min(rows, 1024, 2**16 // problem.inputs.dim + 16))
                measure.reference(x, problem.activation)
            reference = _seconds(lambda: measure.reference(x, problem.activation)) / len(x)
        if problem.target:
            many = problem.inputs.rows(0, min(rows, 256))
            reference += _seconds(lambda: problem.values(problem.inputs, 0, many)) / len(many)
        return cls(rows, pair, draw, reference)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
