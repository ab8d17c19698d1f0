"""Turn cases into problems. Whatever can be wrong with one is found here, before any work."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ridgemc.arrays import Array
from ridgemc.errors import InputError, located
from ridgemc.folder import Folder
from ridgemc.inputs import InputSet, InputsSpec
from ridgemc.inputs.generated import BoxSpec
from ridgemc.inputs.matching import ColumnMatcher
from ridgemc.measures import Measure
from ridgemc.measures.discrete import Discrete
from ridgemc.measures.estimates import check_reference
from ridgemc.measures.sequence import Sequences, check_held
from ridgemc.networks.activations import Activation, as_activation
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.study import overlap
from ridgemc.study.case import MAX_FITTED, Case
from ridgemc.study.facts import Facts, examine
from ridgemc.study.probe import Probe
from ridgemc.study.problem import Fitting, Problem

_MAX_FIT_VALUES = 2**28

Built = TypeVar("Built")


class Builder:
    """The cases of a sweep share whatever measures, inputs and bases they have in common."""

    def __init__(self, folder: Folder, largest_width: int) -> None:
        self.folder = folder
        self._largest_width = largest_width
        self._columns = ColumnMatcher(folder)
        self._built: dict[Hashable, Any] = {}
        self._of_last_case: dict[Hashable, Any] = {}
        self._checked: dict[Hashable, Any] = {}

    def problem(self, case: Case, basis: Array | None) -> tuple[Problem, Array | None]:
        """The problem, and the basis that its draws depend on: the given one, or a new one."""
        self._of_last_case = {}
        with located("activation"):
            activation = self._activation(case)
        with located("measure"):
            measure = self._measure(case)
            measure.check(activation)
            if case.sampler != "iid":
                measure = self._once(("nets", _measure_key(case)), measure.for_nets)
        with located("inputs"):
            inputs = self._inputs(case, Purpose.INPUTS, measure)
            self._columns.admit(inputs)
        with located("fit"):
            fitting = self._fitting(case, measure, inputs)
        if basis is None:
            key = "basis", _measure_key(case), _inputs_key(case, Purpose.INPUTS, measure)
            basis = self._once(key, lambda: _basis(measure, inputs))
        if basis is not None:
            measure = measure.in_basis(basis)
        sequences = Sequences(measure, case.sampler, Stream(case.seed, (Purpose.NEURONS,)))
        problem = Problem(
            sequences, inputs, activation, case.precision, case.device, fitting, case.search_sup
        )
        problem = replace(problem, signs=case.random_signs and problem.is_independent)
        if problem.dtype == "float32" and not Probe(problem).suits_single_precision():
            problem = replace(problem, precision="float64")
        return problem, basis

    def examined(self, case: Case, basis: Array | None) -> tuple[Problem, Array | None, Facts]:
        """As `problem`, with all that needs checking and recording only once."""
        with self._identified(case):
            problem, basis = self.problem(case, basis)
            with located("widths"):
                _check_widths(problem, self._largest_width)
            probe = Probe(problem)
            probe.check()
            with located("activation"):
                problem.activation.check(probe.arguments)
            facts = examine(problem, probe)
        key = _measure_key(case), str(case.activation), case.inputs.model_dump_json()
        with located("measure"):
            self._check_once(
                key, lambda: check_reference(problem.measure, probe.x, problem.activation)
            )
        if case.search_sup:
            with located("search_sup"):
                _check_searchable(problem, self._largest_width)
        if fitting := problem.fitting:
            sets = (_inputs_key(case, each, problem.measure) for each in _SETS)
            with located("fit"):
                facts.stored["fit_overlap"] = self._check_once(
                    tuple(sets), lambda: overlap.count_shared(fitting.points, problem.inputs)
                )
        return problem, basis, facts

    def forget_earlier_cases(self) -> None:
        self._built = dict(self._of_last_case)

    def _once(self, key: Hashable, build: Callable[[], Built]) -> Built:
        if key not in self._built:
            self._built[key] = build()
        built: Built = self._built[key]
        self._of_last_case[key] = built
        return built

    def _check_once(self, key: Hashable, check: Callable[[], Built]) -> Built:
        if key not in self._checked:
            self._checked[key] = check()
        found: Built = self._checked[key]
        return found

    @contextmanager
    def _identified(self, case: Case) -> Iterator[None]:
        """Put the case's Python objects on record, as they are before and after some use."""
        objects: dict[str, object] = {}
        with located("activation"):
            if not (activation := self._activation(case)).built_in:
                objects[_root_name("activation", case.activation)] = activation
        with located("measure"):
            if case.measure.runs_python:
                objects[_root_name("measure", _measure_key(case))] = self._measure(case)
        with self.folder.identifying(objects):
            yield

    def _activation(self, case: Case) -> Activation:
        def build() -> Activation:
            named = case.activation
            activation = as_activation(
                self.folder.function(named) if isinstance(named, str) else named
            )
            # A copy has cached nothing, and a user's function may have changed since its last use.
            return activation if activation.built_in else replace(activation)

        return self._once(str(case.activation), build)

    def _measure(self, case: Case) -> Measure:
        return self._once(_measure_key(case), lambda: case.measure.build(self.folder))

    def _inputs(self, case: Case, purpose: Purpose, measure: Measure) -> InputSet:
        spec, stream = _spec(case, purpose), Stream(case.seed, (purpose,))
        key = _inputs_key(case, purpose, measure)
        return self._once(key, lambda: spec.build(measure.inputs, stream, self.folder))

    def _fitting(self, case: Case, measure: Measure, inputs: InputSet) -> Fitting | None:
        if case.fit is None:
            return None
        # Read even where no fit needs them, so that their file is checked and on record.
        points = self._columns.matched(self._inputs(case, Purpose.FIT_POINTS, measure), inputs)
        per_point = points.dim + measure.outputs.dim
        if points.count * per_point > _MAX_FIT_VALUES:
            raise InputError(f"lower the number of points to {_MAX_FIT_VALUES // per_point:,}")
        if case.method == "sample":
            return None
        pool, is_every_atom = None, False
        if case.method == "greedy":
            pool = case.fit.pool
            if isinstance(measure, Discrete) and measure.count <= MAX_FITTED:
                pool, is_every_atom = measure.count, True
        # Greedy chooses its neurons without the validation points, so it can spare only some.
        stream = Stream(0, (Purpose.VALIDATION,))
        validation = self._once(
            ("validation", case.method, _inputs_key(case, Purpose.FIT_POINTS, measure)),
            lambda: overlap.validation_points(points, 0.2 if pool else 1, stream),
        )
        return Fitting(points, validation, case.fit.ridge, pool, is_every_atom)


