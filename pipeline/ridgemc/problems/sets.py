"""The measured inputs and the fitting points of a case, with its target on them."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from ridgemc.common.folder import Folder
from ridgemc.errors import InputError, located
from ridgemc.inputs import InputSet, InputsSpec
from ridgemc.inputs.grid import Grid
from ridgemc.inputs.matching import ColumnMatcher
from ridgemc.networks.spaces import Space
from ridgemc.problems import overlap
from ridgemc.problems.problem import FitData
from ridgemc.problems.settings import FitSpec, Settings
from ridgemc.problems.shared import Shared
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.targets.base import FEWEST_ROWS, Target
from ridgemc.targets.function import Function
from ridgemc.targets.spec import TargetSpec


class Sets(NamedTuple):
    inputs: InputSet
    key: Hashable  # equal for equal inputs
    fit: FitData | None
    target: Target | None


class SetBuilder:
    def __init__(self, folder: Folder, once: Shared) -> None:
        self._folder, self._once, self._columns = folder, once, ColumnMatcher(folder)

    def of(self, settings: Settings, space: Space | None, needs_fit: bool) -> Sets:
        """`space` is the measure's, unless Γ is to be computed from the fitting points."""
        uses_fit = needs_fit or space is None
        if settings.target and settings.target.is_data:
            with located("target"):
                return self._of_data(settings, settings.target, space, uses_fit)
        assert settings.inputs is not None
        space = space or self._own_space(settings.inputs, settings.target)
        with located("inputs"):
            key, inputs = self._built(settings.inputs, space, settings.seed, Purpose.INPUTS)
            self._columns.admit(inputs)
        target = self._function(settings.target, space, key, inputs) if settings.target else None
        if not isinstance(spec := settings.fit, FitSpec):
            return Sets(inputs, key, None, target)
        with located("fit"):
            # Even where no method needs them, so that their file is checked and on record.
            fit_key, points = self._built(spec, space, settings.seed, Purpose.FIT_POINTS)
            points = self._columns.matched(points, inputs)
            if not uses_fit:
                return Sets(inputs, key, None, target)
            if target and isinstance(inputs, Grid):
                points = inputs.alike(points)
            if target and points.count < FEWEST_ROWS:
                raise InputError(f"too few points: a target needs at least {FEWEST_ROWS}")
            shared = self._once((key, fit_key), partial(overlap.count_shared, points, inputs))
        if target:
            with located("target"):
                self._once((target, fit_key), partial(target.check, points))
        return Sets(inputs, key, FitData(points, spec.ridge, spec.pool, shared), target)

    def _of_data(
        self, settings: Settings, spec: TargetSpec, space: Space | None, uses_fit: bool
    ) -> Sets:
        data_key = spec.model_dump_json(exclude={"tolerance", "held_out"})
        data = self._once(data_key, partial(spec.data, self._folder))
        if space and space.dim != data.inputs.dim:
            raise InputError(
                f"x has {data.inputs.dim} columns, but the measure has dimension {space.dim}"
            )
        key, stream = (
            (data_key, spec.held_out, settings.seed),
            Stream(settings.seed, (Purpose.HELD_OUT,)),
        )
        inputs, points = self._once(key, partial(data.split, spec.held_out, stream))
        if not (uses_fit and settings.fit):
            return Sets(inputs, key, None, data)
        return Sets(inputs, key, FitData(points, settings.fit.ridge, settings.fit.pool), data)

    def _own_space(self, spec: InputsSpec, target: TargetSpec | None) -> Space:
        with located("inputs"):
            space = self._once(
                ("space", spec.model_dump_json()), partial(spec.own_space, self._folder)
            )
            if space is None:
                raise InputError(f"{spec.kind} inputs need a measure to tell their dimension")
        with located("target"):
            return target.input_space(space, self._folder) if target else space

    def _function(
        self, spec: TargetSpec, space: Space, key: Hashable, inputs: InputSet
    ) -> Function:
        def build() -> Function:
            function = spec.on_set(space, inputs, self._folder)
            function.check(inputs)
            return function

        with located("target"):
            return self._once((spec.model_dump_json(exclude={"tolerance"}), key), build)

    def _built(
        self, spec: InputsSpec, space: Space, seed: int, purpose: Purpose
    ) -> tuple[Hashable, InputSet]:
        weights = None if space.weights is None else hash(space.weights.tobytes())
        keys = spec.model_dump_json(exclude={"ridge", "pool"})
        key = purpose, keys, seed if spec.is_generated else None, space.dim, space.grid, weights
        stream = Stream(seed, (purpose,))
        return key, self._once(key, partial(spec.build, space, stream, self._folder))
