"""Turn cases into problems. Whatever can be wrong with one is found here, before any work."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ridgemc.arrays import Array
from ridgemc.errors import InputError, located
from ridgemc.folder import Folder
from ridgemc.inputs import InputSet, InputsSpec
from ridgemc.inputs.given import Given
from ridgemc.measures import Measure
from ridgemc.measures.sequence import Sequences, check_held
from ridgemc.networks.activations import Activation, as_activation
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.study.case import MAX_FITTED, Case
from ridgemc.study.fitting import pool_size
from ridgemc.study.problem import Fitting, Problem

_MAX_FIT_VALUES = 2**28

Built = TypeVar("Built")


class Builder:
    """The cases of a sweep share whatever measures, inputs and bases they have in common."""

    def __init__(self, folder: Folder, largest_width: int) -> None:
        self.folder = folder
        self._largest_width = largest_width
        self._built: dict[Hashable, Any] = {}

    def problem(self, case: Case, basis: Array | None = None) -> tuple[Problem, Array | None]:
        """The problem, and the basis that its draws depend on: the given one, or a new one."""
        with located("activation"):
            activation = self._activation(case.activation)
        with located("measure"):
            measure = self._measure(case)
            measure.check(activation)
        with located("inputs"):
            inputs = self._inputs(case.inputs, measure, Stream(case.seed, (Purpose.INPUTS,)))
        if basis is None:
            basis = self._once(("basis", id(measure), id(inputs)), lambda: _basis(measure, inputs))
        if basis is not None:
            measure = measure.in_basis(basis)
        problem = Problem(
            Sequences(measure, case.sampler, Stream(case.seed, (Purpose.NEURONS,))),
            inputs,
            activation,
            case.precision,
            case.device,
            self._fitting(case, measure, inputs),
            case.search_sup,
        )
        self._check_widths(problem)
        if case.search_sup:
            with located("search_sup"):
                _check_searchable(problem, self._largest_width)
        return replace(problem, signs=case.random_signs and problem.is_independent), basis

    def _once(self, key: Hashable, build: Callable[[], Built]) -> Built:
        if key not in self._built:
            self._built[key] = build()
        built: Built = self._built[key]
        return built

    def _activation(self, activation: Activation | str) -> Activation:
        if isinstance(activation, Activation):
            return activation
        return self._once(activation, lambda: as_activation(self.folder.function(activation)))

    def _measure(self, case: Case) -> Measure:
        key = case.measure.model_dump_json()
        measure = self._once(key, lambda: case.measure.build(self.folder))
        return measure if case.sampler == "iid" else self._once((key, "nets"), measure.for_nets)

    def _inputs(self, spec: InputsSpec, measure: Measure, stream: Stream) -> InputSet:
        space = measure.inputs
        weights = None if space.weights is None else space.weights.tobytes()
        key = (
            spec.model_dump_json(exclude={"ridge", "pool"}),
            space.dim,
            space.grid,
            weights,
            stream,
        )
        return self._once(key, lambda: spec.build(space, stream, self.folder))

    def _fitting(self, case: Case, measure: Measure, inputs: InputSet) -> Fitting | None:
        if case.method == "sample" or case.fit is None:
            if case.fit is not None:  # so that its file is checked and on record all the same
                self._fit_points(case.fit, case.seed, measure, inputs)
            return None
        points = self._fit_points(case.fit, case.seed, measure, inputs)
        return Fitting(points, case.method == "greedy", case.fit.ridge, case.fit.pool)

    def _fit_points(
        self, fit: InputsSpec, seed: int, measure: Measure, inputs: InputSet
    ) -> InputSet:
        with located("fit"):
            points = self._inputs(fit, measure, Stream(seed, (Purpose.FIT_POINTS,)))
            per_point = points.dim + measure.outputs.dim
            if points.count * per_point > _MAX_FIT_VALUES:
                raise InputError(f"lower the number of points to {_MAX_FIT_VALUES // per_point:,}")
            if self._once(("overlap", id(points), id(inputs)), lambda: _contains(points, inputs)):
                raise InputError("these points include the inputs on which the error is measured")
        return points

    def _check_widths(self, problem: Problem) -> None:
        fitting, width = problem.fitting, self._largest_width
        if fitting is None:
            return
        with located("widths"):
            if width > MAX_FITTED:
                raise InputError(f"refit and greedy are limited to {MAX_FITTED:,} neurons")
            pool, is_every_atom = pool_size(problem, width)
            if width > pool and not is_every_atom:
                raise InputError(f"greedy cannot choose {width} neurons from fit.pool = {pool}")
            check_held(problem.measure, pool)


def _basis(measure: Measure, inputs: InputSet) -> Array | None:
    span = inputs.span()
    return None if span is None else measure.find_basis(span)


def _contains(points: InputSet, inputs: InputSet) -> bool:
    """Whether the first inputs are all among the points. Real data may share a few by chance."""
    if not isinstance(points, Given):
        return False
    whole_row = np.dtype((np.void, 8 * inputs.dim))
    first = inputs.rows(0, min(inputs.count, 256)).view(whole_row)
    return bool(np.isin(first, points.rows(0, points.count).view(whole_row)).all())


def _check_searchable(problem: Problem, width: int) -> None:
    measure, x = problem.measure, problem.inputs.rows(0, 1)
    check_held(measure, width)
    problem.activation.slope(x)
    if measure.reference(x, problem.activation) is None:
        raise InputError("the reference is only estimated, so a search would find its noise")
    measure.reference_gradient(x, problem.activation, np.ones((1, measure.outputs.dim)))
