"""A method, two metrics and a sampler, written as a user would write them outside the package."""

from typing import ClassVar

import numpy as np

from ridgemc.common.spec import Spec
from ridgemc.methods import Method
from ridgemc.metrics import FollowUp, Metric, Work
from ridgemc.problems.costs import Costs
from ridgemc.sampling import PointSet
from ridgemc.store.variables import CELL, Variable


class Shrunk(Method):
    """The sampled network, times N / (N + shrinkage)."""

    class Keys(Spec):
        shrinkage: float = 1.0

    def network(self, trial, width):
        neurons = self.problem.sequences.first(trial, width)
        return neurons._replace(v=neurons.v / (width + self.keys.shrinkage))


class MeanError(Metric):
    class Keys(Spec):
        mean_error: bool = False

    variables: ClassVar = {
        "l1_error": Variable(
            CELL,
            "the mean of the error's norm",
            {"title": "L¹ error", "reference": "reference_l2", "key": "mean_error"},
        )
    }

    @classmethod
    def applies(cls, keys, is_independent):
        return keys.mean_error

    def chunk(self, errors):
        return {"sum": np.sqrt(errors.squares).sum(axis=1)}

    def combine(self, earlier, later):
        return {"sum": earlier["sum"] + later["sum"]}

    def finalise(self, total, widths):
        return {"l1_error": total["sum"] / self.problem.inputs.count}


class Halvings(FollowUp):
    """How often each network's largest bias must be halved to fall below a limit, one a round."""

    class Keys(Spec):
        halve_below: float | None = None

    is_open_ended = True
    variables: ClassVar = {"halvings": Variable(CELL, "halvings of the largest bias")}

    @classmethod
    def applies(cls, keys, is_independent):
        return keys.halve_below is not None

    def costs(self, widths):
        return Costs(follow_up=0.1)

    def rounds(self, networks, widths, total):
        sizes = np.array((yield [Work("look", self.largest, (networks, n), 0.01) for n in widths]))
        counts = np.zeros(len(widths))
        while (above := sizes >= self.keys.halve_below).any():
            [sizes] = yield [Work("halve", np.multiply, (sizes, 0.5), 0.1)]
            counts += above
        return {"halvings": counts}

    def largest(self, networks, width):
        return abs(networks.network(self.problem, width)[0].c).max()


class Lattice(PointSet):
    """Multiples of square roots, modulo 1, under a random shift."""

    def points(self, stream, rows, columns):
        steps = np.sqrt(np.array(columns) ** 2 + 2.0)
        return (np.outer(rows, steps) + stream.generator().random(len(columns))) % 1


ALL = {"shrunk": Shrunk, "mean_error": MeanError, "halvings": Halvings, "lattice": Lattice}
