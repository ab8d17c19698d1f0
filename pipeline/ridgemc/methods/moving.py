"""The search for good places of neurons: add, move, trade and drop them."""

from __future__ import annotations

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.measures import Measure
from ridgemc.networks.activations import Activation
from ridgemc.optimize.lasso import Lasso
from ridgemc.optimize.least_squares import squared_lengths
from ridgemc.optimize.projection import Projection, State
from ridgemc.targets import candidates
from ridgemc.targets.model import Model, Samples

_MOST_FOR_NEWTON = 1200  # parameters
_PROPOSALS, _LEVELLINGS = 384, 10


class Found(NamedTuple):
    model: Model
    residuals: Array  # on the validation rows

    @property
    def width(self) -> int:
        return len(self.model.atoms.c)

    @property
    def error(self) -> float:
        return math.sqrt(squared_lengths(self.residuals).mean())


def rows_for(width: int, dim: int) -> int:
    """How many rows so many neurons are fitted to, if there are as many."""
    return min(max(2048, 8 * width * (dim + 1)), 2**15)


def takes_newton(width: int, dim: int) -> bool:
    return width * (dim + 1) <= _MOST_FOR_NEWTON


class Mover:
    """Inputs and targets have a size near 1, and the training rows are in random order.

    `pool` has places that may be added, the most promising first.
    """

    def __init__(
        self,
        training: Samples,
        validation: Samples,
        activation: Activation,
        measure: Measure,
        pool: Array,
    ) -> None:
        self._training, self._validation, self._activation = training, validation, activation
        self._has_bias, self._moves_c = measure.bias is not None, measure.has_inner_bias
        self._pool, self.dim = pool, training.x.shape[1]
        self._weight_size = 0.1**0.5

    def expect_weights(self, places: Array, sizes: Array) -> None:
        """Where rows are few for so many parameters, small outer weights are to stay small."""
        if len(self._training.x) < places.size:
            lengths = np.linalg.norm(places, axis=1) ** self._activation.degree
            self._weight_size = min(self._weight_size, float(np.median(sizes * lengths)) or 1)

    def constant(self) -> Found:
        model = Model.constant(self._training)
        return self._judged(model._replace(bias=model.bias * self._has_bias))

    def at(self, places: Array, error: float) -> Found:
        """`error` is about what they will reach."""
        return self._found(self._projection(len(places), error).at(self._normalised(places)))

    def resized(self, found: Found, width: int, generator: np.random.Generator) -> Found:
        """With neurons added or dropped, and then all moved a little."""
        projection = self._projection(max(width, found.width), found.error)
        places = found.model.places
        if width < found.width:
            state = projection.narrowed(projection.at(places), width)
        else:
            state = projection.widened(places, self._choices(found.model, width, generator), width)
        if takes_newton(width, self.dim):
            return self._found(_stepped(projection, state, 4))
        return self._while_it_validates(projection, state, 8)

    def polished(self, found: Found, rounds: int, generator: np.random.Generator) -> Found:
        """Steps alone end in a poor minimum, so each round trades the least useful neurons."""
        best, idle, width = found, 0, found.width
        if not takes_newton(width, self.dim):
            projection = self._projection(width, found.error)
            moved = self._while_it_validates(
                projection, projection.at(found.model.places), 40 * rounds
            )
            return _better(found, moved)
        if not self._activation.degree:
            # Gentle neurons often fit far better than the steep ones that a greedy choice prefers.
            projection = self._projection(width, found.error / 10)
            starts = (projection.at(found.model.places * factor) for factor in (0.3, 1))
            found = self._found(_lowest(*(_stepped(projection, s, 2 * rounds) for s in starts)))
            best = _better(best, found)
        for _ in range(rounds):
            projection, places = self._projection(width, best.error), found.model.places
            more, before = width + math.ceil(width / 4), projection.at(places)
            wider = projection.widened(places, self._choices(found.model, more, generator), more)
            state = _stepped(
                projection, projection.narrowed(_stepped(projection, wider, 3), width), 6
            )
            found = self._found(
                state if state.loss < before.loss else _stepped(projection, before, 6)
            )
            idle, best = 0 if found.error < 0.97 * best.error else idle + 1, _better(best, found)
            if idle == 3:
                break
        return best

    def levelled(self, found: Found, extra: Samples, goal: float) -> tuple[Found, float]:
        """With its largest error on these and all other rows lowered, to `goal`; and that error.

        As in Lawson's method, each row's weight is multiplied by its error again and again.
        """
        rows = Samples.joined([self._training, self._validation, extra])
        model, weights, damping = found.model, np.ones(len(rows.x)), 1e-2
        best, least, count = found, math.inf, rows_for(found.width, self.dim)
        for turn in range(_LEVELLINGS + 1):
            errors = np.sqrt(squared_lengths(model.residuals(rows, self._activation)))
            if errors.max() < least:
                best, least = self._judged(model), float(errors.max())
            if least <= goal or turn == _LEVELLINGS:
                break
            weights *= errors / errors.mean()
            weights = weights / weights.mean() + 0.05
            chosen, shares = _standing_for_all(weights, count)
            projection = self._projection(found.width, found.error, rows.take(chosen), shares)
            state, projection.damping = projection.at(model.places), damping
            if takes_newton(found.width, self.dim):
                state = _stepped(projection, state, 2)
            else:
                state = projection.quasi_newton(state, 8, lambda _: True)
            model, damping = Model(state.neurons, state.bias, 0), projection.damping
        return best, least

    def _while_it_validates(self, projection: Projection, state: State, steps: int) -> Found:
        best = self._found(state)
        errors = [best.error]

        def goes_on(state: State) -> bool:
            nonlocal best
            best = _better(best, self._found(state))
            errors.append(best.error)
            recent = max(8, len(errors) // 3)
            return len(errors) <= recent or errors[-1] < 0.997 * errors[-recent - 1]

        projection.quasi_newton(state, steps, goes_on)
        return best

    def _choices(self, model: Model, width: int, generator: np.random.Generator) -> Array:
        rows, pool = self._training.take(slice(2048)), self._pool[: max(512, 8 * width)]
        lasso, residuals = Lasso(*rows, self._activation), model.residuals(rows, self._activation)
        count = max(_PROPOSALS, 3 * (width - len(model.places)) - len(pool))
        proposed = candidates.proposed(lasso, model.atoms, residuals, count, generator)
        proposed[:, -1] *= self._moves_c
        return self._normalised(np.vstack([pool, proposed]))

    def _normalised(self, places: Array) -> Array:
        """A ReLU neuron that rarely fires must not get a large weight for a small price."""
        lengths = np.linalg.norm(places, axis=1, keepdims=True) * bool(self._activation.degree)
        return np.asarray(places / np.where(lengths, lengths, 1))

    def _projection(
        self, width: int, error: float, rows: Samples | None = None, weights: Array | None = None
    ) -> Projection:
        """The ridge is that of weights of the usual size, under noise as large as the error."""
        x, y = rows or self._training.take(slice(rows_for(width, self.dim)))
        ridge = (error / self._weight_size) ** 2
        return Projection(x, y, self._activation, self._has_bias, ridge, weights, self._moves_c)

    def _found(self, state: State) -> Found:
        return self._judged(Model(state.neurons, state.bias, 0))

    def _judged(self, model: Model) -> Found:
        return Found(model, model.residuals(self._validation, self._activation))


def _standing_for_all(weights: Array, count: int) -> tuple[Array, Array]:
    """The heaviest rows, and some that carry the weight of all the others; with their weights."""
    heavy = np.argsort(-weights, kind="stable")[: count // 2]
    light = np.setdiff1d(np.arange(min(count, len(weights))), heavy)[: count - len(heavy)]
    others = (weights.sum() - weights[heavy].sum()) / (weights[light].sum() or 1)
    return np.append(heavy, light), np.append(weights[heavy], others * weights[light])


def _stepped(projection: Projection, state: State, steps: int) -> State:
    return _lowest(state, *islice(projection.gauss_newton(state), steps))


def _lowest(*states: State) -> State:
    return min(states, key=lambda each: each.loss)


def _better(first: Found, second: Found) -> Found:
    return second if second.error < first.error else first
