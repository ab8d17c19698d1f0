"""Γ from a function or from data, in one call."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

from ridgemc.clusters.choice import ClusterLike, choose
from ridgemc.common.arrays import Array
from ridgemc.common.tolerance import missed_note, share_of_spread
from ridgemc.errors import InputError
from ridgemc.inputs import with_count
from ridgemc.networks.activations import ActivationLike
from ridgemc.study.run import completed
from ridgemc.targets.representation import Representation
from ridgemc.workflow.workflow import Workflow

_log = logging.getLogger(__name__)


def represent(
    target: Callable[[Array], Any] | Mapping[str, Any],
    activation: ActivationLike,
    inputs: Any = None,
    *,
    tolerance: float | None = None,
    seed: int = 0,
    fit: Any = None,
    cluster: ClusterLike = "threads",
    workers: int | None = None,
) -> Representation:
    """A measure of small total variation whose integral is within `tolerance` of the target.

    `target` is a function, or a `[target]` table such as `{"x": x, "y": y}`. `inputs` and `fit`
    are a workflow's, and `count` may be left out. The measure's `error` is taken on the inputs or
    on the held-out rows, relative to the target's spread, and `reached` says if that is enough.
    """
    if not (callable(target) or isinstance(target, Mapping)):
        raise InputError(f"target: must be a function or a dict with x and y, not {target!r:.60}")
    table = dict(target) if isinstance(target, Mapping) else {"function": target}
    table |= {} if tolerance is None else {"tolerance": tolerance}
    inputs = with_count(inputs)
    keys = {"target": table, "activation": activation, "inputs": inputs, "fit": fit, "seed": seed}
    workflow = Workflow(trials=1, widths=[1], **keys)
    study, results = completed(workflow, None, choose(cluster, workers), None)
    measure, stored = study.experiment(study.cases[0]).problem.measure, results.arrays
    assert isinstance(measure, Representation)
    measure.error = float(share_of_spread(stored.__getitem__))
    if math.isnan(measure.error):  # the target is constant on the inputs
        is_exact = stored["representation_error"] <= 1e-12 * stored["reference_l2"]
        measure.error = 0.0 if is_exact else math.inf
    asked = workflow.resolved()["target"]["tolerance"]
    measure.reached = measure.error <= asked
    if not measure.reached:
        _log.warning(missed_note(measure.error, asked))
    return measure
