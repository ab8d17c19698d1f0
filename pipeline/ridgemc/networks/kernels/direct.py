"""A whole call in one compiled step, which lays out each panel of inputs as it comes to it."""

from functools import cache, partial
from typing import Any

import numpy as np
from numba import from_dtype

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.kernels import dense, elementary
from ridgemc.networks.kernels.compiler import compiled, given, inlined
from ridgemc.networks.kernels.lanes import Lanes, Memory, Register, on_stack, shaped, traced
from ridgemc.networks.kernels.packing import lane_count, packing_kernel

MOST_NUMBERS = 2**10  # inputs and outputs of a network, which must fit a thread's stack


def _dots(count: int, a: Memory, first: Any, x: Memory, out: Memory, place: Any) -> None:
    """Of as many directions as there are lanes, with x (panels, lanes).

    Where x ends in zeros, a direction is read on into the next.
    """
    rows = [(j, Register(x.spread(0, 0).filled(0))) for j in a.below(first, count)]
    for panel in x.axis(0):
        for j, total in rows:
            total.value += a.load(j, x.scaled(panel)) * x.load(panel, 0)
    sums = [total.value for _, total in rows]
    while len(sums) > 1:
        sums = list(map(Lanes.pair_sums, sums[::2], sums[1::2]))
    out.store(sums[0], place)


def _weigh(u: Memory, v: Memory, top: Any, sums: Memory) -> None:
    sums.store(sums.load(0) + u.load(top) * v.load(top, 0), 0)


@cache
def direct_kernel(variant: dense.Variant) -> Any:
    """kernel(x, a, c, v, bias, out) sets out (M, m). It returns False if it has met a problem.

    Many inputs lie one to a lane, as in `dense`. For few, the neurons do.
    """
    dtype, activation, fixed_columns = (
        variant.dtype,
        ACTIVATIONS[variant.activation],
        variant.columns or 0,
    )
    lanes = lane_count(dtype)
    pack, add_terms, real = packing_kernel(dtype), dense.term_adder(variant), dtype.type
    limit, formula, run = real(activation.reach(dtype)), activation.formula, dense.RUN
    assert formula is not None
    activate = traced(lambda u, top: u.store(formula(elementary, u.load(top))[0], top), lanes)
    group = 32 // dtype.itemsize
    dots, weigh = traced(partial(_dots, group), group), traced(_weigh, lanes)
    reals, doubles = on_stack(dtype, MOST_NUMBERS * lanes), on_stack(np.dtype(float), MOST_NUMBERS)

    @inlined
    def products(padded: Array, a: Array, start: int, u: Array) -> None:
        dim = a.shape[1]
        # No row may be read on past the end of the array.
        grouped = max(0, min(len(u), len(a) - start - (group - 1) // dim - 1)) // group * group
        for i in range(0, grouped, group):
            dots(a, start + i, padded, u, i)
        for i in range(grouped, len(u)):
            total, direction = real(0), a[start + i]
            for k in range(dim):
                total += direction[k] * padded.flat[k]
            u[i] = total

    @inlined
    def by_neurons(row: Array, a: Array, c: Array, v: Array, sums: Array, memory: Array) -> bool:
        padded, is_sound = shaped(memory[run + lanes :], (-(-len(row) // group), group)), True
        for k in range(padded.size):
            padded.flat[k] = row[k] if k < len(row) else 0
        for start in range(0, len(a), run):
            offsets, weights = c[start : start + run], v[start : start + run]
            u, parts, weighed = memory[: len(offsets)], memory[run:], 0
            products(padded, a, start, u)
            for i in range(len(u)):
                u[i] += offsets[i]
                is_sound &= abs(u[i]) < limit
            for top in range(0, len(u), lanes):
                activate(u, top)
            if fixed_columns == 1:
                weighed = len(u) - len(u) % lanes
                for lane in range(lanes):
                    parts[lane] = 0
                for top in range(0, weighed, lanes):
                    weigh(u, weights, top, parts)
                for lane in range(lanes):
                    sums[0] += parts[lane]
            for i in range(weighed, len(u)):
                feature, weight = u[i], weights[i]
                for k in range(len(sums)):
                    sums[k] += feature * weight[k]
        return is_sound

    def direct(x: Array, a: Array, c: Array, v: Array, bias: Array, out: Array) -> bool:
        (count, dim), columns = x.shape, fixed_columns or v.shape[1]
        memory, is_sound = reals(), True
        if 2 * count <= min(lanes, 8) and (dim >= 64 or columns == 1 or count == 1):
            for i in range(count):
                sums = doubles()[:columns]
                for k in range(columns):
                    sums[k] = bias[k]
                is_sound &= by_neurons(x[i], a, c, v, sums, memory)
                for k in range(columns):
                    out[i, k] = sums[k]
                    is_sound &= abs(out[i, k]) < np.inf
            return is_sound
        panel, weights = (
            shaped(memory, (1, dim, lanes)),
            shaped(v, (len(v), 1, columns)),
        )
        recent = shaped(memory[dim * lanes :], (1, columns, lanes))
        _, largest_a, largest_c = pack(x[:0], a, c, panel[:0])
        for top in range(0, count, lanes):
            rows = min(lanes, count - top)
            is_sound &= (
                pack(x[top : top + rows], a[:0], c[:0], panel)[0] * largest_a * dim + largest_c
                < limit
            )
            for lane in range(rows):
                for k in range(columns):
                    out[top + lane, k] = bias[k]
            for start in range(0, len(a), run):
                for i in range(recent.size):
                    recent.flat[i] = 0
                add_terms(a, c, weights, start, min(start + run, len(a)), panel, recent)
                for lane in range(rows):
                    for k in range(columns):
                        out[top + lane, k] += recent[0, k, lane]
                        is_sound &= abs(out[top + lane, k]) < np.inf
        return is_sound

    element = from_dtype(dtype)
    matrix, vector = given(element, 2), given(element, 1)
    return compiled(direct, (matrix, matrix, vector, matrix, vector, element[:, ::1]), str(variant))
