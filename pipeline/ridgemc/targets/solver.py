"""The tasks that compute Γ from a target.

Shards of the fitting points each give their part of a sample, from which one task places the atoms.
If there are more points than that, the shards then sum a Gram matrix, so that all fix the weights.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.tasks import Tasks, add_sum
from ridgemc.inputs import InputSet
from ridgemc.inputs.shards import BLOCK_ROWS, blocks_in, chosen_in, shards_of
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.layer import Layer
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.lasso import Lasso
from ridgemc.optimize.least_squares import NormalEquations, Points
from ridgemc.sampling.streams import Stream
from ridgemc.targets import candidates, coordinates
from ridgemc.targets.base import Target
from ridgemc.targets.coordinates import Coordinates
from ridgemc.targets.model import Model, Samples
from ridgemc.targets.path import MOST_ATOMS, descend, reweighed
from ridgemc.targets.smoothing import smoothed

_SAMPLE_ROWS, _SAMPLE_VALUES = 20480, 2**24


class Placed(NamedTuple):
    """Atoms in their places, in the coordinates of the search."""

    model: Model
    validation: Samples
    unused: Samples  # other rows that the places were not fitted to
    tolerance: float
    spares: Array
    inputs: Coordinates
    outputs: Coordinates
    back: Array  # to the target's own outputs
    box: Array  # the least and the largest value of each input


@dataclass(frozen=True)
class Solver:
    target: Target
    points: InputSet
    activation: Activation
    tolerance: float
    stream: Stream

    @property
    def _numbers(self) -> int:
        return self.target.inputs.dim + self.target.outputs.dim

    @property
    def _sample_rows(self) -> int:
        return min(self.points.count, _SAMPLE_ROWS, max(1024, _SAMPLE_VALUES // self._numbers))

    @property
    def seconds(self) -> float:
        """On one core, for an easy target."""
        return 1 + 1e-7 * self.points.count * (self._numbers + 10)

    @property
    def bytes(self) -> int:
        """Of a task, for a hard one."""
        return 8 * self._sample_rows * (5 * self._numbers + 4 * MOST_ATOMS)

    @property
    def record_bytes(self) -> int:
        return 8 * MOST_ATOMS * (self._numbers + 1)

    def add_tasks(self, tasks: Tasks) -> None:
        """The last gives the arrays of a `Representation`."""
        shards = shards_of(self.points)
        samples = [tasks.add("sample-target", self._sample, shard) for shard in shards]
        placed, equations = tasks.add("place-atoms", self._place, samples), None
        if self._sample_rows < self.points.count:
            parts = [tasks.add("gram", self._equations, placed, shard) for shard in shards]
            equations = add_sum(tasks, "join-grams", parts)
        tasks.add("weigh-atoms", self._finish, placed, equations)

    def _sample(self, shard: range) -> list[Samples]:
        blocks = chosen_in(self.points, shard, self._sample_rows, self.stream.child(0))
        return [
            Samples(x[chosen], self.target.values(self.points, top, x, chosen))
            for top, x, chosen in blocks
        ]

    def _place(self, parts: list[list[Samples]]) -> Placed:
        generator, activation = self.stream.child(1).generator(), self.activation
        (x, y), is_spared = Samples.joined(reduce(add, parts)).shuffled(0.2, generator)
        inputs = coordinates.of_inputs(x, self.target.inputs)
        outputs, back, lost = coordinates.of_outputs(y, self.target.outputs, 0.1 * self.tolerance)
        tolerance = math.sqrt(max(self.tolerance**2 - lost**2, (self.tolerance / 2) ** 2))
        rows = Samples(inputs.of(x), outputs.of(y))
        training, validation = rows.take(~is_spared), rows.take(is_spared)

        model, error, unused = descend(training, validation, activation, tolerance, generator)
        if len(x) == self.points.count and error.upper > tolerance:
            model = smoothed(model, training, validation, activation, tolerance, generator)
        elif len(x) == self.points.count:
            equations = self._summed(model, training)
            model = reweighed(model, equations, validation, unused, activation, tolerance)
        lasso = Lasso(*rows.take(slice(BLOCK_ROWS)), activation)
        residuals = model.residuals(Samples(lasso.x, lasso.y), activation)
        spares = candidates.proposed(lasso, model.atoms, residuals, MOST_ATOMS, generator)
        model = model.normalised(Lasso(*rows, activation))
        box = np.array([x.min(axis=0), x.max(axis=0)])
        spares = generator.permutation(spares)
        return Placed(model, validation, unused, tolerance, spares, inputs, outputs, back, box)

    def _equations(self, placed: Placed, shard: range) -> NormalEquations:
        blocks = (
            Samples(placed.inputs.of(x), placed.outputs.of(self.target.values(self.points, top, x)))
            for top, x in blocks_in(self.points, shard)
        )
        return reduce(add, (self._summed(placed.model, block) for block in blocks))

    def _summed(self, model: Model, rows: Samples) -> NormalEquations:
        a, c, _ = model.atoms
        features = (
            Evaluator(rows.x, self.activation).features(a, c)
            if len(c)
            else np.zeros((0, len(rows.x)))
        )
        return NormalEquations.of(Points(features, rows.y))

    def _finish(self, placed: Placed, equations: NormalEquations | None) -> dict[str, Array]:
        model, validation = placed.model, placed.validation
        if equations:
            equations -= self._summed(model, validation)
            model = reweighed(
                model, equations, validation, placed.unused, self.activation, placed.tolerance
            )
        places = np.vstack([model.places, placed.spares])[:MOST_ATOMS]
        a = places[:, :-1] @ placed.inputs.matrix.T
        neurons = Neurons(a, places[:, -1] - a @ placed.inputs.centre, model.atoms.v @ placed.back)
        bias = placed.outputs.centre + model.bias @ placed.back
        return self._record(neurons, bias, placed.box)

    def stand_in(self) -> dict[str, Array]:
        """The arrays of a Γ of about the right size, on which all else can be checked first."""
        dim, examples = self.points.dim, self.target.examples
        v = np.tile(abs(examples).max(axis=0) / 128, (128, 1))
        neurons = Neurons(np.zeros((128, dim)), np.linspace(-2, 2, 128), v)
        return self._record(neurons, examples[0], np.zeros((2, dim)))

    def _record(self, neurons: Neurons, bias: Array, box: Array) -> dict[str, Array]:
        target, (a, c, v) = self.target, neurons
        layer = Layer(
            a,
            c,
            v[:, 0] if target.scalar else v,
            bias,
            target.inputs.weights,
            target.outputs.weights,
        )
        arrays = {key: each for key, each in layer._asdict().items() if each is not None}
        return arrays | {"box": box, "activation": np.array(self.activation.name)}
