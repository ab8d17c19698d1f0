"""One case: a workflow with one value chosen for each swept key."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import create_model, model_validator

from ridgemc.common.spec import Spec, fold_case, folded_keys, name_in
from ridgemc.methods import METHODS, Method
from ridgemc.metrics import METRICS, Metric
from ridgemc.problems.parts import Part
from ridgemc.problems.problem import Needs
from ridgemc.problems.settings import Settings
from ridgemc.sampling import SAMPLERS


class Case(Settings):
    """`case_model` adds the keys of every method and metric, so that a sweep can mix them."""

    method: Annotated[str, name_in(METHODS)] = "sample"

    @model_validator(mode="before")
    @classmethod
    def _with_fit_table(cls, table: Mapping[str, Any]) -> Mapping[str, Any]:
        folded = folded_keys(table)
        has_target, has_measure = (folded.get(key) is not None for key in ("target", "measure"))
        if own := getattr(folded.get("measure"), "activation", None):
            folded.setdefault("activation", own)
        if has_target and has_measure:
            folded.setdefault("method", "refit")
        method = METHODS.get(str(fold_case(folded.get("method"))))
        needs_fit = (method and method.needs_fit) or (has_target and not has_measure)
        return folded | {"fit": {}} if needs_fit and folded.get("fit") is None else folded

    @property
    def method_class(self) -> type[Method]:
        return METHODS[self.method]

    @property
    def metric_classes(self) -> dict[str, type[Metric]]:
        """Those that apply to this case, by name."""
        is_independent = SAMPLERS[self.sampler].is_independent and self.method_class.keeps_draws
        found = {
            name: metric
            for name, metric in METRICS.items()
            if metric.applies(self.keys_of(metric), is_independent)
            and (self.target or not metric.needs_target)
        }
        replaced = {metric.replaces for metric in found.values()}
        return {name: metric for name, metric in found.items() if metric not in replaced}

    @property
    def needs(self) -> Needs:
        signs = any(metric.needs_signs for metric in self.metric_classes.values())
        return Needs(self.method_class.keeps_draws, self.method_class.needs_fit, signs)

    @property
    def outside_classes(self) -> dict[str, type]:
        """Those of its sampler, method and metrics that are not ridgemc's own, by name."""
        classes = {self.sampler: SAMPLERS[self.sampler], self.method: self.method_class}
        return {
            name: each
            for name, each in (classes | self.metric_classes).items()
            if _is_outside(each)
        }

    def keys_of(self, part: type[Part]) -> Spec:
        return part.Keys.model_construct(
            **{key: getattr(self, key) for key in part.Keys.model_fields}
        )

    def table(self) -> dict[str, Any]:
        """With defaults filled in, but not those of classes that merely happen to be registered."""
        used = {self.method_class, *self.metric_classes.values()}
        idle = {key for part in _parts() if _is_outside(part) for key in part.Keys.model_fields}
        idle -= {key for part in used for key in part.Keys.model_fields} | self.model_fields_set
        return self.model_dump(exclude_none=True, exclude=idle)


def case_model() -> type[Case]:
    return _with_keys(tuple(dict.fromkeys(part.Keys for part in _parts() if part.Keys is not Spec)))


@cache
def _with_keys(tables: tuple[type[Spec], ...]) -> type[Case]:
    # A table that extends another stands for both.
    bases: list[Any] = [
        each for each in tables if not any(each in other.__mro__[1:] for other in tables)
    ]
    return create_model("Case", __base__=(Case, *bases))


def _parts() -> list[type[Part]]:
    return [*METHODS.values(), *METRICS.values()]


def _is_outside(kind: type) -> bool:
    return not kind.__module__.startswith("ridgemc.")
