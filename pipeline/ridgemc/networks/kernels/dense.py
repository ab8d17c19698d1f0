"""The compiled loops: product, activation and sum in one pass that stays in registers.

Inputs are packed into panels of shape (dim, lanes), one input to a lane. Six neurons at a time
meet one panel. Their terms are added in order, so the bits of a sum do not depend on which other
sums were asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from numba import from_dtype, types

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.kernels import elementary
from ridgemc.networks.kernels.compiler import compiled, given, inlined
from ridgemc.networks.kernels.lanes import Lanes, Memory, Register, traced
from ridgemc.networks.kernels.packing import lane_count
from ridgemc.networks.kernels.taylor import with_slope

_GROUP = 6
# Neurons that meet every panel while they are in cache. After each such run, the sums settle.
RUN = 64 * _GROUP


@dataclass(frozen=True)
class Variant:
    """What a kernel is compiled for. A size of None is left to run time."""

    activation: str
    dtype: np.dtype[Any]
    dim: int | None = None
    columns: int | None = None
    with_gradient: bool = False  # of the one column, in further columns of the sums

    @classmethod
    def for_weights(cls, activation: str, v: Array, dim: int | None) -> "Variant":
        """Only one or two columns are worth a kernel of their own."""
        return cls(activation, v.dtype, dim, v.shape[2] if v.shape[2] <= 2 else None)

    def __str__(self) -> str:
        return f"{self.activation}_{self.dtype}_{self.dim}_{self.columns}_{self.with_gradient}"


def _features(
    variant: Variant, neurons: list[Any], a: Memory, c: Memory, panels: Memory, panel: Any
) -> list[tuple[Lanes, ...]]:
    """The real parts of β(a[j] · x + c[j]), or β and β′, for each of the neurons on one panel."""
    arguments = [Register(c.spread(j)) for j in neurons]
    for k in a.axis(1, variant.dim):
        x = panels.load(panel, k, 0)
        for j, argument in zip(neurons, arguments, strict=True):
            argument.value += a.spread(j, k) * x
    formula = ACTIVATIONS[variant.activation].formula
    assert formula is not None
    features: list[tuple[Lanes, ...]] = []
    for start in range(0, len(neurons), 2):  # two at once keep the multipliers busy
        pair = [argument.value for argument in arguments[start : start + 2]]
        u = reduce(Lanes.beside, pair)
        parts = (
            with_slope(variant.activation, u) if variant.with_gradient else formula(elementary, u)
        )
        features += zip(*(part.pieces(len(pair)) for part in parts), strict=True)
    return features


def _add_terms(
    variant: Variant,
    count: int,
    a: Memory,
    c: Memory,
    v: Memory,
    first: Any,
    panels: Memory,
    panel: Any,
    sums: Memory,
) -> None:
    neurons = a.below(first, count)
    features = _features(variant, neurons, a, c, panels, panel)
    if variant.with_gradient:
        pulls = [v.spread(j, 0, 0) * slope for j, (_, slope) in zip(neurons, features, strict=True)]
        features = [each[:1] for each in features]
        for k in a.axis(1):
            [_, column] = a.below(k, 2)
            total = sums.load(panel, column, 0)
            for j, pull in zip(neurons, pulls, strict=True):
                total += a.spread(j, k) * pull
            sums.store(total, panel, column, 0)
    for k in v.axis(2, variant.columns):
        total = sums.load(panel, k, 0)
        for j, parts in zip(neurons, features, strict=True):
            for part, feature in enumerate(parts):
                total += v.spread(j, part, k) * feature
        sums.store(total, panel, k, 0)


def term_adder(variant: Variant) -> Callable[..., None]:
    """For kernels: add the terms of neurons `start` to `end` to sums (panels, columns, lanes)."""
    lanes = lane_count(variant.dtype)
    add_group = traced(partial(_add_terms, variant, _GROUP), lanes)
    add_one = traced(partial(_add_terms, variant, 1), lanes)

    @inlined
    def add(a: Array, c: Array, v: Array, start: int, end: int, panels: Array, sums: Array) -> None:
        ungrouped = end - (end - start) % _GROUP
        for panel in range(len(panels)):
            for j in range(start, ungrouped, _GROUP):
                add_group(a, c, v, j, panels, panel, sums)
            for j in range(ungrouped, end):
                add_one(a, c, v, j, panels, panel, sums)

    return add


@inlined
def settle(recent: Array, totals: Array) -> None:
    """Move sums from the working precision into float64."""
    for i in range(recent.size):
        totals.flat[i] += recent.flat[i]
        recent.flat[i] = 0


@cache
def summing_kernel(variant: Variant) -> Any:
    """kernel(a, c, v, cuts, panels, recent, totals, out) sets

        out[w, i, k] = Σ v[j, part, k] β_part(a[j] · x_i + c[j])    over j < cuts[w].

    It returns whether all are finite. `recent` and `totals` are scratch space of shape
    (panels, columns, lanes).
    """
    lanes = lane_count(variant.dtype)
    fixed_columns = 0 if variant.with_gradient else variant.columns or 0
    add_terms = term_adder(variant)

    def prefix_sums(
        a: Array,
        c: Array,
        v: Array,
        cuts: Array,
        panels: Array,
        recent: Array,
        totals: Array,
        out: Array,
    ) -> bool:
        columns = fixed_columns or out.shape[2]
        start, is_finite = 0, True
        for i in range(recent.size):
            recent.flat[i] = totals.flat[i] = 0
        for w in range(len(cuts)):
            while start < cuts[w]:
                end = min(cuts[w], (start // RUN + 1) * RUN)
                add_terms(a, c, v, start, end, panels, recent)
                if end % RUN == 0:
                    settle(recent, totals)
                start = end
            for panel in range(len(panels)):
                for lane in range(min(lanes, out.shape[1] - panel * lanes)):
                    for k in range(columns):
                        total = totals[panel, k, lane] + recent[panel, k, lane]
                        out[w, panel * lanes + lane, k] = total
                        is_finite &= abs(total) < np.inf
        return is_finite

    real, double = from_dtype(variant.dtype), types.float64
    read = [given(real, 2), given(real, 1), given(real, 3), given(types.int64, 1)]
    written = [real[:, :, ::1], double[:, :, ::1], double[:, :, ::1]]
    return compiled(prefix_sums, (*read, given(real, 3), *written), str(variant))


def _store_features(
    variant: Variant,
    count: int,
    a: Memory,
    c: Memory,
    first: Any,
    panels: Memory,
    panel: Any,
    out: Memory,
) -> None:
    neurons = a.below(first, count)
    for j, parts in zip(neurons, _features(variant, neurons, a, c, panels, panel), strict=True):
        for part, feature in enumerate(parts):
            out.store(feature, part, j, panel, 0)


@cache
def feature_kernel(variant: Variant) -> Any:
    """kernel(a, c, panels, out) sets out[part, j, panel, lane] = β_part(a[j] · x + c[j])."""
    lanes = lane_count(variant.dtype)
    store_group = traced(partial(_store_features, variant, _GROUP), lanes)
    store_one = traced(partial(_store_features, variant, 1), lanes)

    def features(a: Array, c: Array, panels: Array, out: Array) -> None:
        for start in range(0, len(a), RUN):
            end = min(len(a), start + RUN)
            ungrouped = end - (end - start) % _GROUP
            for panel in range(len(panels)):
                for j in range(start, ungrouped, _GROUP):
                    store_group(a, c, j, panels, panel, out)
                for j in range(ungrouped, end):
                    store_one(a, c, j, panels, panel, out)

    real = from_dtype(variant.dtype)
    signature = (given(real, 2), given(real, 1), given(real, 3), real[:, :, :, ::1])
    return compiled(features, signature, str(variant))
