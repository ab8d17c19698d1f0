"""Turn settings into problems, and check them."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.errors import InputError, located
from ridgemc.inputs import InputSet
from ridgemc.inputs.matching import ColumnMatcher
from ridgemc.measures import Measure
from ridgemc.measures.estimates import check_reference
from ridgemc.measures.sequence import Sequences
from ridgemc.networks.activations import Activation, as_activation
from ridgemc.problems import fingerprint, overlap
from ridgemc.problems.probe import Probe
from ridgemc.problems.problem import FitData, Needs, Problem
from ridgemc.problems.settings import Settings
from ridgemc.sampling import SAMPLERS
from ridgemc.sampling.streams import Purpose, Stream

_MAX_FIT_VALUES = 2**28
_PURPOSES = {"inputs": Purpose.INPUTS, "fit": Purpose.FIT_POINTS}

Built = TypeVar("Built")


class Builder:
    """The cases of a sweep share the measures, inputs, bases and checks they have in common."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._columns = ColumnMatcher(folder)
        self._built: dict[Hashable, Any] = {}
        self._of_last_case: dict[Hashable, Any] = {}
        self._references_checked: set[Hashable] = set()

    def problem(
        self, settings: Settings, needs: Needs, basis: Array | None
    ) -> tuple[Problem, Array | None]:
        """The problem, and the basis that its draws depend on: the given one, or a new one."""
        self._of_last_case = {}
        activation, measure = self._activation(settings), self._measure(settings)
        measure_key, sampler = settings.measure.model_dump_json(), SAMPLERS[settings.sampler]
        with located("measure"):
            measure.check(activation)
        if not sampler.is_independent:
            measure = self._once(("qmc", measure_key), measure.for_qmc)
        with located("inputs"):
            inputs = self._inputs(settings, "inputs", measure)
            self._columns.admit(inputs)
        with located("fit"):
            # Even where no method needs them, so that their file is checked and on record.
            fit = self._fit(settings, measure, inputs)
            fit = self._with_overlap(settings, measure, inputs, fit) if fit and needs.fit else None
        if basis is None:
            key = "basis", measure_key, _inputs_key(settings, "inputs", measure)
            basis = self._once(key, lambda: _basis(measure, inputs))
        drawn = measure if basis is None else measure.in_basis(basis)
        sequences = Sequences(drawn, sampler, Stream(settings.seed, (Purpose.NEURONS,)))
        how = settings.precision, settings.device, needs, fit
        problem = Problem(sequences, inputs, activation, *how)
        if problem.dtype == "float32" and not Probe(problem).suits_single_precision():
            problem = replace(problem, precision="float64")
        return problem, basis

    def checked_values(self, settings: Settings, problem: Problem) -> dict[str, Any]:
        """Refuse a problem whose numbers would be wrong. Returns what the store says of it."""
        measure, activation, probe = problem.measure, problem.activation, Probe(problem)
        probe.check()
        with located("activation"):
            activation.check(probe.arguments)
        values = {
            "draw_fingerprint": fingerprint.of_first_draws(problem),
            "code_fingerprint": fingerprint.of_users_functions(problem, probe.arguments),
            "total_variation": measure.total_variation,
            "rounding_error": probe.rounding_error(problem.dtype),
            "input_dim": problem.inputs.dim,
            "input_count": problem.inputs.count,
            "law": measure.law,
        }
        self._check_reference(settings, problem, "inputs", problem.inputs)
        if problem.fit:
            self._check_reference(settings, problem, "fit", problem.fit.points)
            values["fit_overlap"] = problem.fit.overlap
        return values

    def python_objects(self, settings: Settings) -> dict[str, object]:
        """What no key and no file describes in full, by a name that is its own in a sweep."""
        objects: dict[str, object] = {}
        if not (activation := self._activation(settings)).built_in:
            objects[f"activation#{_digest(settings, 'activation')}"] = activation
        if settings.measure.runs_python:
            objects[f"measure#{_digest(settings, 'measure')}"] = self._measure(settings)
        return objects

    def forget_earlier_cases(self) -> None:
        self._built = dict(self._of_last_case)

    def _check_reference(
        self, settings: Settings, problem: Problem, table: str, points: InputSet
    ) -> None:
        key = settings.model_dump_json(include={"measure", "activation", "inputs", table})
        if key not in self._references_checked:
            where = "fitting points" if table == "fit" else "measured inputs"
            with located("measure"):
                check_reference(
                    problem.measure, lambda: points.scattered(128), problem.activation, where
                )
            self._references_checked.add(key)

    def _once(self, key: Hashable, build: Callable[[], Built]) -> Built:
        if key not in self._built:
            self._built[key] = build()
        built: Built = self._built[key]
        self._of_last_case[key] = built
        return built

    def _activation(self, settings: Settings) -> Activation:
        def build() -> Activation:
            named = settings.activation
            found = as_activation(self.folder.function(named) if isinstance(named, str) else named)
            # A copy has cached nothing, and a user's function may have changed since its last use.
            return found if found.built_in else replace(found)

        with located("activation"):
            return self._once(settings.activation, build)

    def _measure(self, settings: Settings) -> Measure:
        spec = settings.measure
        with located("measure"):
            return self._once(spec.model_dump_json(), lambda: spec.build(self.folder))

    def _inputs(self, settings: Settings, table: str, measure: Measure) -> InputSet:
        spec, stream = getattr(settings, table), Stream(settings.seed, (_PURPOSES[table],))
        key = _inputs_key(settings, table, measure)
        inputs: InputSet = self._once(key, lambda: spec.build(measure.inputs, stream, self.folder))
        return inputs

    def _fit(self, settings: Settings, measure: Measure, inputs: InputSet) -> FitData | None:
        if settings.fit is None:
            return None
        points = self._columns.matched(self._inputs(settings, "fit", measure), inputs)
        per_point = points.dim + measure.outputs.dim
        if points.count * per_point > _MAX_FIT_VALUES:
            raise InputError(f"lower the number of points to {_MAX_FIT_VALUES // per_point:,}")
        return FitData(points, settings.fit.ridge, settings.fit.pool)

    def _with_overlap(
        self, settings: Settings, measure: Measure, inputs: InputSet, fit: FitData
    ) -> FitData:
        sets = tuple(_inputs_key(settings, table, measure) for table in _PURPOSES)
        shared = self._once(sets, lambda: overlap.count_shared(fit.points, inputs))
        return fit._replace(overlap=shared)


def _inputs_key(settings: Settings, table: str, measure: Measure) -> Hashable:
    spec, space = getattr(settings, table), measure.inputs
    weights = None if space.weights is None else hash(space.weights.tobytes())
    seed = settings.seed if spec.is_generated else None
    keys = spec.model_dump_json(exclude={"ridge", "pool"})
    return table, keys, seed, space.dim, space.grid, weights


def _digest(settings: Settings, key: str) -> str:
    """Without defaults, so that it stays the same when a table gains keys."""
    text = settings.model_dump_json(include={key}, exclude_defaults=True)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _basis(measure: Measure, inputs: InputSet) -> Array | None:
    span = inputs.span()
    return None if span is None else measure.find_basis(span)
