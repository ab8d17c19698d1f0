"""Errors as a statistic over input blocks: tally each block, combine in order, finalise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ridgemc.arrays import Array
from ridgemc.errors import RunError

# The last axis of a tally. The first three are sums of squares, and the rest are maxima.
_L2 = ("l2_error", "reference_l2", "reference_l2_error")
_SUP = ("sup_error", "reference_sup", "reference_sup_error", "sign_bound", "weight_norm")


@dataclass(frozen=True)
class Tally:
    """Numbers (…, widths, fields) for some inputs. The reference's are repeated for each width."""

    numbers: Array

    @classmethod
    def of(
        cls, squares: Array, reference: Array, signed: Array | float, weight_norms: Array | float
    ) -> Tally:
        """From squared errors (widths, M), and the reference's squared norms and errors (2, M)."""
        numbers = np.empty((len(squares), len(_L2) + len(_SUP)))
        numbers[:, 0], numbers[:, 1:3] = squares.sum(axis=1), reference.sum(axis=1)
        numbers[:, 3], numbers[:, 4:6] = squares.max(axis=1), reference.max(axis=1)
        numbers[:, 6], numbers[:, 7] = signed, weight_norms
        if not np.isfinite(numbers).all():
            raise RunError("an error or the reference is a NaN, or has overflowed")
        return cls(numbers)

    @classmethod
    def stack(cls, tallies: Sequence[Tally]) -> Tally:
        return cls(np.array([tally.numbers for tally in tallies]))

    def __add__(self, later: Tally) -> Tally:
        is_sum = np.arange(self.numbers.shape[-1]) < len(_L2)
        mine, theirs = self.numbers, later.numbers
        return Tally(np.where(is_sum, mine + theirs, np.maximum(mine, theirs)))

    def finalised(self, inputs: int) -> dict[str, Array]:
        """The values of the store's variables, once all inputs are in."""
        fields = dict(zip(_L2 + _SUP, np.moveaxis(self.numbers, -1, 0), strict=True))
        values = {name: np.sqrt(fields[name] / (inputs if name in _L2 else 1)) for name in fields}
        return values | {
            "sign_bound": 2 * values["sign_bound"],
            "weight_norm": fields["weight_norm"],
        }
