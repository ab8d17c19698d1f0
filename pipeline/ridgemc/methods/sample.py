"""`method = "sample"`: a trial's first N neurons, with their weights w / N.

Widths are nested, so one pass of partial sums over blocks of neurons gives them all. No network is
ever held whole.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array, power_of_two_below
from ridgemc.common.tasks import Tasks
from ridgemc.measures.discrete import Discrete
from ridgemc.methods.base import Method, Networks, Recall
from ridgemc.networks import interpolation
from ridgemc.networks.interpolation import Interpolant
from ridgemc.networks.kernels import collapsing
from ridgemc.networks.neurons import Neurons
from ridgemc.problems.blocks import Block, Errors
from ridgemc.problems.costs import MULTIPLICATION_SECONDS, Costs
from ridgemc.problems.problem import Problem
from ridgemc.sampling import Independent
from ridgemc.sampling.pairwise import PairwiseSum
from ridgemc.sampling.streams import Purpose, Stream

_CACHED_VALUES = 2**16
_READING_SECONDS = 2e-8  # of one interpolated value, for each dimension


class Sample(Method):
    keeps_draws = True

    def add_networks(
        self, tasks: Tasks, trials: Sequence[int], widths: Sequence[int], recall: Recall
    ) -> list[Any]:
        return [Sampled(trial, widths) for trial in trials]

    def add_shards(self, tasks: Tasks, block: Any, networks: Sampled, count: int) -> Any:
        neurons = range(networks.widths[-1])
        size = max(
            self.problem.sequences.block_size, power_of_two_below(1.5 * len(neurons) / count)
        )
        shards = [
            tasks.add("sum-neurons", self._shard, block, networks, neurons[start : start + size])
            for start in neurons[::size]
        ]
        return tasks.add("join-sums", _with_sums, networks, shards)

    def costs(self, widths: Sequence[int]) -> Costs:
        problem, timings, width = self.problem, self.timings, widths[-1]
        if nodes := self._nodes(widths):
            sums = len(widths) + width // self.problem.sequences.block_size
            reading = sums * problem.measure.outputs.dim * problem.inputs.dim * _READING_SECONDS
            once = width * (timings.draw + nodes * timings.pair) / problem.block_count
            return Costs(trial_on_block=once + reading * timings.rows)
        if not (atoms := self.problem.counted_atoms):
            dim, pair = problem.inputs.dim, timings.pair
            if problem.activation.built_in == "relu" and collapsing.suits(timings.rows, dim, 1):
                pair *= 0.2 + 0.13 * dim
            return Costs(trial_on_block=width * (timings.draw + timings.rows * pair))
        used = sum(min(each, atoms.count) for each in widths)
        weighing = used * timings.rows * (atoms.outputs.dim + 16) * MULTIPLICATION_SECONDS
        return Costs(trial_on_block=1e-7 * width + weighing, bytes=16 * atoms.count * timings.rows)

    def _nodes(self, widths: Sequence[int]) -> int:
        """About how many the first block of neurons is interpolated from, if it is."""
        problem, size = self.problem, min(widths[-1], self.problem.sequences.block_size)
        if not problem.interpolated_on:
            return 0
        ends = [*widths[: bisect_left(widths, size)], size]
        neurons, _ = _drawn(problem, 0, 0, np.array(ends))
        where = *problem.interpolated_on, problem.inputs.count
        cells = interpolation.cell_counts(neurons, ends, problem.activation, *where)
        return math.prod(interpolation.ORDER * each for each in cells) if cells else 0

    def _shard(self, block: Block, networks: Sampled, neurons: range) -> Sums:
        return _sums(self.problem, block, networks, neurons)


@dataclass(frozen=True)
class Sums:
    """Sums over a range of neurons, cut at each width inside it and, last, at its end."""

    cuts: Sequence[int]
    terms: Array  # Σ w_j β_j(x): (cuts, M, m). For counted atoms, their counts: (cuts, atoms).
    norms: Array  # Σ ‖w_j‖: (cuts)

    def __add__(self, later: Sums) -> Sums:
        return Sums(later.cuts, self.terms + later.terms, self.norms + later.norms)

    def __getitem__(self, rows: slice) -> Sums:
        return Sums(self.cuts[rows], self.terms[rows], self.norms[rows])


@dataclass(frozen=True)
class Sampled(Networks):
    sums: Sums | None = None  # on the one block that they are for, if shards have added them up

    def network(self, problem: Problem, width: int) -> tuple[Neurons, float]:
        return problem.sequences.network(self.trial, width), 0.0

    def errors(self, problem: Problem, block: Block) -> Iterator[Errors]:
        whole, measure = (
            self.sums or _sums(problem, block, self, range(self.widths[-1])),
            problem.measure,
        )
        step = max(1, _CACHED_VALUES // (len(block.evaluator.x) * measure.outputs.dim))
        for start in range(0, len(self.widths), step):
            sums = whole[start : start + step]
            widths = np.array(sums.cuts)
            if atoms := problem.counted_atoms:
                values = atoms.weigh(block.table, sums.terms * atoms.gains / widths[:, None])
            else:
                values = sums.terms / widths[:, None, None]
            norms = sums.norms / widths + measure.total_variation * (measure.law == "polar")
            plain, *signed = np.split(values, 2, axis=2) if problem.needs.signs else (values,)
            yield block.errors(plain, norms, *signed)


def _with_sums(networks: Sampled, shards: list[Sums]) -> Sampled:
    return replace(networks, sums=_joined(shards, networks.widths, networks.widths[-1]))


def _sums(problem: Problem, block: Block, networks: Sampled, neurons: range) -> Sums:
    """`neurons` must be 2^k blocks that start at a multiple of their length, or their beginning."""
    if atoms := problem.counted_atoms:
        return _counts(problem, atoms, networks, neurons)
    size = problem.sequences.block_size
    pieces = (
        _over_one_block(problem, block, networks, start, min(start + size, neurons.stop))
        for start in neurons[::size]
    )
    return _joined(pieces, networks.widths, neurons.stop)


def _joined(pieces: Iterable[Sums], widths: Sequence[int], stop: int) -> Sums:
    """Join consecutive ranges of equal length. The bits do not depend on that length."""
    earlier, kept = PairwiseSum[Sums](), []
    for piece in pieces:
        end = piece.cuts[-1]
        is_wanted = end == stop or widths[bisect_left(widths, end)] == end
        if (wanted := piece if is_wanted else piece[:-1]).cuts:
            kept.append(earlier.ending_with(wanted))
        earlier.push(piece[-1:])
    if len(kept) == 1:
        return kept[0]
    terms, norms = np.concatenate([k.terms for k in kept]), np.concatenate([k.norms for k in kept])
    return Sums([cut for each in kept for cut in each.cuts], terms, norms)


def _counts(problem: Problem, atoms: Discrete, networks: Sampled, neurons: range) -> Sums:
    """Whole numbers add up alike in any order, so these need no tree."""
    sequences, cuts = problem.sequences, _cuts(networks.widths, neurons.start, neurons.stop)
    counts = np.zeros((len(cuts), atoms.count), np.int64)
    places = np.array(cuts)
    for start in neurons[:: sequences.block_size]:
        picks = atoms.pick(sequences.source(networks.trial, start, neurons.stop))
        rows = places.searchsorted(np.arange(start, start + len(picks)), "right")
        np.add.at(counts.reshape(-1), rows * atoms.count + picks, 1)
    return Sums(cuts, counts.cumsum(axis=0), np.zeros(len(cuts)))


def _cuts(widths: Sequence[int], start: int, stop: int) -> list[int]:
    return [*widths[bisect_right(widths, start) : bisect_left(widths, stop)], stop]


def _over_one_block(
    problem: Problem, block: Block, networks: Sampled, start: int, stop: int
) -> Sums:
    trial, cuts = networks.trial, _cuts(networks.widths, start, stop)
    ends = np.array(cuts) - start
    if problem.interpolated_on:
        making = partial(_interpolated, problem, trial, start, ends)
        interpolant, norms = problem.memo.get((trial, start, *cuts), making)
        if interpolant:
            return Sums(cuts, interpolant.at(block.evaluator.x), norms)
    if not problem.needs.signs:
        source = problem.sequences.source(trial, start, stop)
        if (sums := problem.measure.summed_draws(source, block.evaluator, ends)) is not None:
            return Sums(cuts, sums, np.zeros(len(cuts)))
    neurons, norms = _drawn(problem, trial, start, ends)
    return Sums(cuts, block.evaluator.prefix_sums(neurons, ends.tolist()), norms)


def _drawn(problem: Problem, trial: int, start: int, ends: Array) -> tuple[Neurons, Array]:
    measure, source = problem.measure, problem.sequences.source(trial, start, start + int(ends[-1]))
    neurons, norms = measure.draw_in_span(source), np.zeros(len(ends))
    if measure.law != "polar":  # under which every weight has norm V
        norms = measure.outputs.norms(neurons.v).cumsum()[ends - 1]
    if problem.needs.signs:
        neurons = _with_signed_copy(neurons, Stream(problem.sequences.stream.seed), trial, start)
    return neurons, norms


def _interpolated(
    problem: Problem, trial: int, start: int, ends: Array
) -> tuple[tuple[Interpolant | None, Array], int]:
    assert problem.interpolated_on is not None
    (neurons, norms), where = _drawn(problem, trial, start, ends), problem.interpolated_on
    found = Interpolant.of(neurons, ends.tolist(), problem.activation, *where, problem.inputs.count)
    return (found, norms), found.coefficients.nbytes if found else 0


def _with_signed_copy(neurons: Neurons, root: Stream, trial: int, start: int) -> Neurons:
    coins = Independent(root.child(Purpose.SIGNS, trial), start, len(neurons.c)).uniforms(1)
    return neurons._replace(v=np.hstack([neurons.v, np.where(coins < 0.5, -1, 1) * neurons.v]))
