"""A certificate for one network, with no study."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ridgemc.clusters.choice import Choice, ClusterLike, choose
from ridgemc.common.arrays import Array
from ridgemc.common.spec import Spec, validated
from ridgemc.errors import InputError, RunError
from ridgemc.execution.engine import Engine
from ridgemc.execution.experiment import Experiment
from ridgemc.execution.graphs import Graph
from ridgemc.execution.loop import Loop
from ridgemc.execution.progress import Progress
from ridgemc.execution.rounds import RoundJobs
from ridgemc.inputs import with_count
from ridgemc.measures import Measure
from ridgemc.measures.atoms import Atoms
from ridgemc.measures.base import Reference
from ridgemc.measures.terms import Term
from ridgemc.methods import Networks
from ridgemc.metrics.certificate import CellCount, Certificate, Gap
from ridgemc.networks.activations import Activation
from ridgemc.networks.cores import core_count
from ridgemc.networks.network import Network
from ridgemc.networks.neurons import Neurons
from ridgemc.problems.problem import Problem
from ridgemc.study import cases, stored
from ridgemc.study.preparation import Study
from ridgemc.workflow.workflow import Workflow


class Bracket(NamedTuple):
    """lower ≤ the supremum of the error ≤ upper. The error at `worst_input` is `lower`."""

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
        keys = {"measure": _AsNetwork(reference)}
    elif callable(reference):
        target: dict[str, Any] = {"function": reference, "curvature": curvature}
        target["output_weights"] = network.layer.output_weights
        keys = {"measure": Atoms(**network.layer._asdict()), "target": target}
    if curvature is not None and "target" not in keys:
        raise InputError("curvature: is for a reference that is a function")
    keys |= {"activation": network.activation, "inputs": with_count(inputs), "method": "sample"}
    workflow = Workflow(trials=1, widths=[1], **keys)
    experiment = cases.alone(workflow, ())
    return _certified(network, experiment, gap, cells, choose(cluster, workers), progress)


def of_file(
    path: Path,
    workflow: Path,
    case: Mapping[str, Any],
    gap: float,
    cells: float | None,
    choice: Choice,
    progress: Callable[[float], None],
) -> Bracket:
    """Against the reference and on the set of one of a workflow's cases."""
    loaded = Workflow.load(workflow)
    header = Study(loaded).header
    experiment = cases.alone(
        loaded, stored.point_of(header, loaded, stored.case_index(header, case))
    )
    network = Network.load(path, experiment.problem.activation)
    return _certified(network, experiment, gap, cells, choice, progress)


def _certified(
    network: Network,
    experiment: Experiment,
    gap: float,
    cells: float | None,
    choice: Choice,
    progress: Callable[[float], None] | None,
) -> Bracket:
    _check_suits(network, experiment.problem)
    experiment = certifying(experiment, gap, cells, network.width)
    with choice.start(core_count()) as engine:
        return bracket(network, experiment, engine, progress or (lambda share: None))


def certifying(experiment: Experiment, gap: float, cells: float | None, width: int) -> Experiment:
    """With a certificate as its only metric. Refuses one that cannot have it."""
    options = validated(_Options, {"gap": gap, "cells": cells})
    keys = Certificate.Keys().model_copy(
        update={"certify": options.gap, "certify_cells": options.cells}
    )
    metric = Certificate(experiment.problem, experiment.method.timings, keys)
    with cases.blaming("certify"):
        metric.check(width)
    return replace(experiment, metrics={"certify": metric})


def bracket(
    network: Network, experiment: Experiment, engine: Engine, report: Callable[[float], None]
) -> Bracket:
    metric, problem, found = experiment.metrics["certify"], experiment.problem, dict[str, Array]()
    assert isinstance(metric, Certificate)
    rows = np.arange(min(16, problem.inputs.count))[None]
    given = engine.share(_Given(0, [network.width], network))
    rounds = metric.bracket(given, network.width, {"rows": rows, "squares": 0.0 * rows})
    progress = Progress(seconds := metric.costs([network.width]).follow_up)
    new_graph = partial(Graph, experiment, engine.share(experiment))
    jobs = RoundJobs("certify", rounds, engine, new_graph, found.update, progress, seconds)
    Loop(engine, progress, report, lambda: None).run(jobs.next_jobs())
    [lower], [upper] = found["sup_searched"].tolist(), found["sup_certified"].tolist()
    if not np.isfinite(upper):
        raise RunError("certify: the bound has overflowed")
    return Bracket(
        lower, upper, found["worst_input"][0], upper <= (1 + metric.keys.certify) * lower
    )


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


@dataclass(frozen=True)
class _Given(Networks):
    given: Network

    def network(self, problem: Problem, width: int) -> tuple[Neurons, Array]:
        a, c, v = (each.astype(np.result_type(each, float)) for each in self.given.layer.neurons)
        ours, theirs = (
            0 if each is None else each for each in (self.given.bias, problem.measure.bias)
        )
        return Neurons(a, c, v), np.zeros(v.shape[1]) + ours - theirs


class _AsNetwork(Atoms):
    """A reference that keeps its own activation."""

    def __init__(self, network: Network) -> None:
        super().__init__(**network.layer._asdict())
        if not network.activation.built_in:
            raise InputError(
                f"reference: nothing is known that would bound {network.activation.name}"
            )
        self._activation = network.activation

    def reference(self, x: Array, activation: Activation) -> Reference:
        return super().reference(x, self._activation)

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        return super().reference_gradient(x, self._activation, covectors)

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        return super().terms_under(self._activation, radius)