_SETS = (Purpose.INPUTS, Purpose.FIT_POINTS)


def _spec(case: Case, purpose: Purpose) -> InputsSpec:
    spec = case.inputs if purpose == Purpose.INPUTS else case.fit
    assert spec is not None
    return spec


def _measure_key(case: Case) -> str:
    return case.measure.model_dump_json()


def _inputs_key(case: Case, purpose: Purpose, measure: Measure) -> Hashable:
    spec, space = _spec(case, purpose), measure.inputs
    weights = None if space.weights is None else hash(space.weights.tobytes())
    seed = case.seed if isinstance(spec, BoxSpec) else None
    keys = spec.model_dump_json(exclude={"ridge", "pool"})
    return purpose, keys, seed, space.dim, space.grid, weights


def _root_name(role: str, spec: object) -> str:
    """A sweep may hold several objects in one role."""
    return (
        f"{role}#{hashlib.sha256(spec.encode()).hexdigest()[:8]}" if isinstance(spec, str) else role
    )


def _basis(measure: Measure, inputs: InputSet) -> Array | None:
    span = inputs.span()
    return None if span is None else measure.find_basis(span)


def _check_widths(problem: Problem, width: int) -> None:
    if (fitting := problem.fitting) is None:
        return
    if width > MAX_FITTED:
        raise InputError(f"refit and greedy are limited to {MAX_FITTED:,} neurons")
    if fitting.pool and width > fitting.pool and not fitting.is_every_atom:
        raise InputError(f"greedy cannot choose {width} neurons from fit.pool = {fitting.pool}")
    check_held(problem.measure, problem.sizes.gram_size(width))


def _check_searchable(problem: Problem, width: int) -> None:
    measure, x = problem.measure, problem.inputs.rows(0, 1)
    check_held(measure, width)
    problem.activation.slope(x)
    if measure.is_estimated:
        raise InputError("the reference is only estimated, so a search would find its noise")
    measure.reference_gradient(x, problem.activation, np.ones((1, measure.outputs.dim)))
