"""How the mathematics describes its work, without knowing what will run it."""

from collections.abc import Callable
from operator import add
from typing import Any, Protocol


class Tasks(Protocol):
    """A graph in the making."""

    def add(self, stage: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add a call of a part's own method, or of a plain function, named for the dashboard.

        What this returns stands for the result in later arguments, alone or in a list.
        """


def add_sum(tasks: Tasks, stage: str, terms: list[Any]) -> Any:
    """A tree, so that few of the large terms are alive at once."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    halves = (add_sum(tasks, stage, each) for each in (terms[:half], terms[half:]))
    return tasks.add(stage, add, *halves)
