"""What every metric offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import RunError
from ridgemc.problems.blocks import Errors
from ridgemc.problems.parts import Part
from ridgemc.store.variables import CELL

Statistic: TypeAlias = dict[str, Array]  # saved by these names while a trial is under way


class Metric(Part, ABC):
    """A statistic over the blocks of inputs: chunk each block, combine in order, finalise."""

    needs_signs: ClassVar[bool] = False  # `Errors.signed_squares`
    needs_target: ClassVar[bool] = False
    replaces: ClassVar[type | None] = None  # a metric whose work it includes

    @classmethod
    def applies(cls, keys: Any, is_independent: bool) -> bool:
        """Whether a case has it, given its `Keys` and whether networks are independent draws."""
        return True

    @abstractmethod
    def chunk(self, errors: Errors) -> Statistic:
        """Finite arrays whose first axis is the widths."""

    @abstractmethod
    def combine(self, earlier: Statistic, later: Statistic) -> Statistic:
        """Here and in `finalise` the arrays start with the axes (trials, widths)."""

    def finalise(self, total: Statistic, widths: Array) -> dict[str, Any]:
        """The values of its variables. One that has no trials takes a single number."""
        return total

    def check_values(self, values: Any, axes: tuple[int, ...]) -> None:
        """Refuse what NumPy would silently spread over the trials or the widths."""
        own = type(self).__name__
        if not isinstance(values, dict):
            raise RunError(f"{own} must return a dict of values, not {values!r:.60}")
        for name, value in values.items():
            if name not in self.variables:
                raise RunError(f"{own} returned {name!r}, which is not among its variables")
            dims, shape = self.variables[name].dims, np.shape(value)
            if dims[:2] == CELL and shape[: len(shape) + len(CELL) - len(dims)] != axes:
                raise RunError(f"{own}: {name} must have the shape {axes}, not {shape}")


class Work(NamedTuple):
    """One task: a call of the metric's own method."""

    stage: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    seconds: float  # an estimate


class Share(NamedTuple):
    """In place of tasks: asks for what stands for a large value in the arguments of many."""

    value: object


Rounds: TypeAlias = Generator[list[Work] | Share, Any, dict[str, Array]]


class FollowUp(Metric):
    """A metric that goes on once a trial has met all inputs, with work that may ask for more."""

    is_open_ended: ClassVar[bool] = False  # whether its costs are only the least that it takes

    def chunk(self, errors: Errors) -> Statistic:
        return {}

    def combine(self, earlier: Statistic, later: Statistic) -> Statistic:
        return earlier

    def finalise(self, total: Statistic, widths: Array) -> dict[str, Any]:
        return {}

    @abstractmethod
    def rounds(self, networks: Any, widths: Sequence[int], total: Statistic) -> Rounds:
        """For one trial, on the driver: yield tasks, get their results, and at last return values.

        Arrays here start with the widths. In a task's arguments, `networks` becomes the `Networks`.
        """

    def pieces(
        self, trial: int, networks: Any, widths: Sequence[int], total: Statistic
    ) -> Iterator[tuple[Sequence[int], Rounds]]:
        """Widths with their rounds. Each piece is stored as soon as it ends."""
        yield widths, self.rounds(networks, widths, total)
