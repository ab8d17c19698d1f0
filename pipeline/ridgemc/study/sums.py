"""Sampled networks of nested widths, as partial sums over blocks of neurons."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ridgemc.arrays import Array
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.pairwise import PairwiseSum
from ridgemc.sampling.sources import Independent
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.study.blocks import Block
from ridgemc.study.problem import Problem
from ridgemc.study.tally import Tally

_CACHED_VALUES = 2**16


@dataclass(frozen=True)
class Sums:
    """Sums over a range of neurons, cut at each width inside it and, last, at its end."""

    cuts: Sequence[int]
    terms: Array  # Σ w_j β_j(x): (cuts, M, m). For tabled atoms, their counts: (cuts, atoms).
    norms: Array  # Σ ‖w_j‖: (cuts)

    def __add__(self, later: Sums) -> Sums:
        return Sums(later.cuts, self.terms + later.terms, self.norms + later.norms)

    def __getitem__(self, rows: slice) -> Sums:
        return Sums(self.cuts[rows], self.terms[rows], self.norms[rows])


def over(problem: Problem, block: Block, trial: int, widths: Sequence[int], neurons: range) -> Sums:
    """`neurons` must be 2^k blocks that start at a multiple of their length, or their beginning."""
    size = problem.sequences.block_size
    pieces = (
        _over_one_block(problem, block, trial, widths, start, min(start + size, neurons.stop))
        for start in neurons[::size]
    )
    return joined(pieces, widths, neurons.stop)


def joined(pieces: Iterable[Sums], widths: Sequence[int], stop: int) -> Sums:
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


def measured(problem: Problem, block: Block, sums: Sums) -> tuple[Array, Tally]:
    """From the sums over a whole trial, the squared errors (widths, M) and their tally."""
    step = max(1, _CACHED_VALUES // (len(block.evaluator.x) * problem.measure.outputs.dim))
    if len(sums.cuts) > step:
        parts = [
            measured(problem, block, sums[i : i + step]) for i in range(0, len(sums.cuts), step)
        ]
        numbers = np.concatenate([tally.numbers for _, tally in parts])
        return np.concatenate([squares for squares, _ in parts]), Tally(numbers)
    measure, widths = problem.measure, np.array(sums.cuts)
    if atoms := problem.tabled:
        values = atoms.weigh(block.table, sums.terms * atoms.gains / widths[:, None])
    else:
        values = sums.terms / widths[:, None, None]
    norms = measure.total_variation if measure.law == "polar" else sums.norms / widths
    plain, *signed = np.split(values, 2, axis=2) if problem.signs else (values,)
    return block.measured(plain, norms, *signed)


def _over_one_block(
    problem: Problem, block: Block, trial: int, widths: Sequence[int], start: int, stop: int
) -> Sums:
    cuts = [*widths[bisect_right(widths, start) : bisect_left(widths, stop)], stop]
    ends = np.array(cuts) - start
    measure, source = problem.measure, problem.sequences.source(trial, start, stop)
    norms = np.zeros(len(cuts))  # under the polar law every weight has norm V
    if atoms := problem.tabled:
        segments = np.repeat(np.arange(len(cuts)), np.diff(ends, prepend=0))
        counts = np.bincount(
            segments * atoms.count + atoms.pick(source), None, len(cuts) * atoms.count
        )
        return Sums(cuts, counts.reshape(len(cuts), -1).cumsum(axis=0), norms)
    neurons = measure.draw_in_span(source)
    if measure.law != "polar":
        norms = measure.outputs.norms(neurons.v).cumsum()[ends - 1]
    if problem.signs:
        neurons = _with_signed_copy(neurons, Stream(problem.sequences.stream.seed), trial, start)
    return Sums(cuts, block.evaluator.prefix_sums(neurons, ends.tolist()), norms)


def _with_signed_copy(neurons: Neurons, root: Stream, trial: int, start: int) -> Neurons:
    coins = Independent(root.child(Purpose.SIGNS, trial), start, len(neurons.c)).uniforms(1)
    return neurons._replace(v=np.hstack([neurons.v, np.where(coins < 0.5, -1, 1) * neurons.v]))
