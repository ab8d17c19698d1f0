"""What methods and metrics have in common."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ridgemc.common.arrays import Array
from ridgemc.common.spec import Spec
from ridgemc.problems.costs import Costs, Timings
from ridgemc.problems.problem import Problem
from ridgemc.store.variables import Variable


class Part:
    """Made for each case, and sent to the workers with its problem."""

    Keys: ClassVar[type[Spec]] = Spec  # its own keys at the top of a workflow, with defaults
    variables: ClassVar[Mapping[str, Variable]] = {}  # what it stores

    def __init__(self, problem: Problem, timings: Timings, keys: Any) -> None:
        self.problem, self.timings, self.keys = problem, timings, keys

    def check(self, width: int) -> None:
        """Raise an InputError if it cannot work on this problem, up to this width."""

    def costs(self, widths: Sequence[int]) -> Costs:
        return Costs()

    def case_values(self, widths: Array, stored: Mapping[str, Array]) -> dict[str, Any]:
        """Those of its variables that need no trial. `stored` is what earlier runs left."""
        return {}
