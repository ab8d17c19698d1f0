"""Sums whose bits do not depend on how their terms were shared out."""

from typing import Any, Generic, Protocol, Self, TypeVar


class _Addable(Protocol):
    def __add__(self, other: Any, /) -> Self: ...


Term = TypeVar("Term", bound=_Addable)


class PairwiseSum(Generic[Term]):
    """Adds terms along a fixed binary tree.

    Any aligned run of 2^k terms is one subtree. So it can be summed elsewhere and pushed as a
    single term, and the result stays the same to the last bit.
    """

    def __init__(self) -> None:
        self._subtrees: list[Term] = []
        self._count = 0

    def push(self, term: Term) -> None:
        self._count += 1
        for _ in range((self._count & -self._count).bit_length() - 1):
            term = self._subtrees.pop() + term
        self._subtrees.append(term)

    def ending_with(self, last: Term) -> Term:
        """The sum of all terms so far and `last`, which is not kept."""
        for subtree in reversed(self._subtrees):
            last = subtree + last
        return last
