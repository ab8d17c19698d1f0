"""A whole small call in one compiled step: each step in Python costs as much as its work."""

from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.kernels import dense, elementary
from ridgemc.networks.kernels.compiler import compiled, given, inlined
from ridgemc.networks.kernels.lanes import Memory, Register, on_stack, shaped, traced
from ridgemc.networks.kernels.packing import lane_count, packing_kernel

MOST_NUMBERS = 2**10  # inputs and outputs of a network, which must fit a thread's stack


def _dot(a: Memory, j: Any, x: Memory, parts: Memory) -> None:
    """Of one direction with x (panels, lanes), lane by lane."""
    total = Register(x.spread(0, 0).filled(0))
    for panel in x.axis(0):
        total.value += a.load(j, x.scaled(panel)) * x.load(panel, 0)
    parts.store(total.value, 0)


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
    dot, size = traced(_dot, lanes), MOST_NUMBERS * lanes
    reals, doubles = on_stack(dtype, size), on_stack(np.dtype(float), MOST_NUMBERS)

    @inlined
    def by_neurons(row: Array, a: Array, c: Array, v: Array, sums: Array, memory: Array) -> bool:
        whole, is_sound = len(row) - len(row) % lanes, True
        u, parts = shaped(memory, (run,)), shaped(memory[run:], (lanes,))
        panels = shaped(row, (whole // lanes, lanes))
        for start in range(0, len(a), run):
            count = min(run, len(a) - start)
            for i in range(count):
                j = np.uint64(start + i)
                total = c[j]
                if whole:
                    dot(a, j, panels, parts)
                    for lane in range(lanes):
                        total += parts[lane]
                for k in range(np.uint64(whole), np.uint64(len(row))):
                    total += a[j, k] * row[k]
                u[i] = total
                is_sound &= abs(total) < limit
            for top in range(0, count, lanes):
                activate(u, top)
            if len(sums) == 1:
                term = 0.0
                for i in range(count):
                    term += u[i] * v[np.uint64(start + i), 0]
                sums[0] += term
            else:
                for i in range(count):
                    weights, feature = v[start + i], u[i]
                    for k in range(len(sums)):
                        sums[k] += feature * weights[k]
        return is_sound

    def direct(x: Array, a: Array, c: Array, v: Array, bias: Array, out: Array) -> bool:
        (count, dim), columns = x.shape, fixed_columns or v.shape[1]
        memory, is_sound = reals(), True
        if count < 3 and (dim >= 64 or count * columns < 4):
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
