"""A validated workflow: its trials, its widths, and a case for each point of its sweep."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import reduce
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ridgemc.common import dotted
from ridgemc.common.arrays import plain_array, row_labels
from ridgemc.common.labels import CASE
from ridgemc.common.spec import Spec, Whole, fold_case, key_error, read_toml, validated
from ridgemc.errors import InputError, located, suggestion
from ridgemc.measures.sequence import MAX_WIDTH
from ridgemc.workflow.case import Case, case_model
from ridgemc.workflow.sweep import MAX_CASES, checked_entries, checked_table

MAX_TRIALS, MAX_WIDTHS, MAX_CELLS = 10**6, 10**4, 2 * 10**7

Width = Annotated[Whole, Field(ge=1, le=MAX_WIDTH)]
Point = tuple[Any, ...]  # a value for each swept key, or the number of an entry of `[[sweep]]`


class _Doubling(Spec):
    min: Width
    max: Width

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max < self.min:
            raise key_error("max", f"must be at least min = {self.min}")
        return self


def _listed(widths: Any) -> Any:
    if isinstance(widths, Mapping):
        limits = _Doubling.model_validate(widths)
        doublings = (limits.max // limits.min).bit_length()
        return [*(limits.min << step for step in range(doublings)), limits.max]
    if isinstance(widths, np.ndarray | tuple | range):
        return list(widths[: MAX_WIDTHS + 1])
    return widths


class _Extent(Spec):
    trials: Annotated[Whole, Field(ge=1, le=MAX_TRIALS)]
    widths: Annotated[
        list[Width], BeforeValidator(_listed), Field(min_length=1, max_length=MAX_WIDTHS)
    ]
    sweep: Any = {}  # noqa: RUF012  (pydantic copies it)


class Workflow:
    """Takes the keys of a workflow file, with its tables as dicts.

    `measure` may also be a measure, `inputs` and `fit` arrays, and `activation` and `target`
    functions. Paths are relative to `folder`. `sweep` is a dict of values to combine, or a list
    with a dict for each case.
    """

    def __init__(self, folder: str | PathLike[str] = ".", /, **table: Any) -> None:
        self.folder = Path(folder).absolute()
        self.source: Path | None = None
        known = [*_Extent.model_fields, *case_model().model_fields]
        for key in table:
            if fold_case(key) not in known:
                raise InputError(f"{key}: unknown key; {suggestion(key, known)}")
        if callable(table.get("target")):
            table["target"] = {"function": table["target"]}
        for key in table.keys() & {"inputs", "fit"}:
            if isinstance(table[key], list | tuple):
                if any(map(row_labels, table[key][:1])):
                    raise InputError(f"{key}: its rows have names; make a DataFrame of them")
                table[key] = plain_array(table[key], key)
        own = {key: table.pop(key) for key in list(table) if fold_case(key) in _Extent.model_fields}
        extent = validated(_Extent, own)
        self.trials, self.widths = extent.trials, sorted(set(extent.widths))
        is_listed = isinstance(extent.sweep, list | tuple)
        self.entries = checked_entries(extent.sweep) if is_listed else []
        asked = {CASE: list(range(len(self.entries)))} if is_listed else checked_table(extent.sweep)
        self._check_size(math.prod(map(len, asked.values())))

        self._given = {dotted.normalised(str(key)) for key, _ in dotted.leaves(table)}
        self.cases: dict[Point, Case] = {}
        self._settings: dict[Point, dict[str, Any]] = {}
        if is_listed:
            self._add_entries(table)
        else:
            for values in product(*asked.values()):
                self._add_case(table, dict(zip(asked, values, strict=True)))
        # As validation spelled them: "ReLU" has become "relu", and 1e6 an integer.
        self.sweep = {
            key: list(dict.fromkeys(point[axis] for point in self.cases))
            for axis, key in enumerate(asked)
        }

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Workflow:
        return cls.of_file(path, read_toml(Path(path)))

    @classmethod
    def of_file(cls, path: str | PathLike[str], table: Mapping[str, Any]) -> Workflow:
        with located(path):
            workflow = cls(Path(path).parent, **table)
        workflow.source = Path(path)
        return workflow

    def __repr__(self) -> str:
        sizes = f"{len(self.cases)} case(s) × {self.trials} trials × {len(self.widths)} widths"
        return f"<Workflow of {sizes}>"

    @property
    def name(self) -> str:
        return str(self.source or "workflow")

    def resolved(self, sweep: dict[str, list[Any]] | None = None) -> dict[str, Any]:
        """The workflow as a table with every default filled in, from which it can be rebuilt.

        `sweep` is `self.sweep` in another order.
        """
        sweep, extent = sweep or self.sweep, {"trials": self.trials, "widths": self.widths}
        if not self.entries:
            return self.settings(self.cases) | extent | {"sweep": sweep}
        common, entries = dotted.split([self._settings[(number,)] for number in sweep[CASE]])
        return common | extent | {"sweep": entries}

    def settings(self, points: Iterable[Point]) -> dict[str, Any]:
        """What these cases have in common."""
        return dict(reduce(dotted.shared, (self._settings[point] for point in points)))

    def is_default(self, key: str, points: Iterable[Point]) -> bool:
        """Whether leaving out a dotted key would surely change none of these cases."""
        if key in self._given and key.startswith("fit.") and self._may_vary_fit():
            return False
        tables = (self.cases[point].model_dump(exclude_defaults=True) for point in points)
        return not any(key in dotted.flattened(table) for table in tables)

    def describe(self, point: Point) -> str:
        swept = (
            self.entries[point[0]] if self.entries else dict(zip(self.sweep, point, strict=True))
        )
        values = ", ".join(f"{key} = {value!r}" for key, value in swept.items())
        return f"{self.name} ({values or f'sweep.{point[0]}'})" if point else self.name

    def _may_vary_fit(self) -> bool:
        """A key that `[fit]` leaves out follows `[inputs]`, and may then differ between cases."""
        return any(key.startswith("inputs.") for key in self.sweep)

    def _add_entries(self, table: dict[str, Any]) -> None:
        numbers: dict[Hashable, int] = {}
        for number, entry in enumerate(self.entries):
            with located(f"sweep.{number}"):
                case = validated(case_model(), dotted.with_values(table, entry))
                first = numbers.setdefault(dotted.frozen(case.model_dump()), number)
                if first != number:
                    raise InputError(f"this case comes up twice: it equals sweep.{first}")
            self.cases[(number,)], self._settings[(number,)] = case, case.table()

    def _add_case(self, table: dict[str, Any], swept: dict[str, Any]) -> None:
        for key, value in swept.items():
            with located(f"sweep.{key}"):
                table = dotted.with_value(table, key, value)
        case = validated(case_model(), table)
        settings = case.table()
        flat = dotted.flattened(settings)
        for key in swept.keys() - flat.keys():
            raise InputError(f"sweep.{key}: only a key that holds a single value can be swept")
        point = tuple(flat[key] for key in swept)
        if point in self.cases:
            raise InputError(f"sweep: {dict(zip(swept, point, strict=True))} comes up twice")
        self.cases[point], self._settings[point] = case, settings

    def _check_size(self, cases: int) -> None:
        if cases > MAX_CASES:
            raise InputError(f"sweep: it has {cases:,} cases, and the limit is {MAX_CASES:,}")
        if (cells := cases * self.trials * len(self.widths)) > MAX_CELLS:
            raise InputError(
                f"trials: cases × trials × widths is {cells:,}, and the limit is {MAX_CELLS:,}"
            )


def as_workflow(workflow: Workflow | str | PathLike[str]) -> Workflow:
    return workflow if isinstance(workflow, Workflow) else Workflow.load(workflow)
