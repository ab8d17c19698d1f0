"""A certificate for one network, with no study."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ridgemc.clusters.choice import Choice, ClusterLike, choose
from ridgemc.common.arrays import Array
from ridgemc.common.spec import Spec, validated
from ridgemc.errors import InputError, RunError
from ridgemc.execution.calls import Calls
from ridgemc.inputs import with_count
from ridgemc.measures import Measure
from ridgemc.measures.atoms import Atoms, of_network
from ridgemc.methods.base import Whole
from ridgemc.metrics.certificate import CellCount, Certificate, Gap
from ridgemc.networks.cores import core_count
from ridgemc.networks.network import Network
from ridgemc.problems.problem import Problem
from ridgemc.study import cases
from ridgemc.study.lone_case import ONE_NETWORK, LoneCase
from ridgemc.workflow.workflow import Workflow


class Bracket(NamedTuple):
    """lower ≤ the supremum of the error ≤ upper. `lower` is that at `worst_input`, in float64."""

    lower: float
    upper: float
    worst_input: Array
    reached: bool  # whether upper ≤ (1 + gap) lower


class _Options(Spec):
    gap: Gap
    cells: CellCount | None


def certify(
    network: Network,
    reference: Measure | Network | Callable[[Array], Any],
    inputs: Mapping[str, Any],
    gap: float = 0.05,
    *,
    cells: int | None = None,
    curvature: float | None = None,
    cluster: ClusterLike = "threads",
    workers: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Bracket:
    """Bracket the largest distance of a network from a reference, over the whole set `inputs`.

    A measure is taken under the network's activation, and a function needs `curvature`, a bound on
    its second partial derivatives. The default budget of `cells` is about a minute on two cores.
    """
    if not isinstance(network, Network):
        raise InputError(f"network: must be a ridgemc.Network, not {network!r:.60}")
    if not (isinstance(reference, Measure) or callable(reference)):
        raise InputError(
            f"reference: must be a measure, a network or a function, not {reference!r:.60}"
        )
    keys: dict[str, Any] = {"measure": reference}
    if isinstance(reference, Network):
        keys = {"measure": of_network(reference)}
    elif callable(reference):
        target: dict[str, Any] = {"function": reference, "curvature": curvature}
        target["output_weights"] = network.layer.output_weights
        keys = {"measure": Atoms(**network.layer._asdict()), "target": target}
    if curvature is not None and "target" not in keys:
        raise InputError("curvature: is for a reference that is a function")
    keys |= {"activation": network.activation, "inputs": with_count(inputs), "method": "sample"}
    case = LoneCase(Workflow(**ONE_NETWORK, **keys), ())
    return _certified(network, case, gap, cells, choose(cluster, workers), progress)


def of_file(
    path: Path,
    workflow: Path,
    labels: Mapping[str, Any],
    gap: float,
    cells: float | None,
    choice: Choice,
    progress: Callable[[float], None],
) -> Bracket:
    """Against the reference and on the set of one of a workflow's cases."""
    case = LoneCase.load(workflow, labels, {})
    network = Network.load(path, case.experiment.problem.activation)
    return _certified(network, case, gap, cells, choice, progress)


def _certified(
    network: Network,
    case: LoneCase,
    gap: float,
    cells: float | None,
    choice: Choice,
    progress: Callable[[float], None] | None,
) -> Bracket:
    options, experiment = validated(_Options, {"gap": gap, "cells": cells}), case.certifying()
    problem, metric, width = experiment.problem, experiment.metrics["certify"], network.width
    assert isinstance(metric, Certificate)
    _check_suits(network, problem)
    with cases.blaming("certify"):
        metric.check(width)
    given = Whole(0, [width], *problem.parts_of(network))
    with choice.start(core_count()) as engine:
        calls = Calls("certify", experiment, engine, progress or (lambda share: None))
        rounds = metric.bracket(calls.share(given), width, options.gap, options.cells)
        found = calls.rounds(rounds, metric.costs([width]).follow_up)
    [lower], [upper] = found["sup_searched"].tolist(), found["sup_certified"].tolist()
    if not np.isfinite(upper):
        raise RunError("certify: the bound has overflowed")
    return Bracket(lower, upper, found["worst_input"][0], upper <= (1 + options.gap) * lower)


def _check_suits(network: Network, problem: Problem) -> None:
    theirs, ours = (problem.inputs.dim, problem.measure.outputs.dim), network.layer
    if (sizes := (ours.inputs.dim, ours.outputs.dim)) != theirs:
        raise InputError(
            f"the network has {sizes[0]} inputs and {sizes[1]} outputs, but the reference has "
            f"{theirs[0]} and {theirs[1]}"
        )
    for name, weights in (("directions", ours.a), ("outer weights", ours.v)):
        if (size := float(abs(weights).max(initial=0))) and not 1e-135 <= size <= 1e135:
            raise InputError(
                f"the network's {name} have the size {size:.1g}, and errors are squared; "
                "rescale them to between 1e-135 and 1e135"
            )
    if ours.output_weights is not None and not ours.outputs.same_as(problem.measure.outputs):
        raise InputError("the network and the reference have different output_weights")
