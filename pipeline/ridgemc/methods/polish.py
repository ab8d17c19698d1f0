"""`method = "polish"`: greedy's neurons, with their directions and biases moved as well."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.tasks import Tasks
from ridgemc.inputs.hashing import row_keys
from ridgemc.methods.base import Networks, Recall
from ridgemc.methods.fitting import Fitted, Fitting, Pool, Targets
from ridgemc.methods.greedy import Greedy
from ridgemc.methods.moving import Mover, rows_for, takes_newton
from ridgemc.methods.scaling import Scaling
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import NormalEquations
from ridgemc.problems.costs import MULTIPLICATION_SECONDS, Costs
from ridgemc.problems.problem import Problem
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.targets.model import Samples

_FIELDS = ("a", "c", "v", "bias")
_ROUNDS, _EXACT, _FEWEST_TO_VALIDATE = 8, 1e-13, 10


@dataclass(frozen=True)
class Kept(Networks):
    """Whole networks, which the store keeps because another processor would find others."""

    arrays: Mapping[str, Array]

    def network(self, problem: Problem, width: int) -> tuple[Neurons, Array]:
        a, c, v, bias = (self.arrays[f"{field}{width}"] for field in _FIELDS)
        return Neurons(a, c, v), bias

    @property
    def record(self) -> Mapping[str, Array]:
        return self.arrays


class Polish(Greedy):
    def costs(self, widths: Sequence[int]) -> Costs:
        dim, outputs, products = self.problem.inputs.dim, self.problem.measure.outputs.dim, 0
        for width in widths:
            rows = min(self.fit.points.count, rows_for(width, dim))
            is_small = takes_newton(width, dim)
            per_row = width * (dim + 1) ** 2 if is_small else 4 * (dim + outputs) + width
            products += 80 * rows * width * (per_row + 600)
        return super().costs(widths) + Costs(trial=products * MULTIPLICATION_SECONDS)

    def stored_bytes(self, widths: Sequence[int]) -> int:
        return 8 * sum(widths) * (self.problem.inputs.dim + self.problem.measure.outputs.dim + 1)

    def add_networks(
        self, tasks: Tasks, trials: Sequence[int], widths: Sequence[int], recall: Recall
    ) -> list[Any]:
        kept = {trial: recall(trial) for trial in trials}
        new = [trial for trial in trials if any(f"a{width}" not in kept[trial] for width in widths)]
        networks: dict[int, Any] = {trial: Kept(trial, widths, kept[trial]) for trial in trials}
        targets = self.add_targets(tasks) if new else []
        for trial in new:
            greedy = self.add_fit(tasks, trial, widths, targets, kept[trial])
            lacking = (width for width in widths if f"a{width}" not in kept[trial])
            parts = [
                tasks.add("polish", self._polished, greedy, width, targets) for width in lacking
            ]
            networks[trial] = tasks.add("join-networks", _joined, greedy, kept[trial], parts)
        return list(networks.values())

    def _polished(self, greedy: Fitted, width: int, groups: list[Targets]) -> dict[str, Array]:
        targets, best = reduce(add, groups), greedy.network(self.problem, width)
        seed = self.problem.sequences.stream.seed
        trial = 0 if self.is_deterministic else greedy.trial
        generator = Stream(seed, (Purpose.POLISHING, trial, width)).generator()
        rows = Samples.joined([Samples(x, y / self._output_scales) for x, y in targets])
        validation = rows.take(self._validation.rows)
        # Without any copy of a validation point.
        others = np.flatnonzero(~np.isin(row_keys(rows.x), row_keys(validation.x)))

        if len(others) > 1 and (count := len(validation.x)) >= _FEWEST_TO_VALIDATE:
            training, score = rows.take(generator.permutation(others)), greedy.scores[width]
            if moved := self._moved(best[0], math.sqrt(score), training, validation, generator):
                refitted, its_score = self._refitted(moved, targets)
                best = refitted if its_score < score * (1 - count**-0.5) else best
        return {
            f"{name}{width}": each for name, each in zip(_FIELDS, [*best[0], best[1]], strict=True)
        }

    def _moved(
        self,
        start: Neurons,
        error: float,
        training: Samples,
        validation: Samples,
        generator: np.random.Generator,
    ) -> Neurons | None:
        """Unless no other places validate better."""
        scaling = Scaling(training, self.problem.measure)
        if error < _EXACT * scaling.unit:
            return None
        places, parts = scaling.places(start), map(scaling.samples, (training, validation))
        mover = Mover(
            next(parts), next(parts), self.problem.activation, self.problem.measure, places[:0]
        )
        mover.expect_weights(places, self.problem.measure.outputs.norms(start.v) / scaling.unit)
        found = mover.at(places, error / scaling.unit)
        moved = mover.polished(found, _ROUNDS, generator)
        return None if moved is found else scaling.network(moved.model)[0]

    def _refitted(self, neurons: Neurons, targets: Targets) -> tuple[tuple[Neurons, Array], float]:
        """On all the points, with the ridge that validates best; and that fit's score."""
        count, units = len(neurons.c), self._lengths(neurons) ** self.problem.activation.degree
        equations = reduce(add, (NormalEquations.of(self._points(neurons, *t)) for t in targets))
        own = neurons.v * units * self._output_scales / self.own_share(count)
        energy = float(equations.energies.mean()) or 1.0
        pool = Pool(equations, self._validation_of(neurons, targets), own, energy)
        fit = Fitting.fits(self, pool.take(np.arange(count)), neurons, [count], targets)[count]
        v = fit.weights / (units * self._output_scales)
        return (neurons._replace(v=v), fit.bias / self._output_scales), fit.score


def _joined(greedy: Fitted, kept: Mapping[str, Array], parts: list[dict[str, Array]]) -> Kept:
    arrays = {key: array for each in (kept, greedy.record, *parts) for key, array in each.items()}
    return Kept(greedy.trial, greedy.widths, arrays)
