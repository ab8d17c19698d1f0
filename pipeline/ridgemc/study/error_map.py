"""Where a stored network errs: on a slice of its set through the worst input, or on its inputs."""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.error_map import ErrorMap
from ridgemc.inputs.generated import Box, Sines
from ridgemc.networks.network import Network
from ridgemc.problems.problem import Problem
from ridgemc.study.redraw import StoredNetwork

_POINTS, _SCANNED_AXES, _SHOWN_INPUTS = {1: 2001, 2: 201}, 16, 4096


def error_map(stored: StoredNetwork) -> ErrorMap:
    problem, (network, _) = stored.problem, stored.drawn()
    region, count = problem.inputs, min(problem.inputs.count, _SHOWN_INPUTS)
    x = region.rows(0, count)
    errors = _errors(problem, network, x, problem.values(region, 0, x))
    if not isinstance(region, Box):
        return _on_inputs(x, errors, region.count)
    worst = stored.value("worst_input")[: region.dim]
    if np.isnan(worst).any():
        through = region.coefficients(row := int(abs(errors).argmax()), row + 1)[0]
    else:  # the edges are orthogonal
        squares = np.asarray((region.edges**2).sum(axis=1))
        through = region.edges @ (worst - region.middle) / np.where(squares, squares, 1)

    def on(axes: list[int], points: int) -> Array:
        """NaN outside the set."""
        u = np.tile(through, (points ** len(axes), 1))
        u[:, axes] = (
            np.indices([points] * len(axes)).reshape(len(axes), -1).T * 2 / (points - 1) - 1
        )
        values = np.full(len(u), np.nan)
        inside = np.flatnonzero(np.isclose(region.project(u), u, rtol=1e-12).all(axis=1))
        for rows in np.array_split(inside, 1 + len(inside) // problem.block_rows):
            x = region.embed(region.project(u[rows]))
            values[rows] = _errors(problem, network, x, problem.function(x)) if len(x) else 0
        return values.reshape([points] * len(axes))

    axes = np.argsort(-region.scales, kind="stable")[:_SCANNED_AXES].tolist()
    axes = [axis for axis in axes if region.scales[axis]] or [0]
    if len(axes) > 2:  # those along which the error changes most
        axes.sort(key=lambda axis: -_range(on([axis], 33)))
    axes = sorted(axes[:2])
    points = _POINTS[len(axes)] if len(through) < 1000 else 51
    places = [np.linspace(region.low[axis], region.high[axis], points) for axis in axes]
    names = [f"{'mode' if isinstance(region, Sines) else 'input'} {axis + 1}" for axis in axes]
    remark = "A slice through the worst input that was found." * (len(through) > 2)
    mark = (region.centre + region.scales * through)[axes]
    return ErrorMap(places, on(axes, points), names, mark, remark)


def _range(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.ptp(known)) if known.size else 0.0


def _errors(problem: Problem, network: Network, x: Array, reference: Array) -> Array:
    """Signed, where they are real numbers."""
    bias = 0 if problem.measure.bias is None else problem.measure.bias
    gaps = network(x).reshape(reference.shape) - reference - bias
    is_signed = gaps.shape[1] == 1 and gaps.dtype.kind != "c"
    return np.asarray(gaps[:, 0] if is_signed else problem.measure.outputs.norms(gaps))


def _on_inputs(x: Array, errors: Array, count: int) -> ErrorMap:
    names = [f"input {axis + 1}" for axis in range(x.shape[1])]
    if x.shape[1] > 2:
        centred = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0), np.ptp(x, axis=0), 1)
        x = centred @ np.linalg.svd(np.vstack([centred, 0 * x[:1]]), full_matrices=False).Vh[:2].T
        names = ["the inputs' main axis", "their second axis"]
    remark = (
        f"The first {len(x)} of the measured inputs." if count > len(x) else "The measured inputs."
    )
    return ErrorMap(list(x.T), errors, names, x[abs(errors).argmax()], remark, is_grid=False)
