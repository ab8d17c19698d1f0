"""`method = "greedy"`: each next neuron is the one of a pool that lowers the residual most."""

from collections.abc import Mapping, Sequence

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.measures.discrete import Discrete
from ridgemc.methods.fitting import Fitting, Pool, Targets
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import NormalEquations, penalties
from ridgemc.optimize.regression import Fit
from ridgemc.optimize.selection import select
from ridgemc.problems.costs import Costs
from ridgemc.problems.settings import MAX_FITTED

_SELECTION_RIDGE = 1e-10  # one for all widths, so that their neurons are nested
_POOLS = (1024, 2048, 4096)
_ALL_SEEN = 0.9  # from this share of inputs that are fitting points, there is nothing to flatter


class Greedy(Fitting):
    validation_share = 0.2  # since it chooses without these points

    @property
    def atoms(self) -> Discrete | None:
        """The measure, if the pool is all its atoms rather than draws."""
        measure = self.problem.measure
        return measure if isinstance(measure, Discrete) and measure.count <= MAX_FITTED else None

    @property
    def is_deterministic(self) -> bool:
        return self.atoms is not None

    def pool_size(self, width: int) -> int:
        if self.atoms:
            return self.atoms.pool_size
        return self.fit.pool or next((size for size in _POOLS if 4 * width <= size), _POOLS[-1])

    def pool_neurons(self, trial: int, width: int) -> Neurons:
        if self.atoms:
            return self.atoms.pool()
        return super().pool_neurons(trial, width)

    def own_share(self, width: int) -> float:
        return 1 if self.atoms else super().own_share(width)

    def check(self, width: int) -> None:
        super().check(width)
        if width > (size := self.pool_size(width)) and not self.atoms:
            raise InputError(f"widths: cannot choose {width} neurons from fit.pool = {size}")

    def costs(self, widths: Sequence[int]) -> Costs:
        width, outputs = widths[-1], self.problem.measure.outputs.dim
        choosing = 1e-9 * width * self.pool_size(width) * (width / 4 + 3 * outputs)
        return super().costs(widths) + Costs(trial=choosing)

    def choose(
        self, pool: Pool, count: int, kept: Mapping[str, Array]
    ) -> tuple[Pool, Array, Mapping[str, Array]]:
        """It repeats the choices on record, which another processor might not make again."""
        equations, ridge = pool.equations, self.fit.ridge
        # Points that helped to choose the neurons would flatter a small ridge.
        if ridge is None and self.seen_share < _ALL_SEEN:
            equations -= NormalEquations.of(pool.validation)
        lambdas = penalties(
            _SELECTION_RIDGE if ridge is None else ridge, equations.energies, pool.energy
        )
        places = begun = np.asarray(kept.get("choices", ()), np.int64)
        # A neuron comes from the pool of the narrowest network that has it, so widths stay nested.
        stages = {
            self.pool_size(end): end for end in [*(s // 4 for s in _POOLS if s // 4 < count), count]
        }
        for size, end in stages.items():
            if end > len(places):
                centre = pool.own[:size] * (self.own_share(size) * (ridge is None))
                places = select(
                    equations.first(size),
                    end,
                    lambdas[:size],
                    centre,
                    self.has_bias,
                    places.tolist(),
                )
        places = places[:count]
        return pool.take(places), places, {"choices": places} if count > len(begun) else {}

    def fits(
        self, pool: Pool, neurons: Neurons, widths: list[int], targets: Targets
    ) -> dict[int, Fit]:
        """An atom keeps its weight if it never fires on the points, or if no atom is left out."""
        fits = super().fits(pool, neurons, widths, targets)
        if self.atoms is None or self.fit.ridge is not None or self.problem.target:
            return fits
        for width, fit in fits.items():
            is_whole = width == self.atoms.count
            keeps = (pool.equations.energies[:width, None] == 0) | is_whole
            weights = np.where(keeps, pool.own[:width], fit.weights)
            fits[width] = fit._replace(weights=weights, bias=fit.bias * (not is_whole))
        return fits
