"""What the cases of a sweep have in common, built once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Built = TypeVar("Built")


class Shared:
    def __init__(self) -> None:
        self._built: dict[Hashable, Any] = {}
        self._of_last_case: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, build: Callable[[], Built]) -> Built:
        if key not in self._built:
            self._built[key] = build()
        built: Built = self._built[key]
        self._of_last_case[key] = built
        return built

    def begin_case(self) -> None:
        self._of_last_case = {}

    def forget_earlier_cases(self) -> None:
        self._built = dict(self._of_last_case)
