"""Turn settings into problems, and check them."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.errors import located
from ridgemc.inputs import InputSet
from ridgemc.inputs.matching import check_names
from ridgemc.measures import Measure
from ridgemc.measures.estimates import check_reference
from ridgemc.measures.sequence import Sequences
from ridgemc.networks.activations import Activation, as_activation
from ridgemc.problems import fingerprint
from ridgemc.problems.probe import Probe
from ridgemc.problems.problem import Needs, Problem
from ridgemc.problems.sets import SetBuilder, Sets
from ridgemc.problems.settings import Settings
from ridgemc.problems.shared import Shared
from ridgemc.sampling import SAMPLERS
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.store.records import CaseRecords
from ridgemc.targets import given_measure
from ridgemc.targets.representation import Representation
from ridgemc.targets.solver import Solver


class Builder:
    """The cases of a sweep share the measures, inputs, bases and checks they have in common."""

    def __init__(self, folder: Folder, needs_fit: bool = False) -> None:
        """With `needs_fit`, problems have their fitting points whatever the method."""
        self.folder, self._once, self._needs_fit = folder, Shared(), needs_fit
        self._sets = SetBuilder(folder, self._once)
        self._references_checked: set[Hashable] = set()

    def problem(
        self, settings: Settings, needs: Needs, records: CaseRecords
    ) -> tuple[Problem, Array | None]:
        """The problem, and any basis that its draws depend on and that is not on record yet."""
        self._once.begin_case()
        activation, sampler = self._activation(settings), SAMPLERS[settings.sampler]
        measure = self.given_measure(settings)
        key, solver = settings.model_dump_json(include={"measure", "activation"}), None
        key, names = (key, measure.input_names) if measure else ("", ())
        with located("measure"):
            if measure:
                measure = self._once(("under", key), partial(measure.under, activation))
                measure.check(activation)
        sets = self._sets.of(
            settings, measure.inputs if measure else None, needs.fit or self._needs_fit
        )
        for table, points in (("inputs", sets.inputs), ("fit", sets.fit and sets.fit.points)):
            if measure and points:
                with located(table):
                    check_names(points, names)
        if measure is None:
            measure, solver = self._computed_measure(settings, sets, activation, records)
        if not sampler.is_independent:
            measure = self._once(("qmc", key), measure.for_qmc) if key else measure.for_qmc()
        if key and sets.target:
            with located("measure"):
                measure = given_measure.suited(measure, sets.target)
        basis = kept = records.read("basis").get("basis")
        if kept is None and not sets.target:
            basis = self._once(("basis", key, sets.key), partial(_basis, measure, sets.inputs))
        drawn = measure if basis is None else measure.in_basis(basis)
        sequences = Sequences(drawn, sampler, Stream(settings.seed, (Purpose.NEURONS,)))
        how = settings.precision, settings.device, needs, sets.fit, sets.target, solver
        problem = Problem(sequences, sets.inputs, activation, *how)
        if problem.dtype == "float32" and not Probe(problem).suits_single_precision():
            problem = replace(problem, precision="float64")
        return problem, basis if kept is None else None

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
            objects["activation"] = activation
        if settings.measure and settings.measure.runs_python:
            objects["measure"] = self.given_measure(settings)
        if settings.target and not settings.target.is_data:
            with located("target"):
                objects["target"] = settings.target.callable_in(self.folder)
        return {f"{key}#{settings.digest({key})[:8]}": each for key, each in objects.items()}

    def given_measure(self, settings: Settings) -> Measure | None:
        if (spec := settings.measure) is None:
            return None
        with located("measure"):
            return self._once(spec.model_dump_json(), lambda: spec.build(self.folder))

    def forget_earlier_cases(self) -> None:
        self._once.forget_earlier_cases()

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

    def _activation(self, settings: Settings) -> Activation:
        def build() -> Activation:
            named = settings.activation
            found = as_activation(self.folder.function(named) if isinstance(named, str) else named)
            # A copy has cached nothing, and a user's function may have changed since its last use.
            return found if found.built_in else replace(found)

        with located("activation"):
            return self._once(settings.activation, build)

    def _computed_measure(
        self, settings: Settings, sets: Sets, activation: Activation, records: CaseRecords
    ) -> tuple[Measure, Solver | None]:
        """Γ if it is on record, or else a stand-in and what will compute it."""
        assert settings.target is not None
        assert sets.target is not None
        assert sets.fit is not None
        if record := records.shared.read(settings.measure_record):
            return Representation(record), None
        stream, tolerance = (
            Stream(settings.seed, (Purpose.REPRESENTATION,)),
            settings.target.tolerance,
        )
        solver = Solver(sets.target, sets.fit.points, activation, tolerance, stream)
        return Representation(solver.stand_in()), solver


def _basis(measure: Measure, inputs: InputSet) -> Array | None:
    span = inputs.span()
    return None if span is None else measure.find_basis(span)
