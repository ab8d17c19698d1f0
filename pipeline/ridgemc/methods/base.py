"""What every method offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.tasks import Tasks
from ridgemc.errors import RunError
from ridgemc.networks.neurons import Neurons
from ridgemc.problems.blocks import Block, Errors
from ridgemc.problems.costs import Costs
from ridgemc.problems.parts import Part
from ridgemc.problems.problem import Problem

Recall: TypeAlias = Callable[[int], Mapping[str, Array]]  # what the store has kept of a trial


@dataclass(frozen=True)
class Networks(ABC):
    """Those of one trial, for rising widths."""

    trial: int
    widths: Sequence[int]

    @abstractmethod
    def network(self, problem: Problem, width: int) -> tuple[Neurons, Array | float]:
        """Its neurons, and a bias on top of the measure's own."""

    def errors(self, problem: Problem, block: Block) -> Iterator[Errors]:
        """For all widths in order, in as many pieces as suits it."""
        networks = [self.network(problem, width) for width in self.widths]
        values = np.array([block.evaluator.values(neurons) + bias for neurons, bias in networks])
        norms = [problem.measure.outputs.norms(neurons.v).sum() for neurons, _ in networks]
        yield block.errors(values, np.array(norms))

    @property
    def record(self) -> Mapping[str, Array]:
        """What the store must keep, for the same networks to be made again on any processor."""
        return {}


@dataclass(frozen=True)
class Listed(Networks):
    neurons: Sequence[Neurons]

    def network(self, problem: Problem, width: int) -> tuple[Neurons, float]:
        return self.neurons[self.widths.index(width)], 0.0


@dataclass(frozen=True)
class Whole(Networks):
    """One network that was made elsewhere."""

    neurons: Neurons
    bias: Array | float

    def network(self, problem: Problem, width: int) -> tuple[Neurons, Array | float]:
        return self.neurons, self.bias


class Method(Part):
    """The simplest has only `network`. One that shares work or shards it has `add_networks`.

    A network must depend on its trial and its width alone, and not on the other widths.
    """

    keeps_draws: ClassVar[bool] = (
        False  # a network is the trial's first neurons, with weights w / N
    )
    needs_fit: ClassVar[bool] = False  # `problem.fit`

    @property
    def is_deterministic(self) -> bool:
        """Whether all trials give the same networks, so that only the first is computed."""
        return False

    def network(self, trial: int, width: int) -> Neurons:
        raise NotImplementedError(f"{type(self).__name__} needs `network` or `add_networks`")

    def add_networks(
        self, tasks: Tasks, trials: Sequence[int], widths: Sequence[int], recall: Recall
    ) -> list[Any]:
        """For each trial, its `Networks` or the task that gives them."""
        return [tasks.add("make-networks", self._listed, trial, widths) for trial in trials]

    def add_shards(self, tasks: Tasks, block: Any, networks: Any, count: int) -> Any:
        """The same networks, perhaps with their work on a block shared among `count` tasks."""
        return networks

    def costs(self, widths: Sequence[int]) -> Costs:
        problem, neurons = self.problem, sum(widths)
        return Costs(
            trial=neurons * self.timings.draw,
            trial_on_block=neurons * self.timings.rows * self.timings.pair,
            bytes=8 * neurons * (problem.inputs.dim + problem.measure.outputs.dim),
        )

    def stored_bytes(self, widths: Sequence[int]) -> int:
        """Of what the store keeps of each trial's networks, where that is much."""
        return 0

    def _listed(self, trial: int, widths: Sequence[int]) -> Listed:
        networks = [self.network(trial, width) for width in widths]
        for width, (a, c, v) in zip(widths, networks, strict=True):
            count, outputs = min(len(a), width), self.problem.measure.outputs.dim
            if (shapes := (c.shape, v.shape)) != (wanted := ((count,), (count, outputs))):
                raise RunError(
                    f"{type(self).__name__}.network: at width {width}, c and v must have the "
                    f"shapes {wanted}, not {shapes}"
                )
        return Listed(trial, widths, networks)
