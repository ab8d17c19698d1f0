"""The narrowest network within an error, or the best of a width, in one call."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ridgemc.clusters.choice import Choice, ClusterLike, choose
from ridgemc.common import outputs
from ridgemc.common.arrays import Array, finite_array, is_array
from ridgemc.common.spec import AnyCase, Positive, Spec, Whole, validated
from ridgemc.errors import InputError, located
from ridgemc.execution.calls import Calls
from ridgemc.inputs import CompactSet, with_count
from ridgemc.inputs.hashing import random_share, row_keys
from ridgemc.measures import Measure
from ridgemc.measures.atoms import of_network
from ridgemc.measures.base import refuse_sklearn
from ridgemc.measures.sequence import check_held
from ridgemc.methods.polish import Polish
from ridgemc.narrowing.by_method import Ladder, Thinning
from ridgemc.narrowing.by_polishing import Polishing
from ridgemc.narrowing.checks import Checker
from ridgemc.narrowing.meter import Meter
from ridgemc.narrowing.rows import Rows, gathered
from ridgemc.narrowing.search import own_neurons
from ridgemc.networks import files
from ridgemc.networks.activations import ActivationLike, as_activation
from ridgemc.networks.cores import core_count
from ridgemc.networks.network import Network
from ridgemc.problems.problem import Problem
from ridgemc.problems.settings import MAX_FITTED
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.study import export
from ridgemc.study.lone_case import ONE_NETWORK, LoneCase
from ridgemc.targets.base import FEWEST_ROWS
from ridgemc.targets.function import Function
from ridgemc.workflow.workflow import Workflow

_MANY_INPUTS = 32


class Narrowed(NamedTuple):
    network: Network
    error: float  # absolute; if it is certified, a proved upper bound
    relative_error: float  # over the same norm of the source
    metric: str
    reached: bool  # whether it is within the error that was asked for; true for a width
    is_certified: bool
    checked_by: str  # how the error was established, in words


class Request(Spec):
    error: Positive | None = None
    width: Annotated[Whole, Field(ge=1)] | None = None
    metric: Annotated[Literal["sup", "l2"], AnyCase] | None = None
    relative: bool = False
    precision: str | None = None

    @model_validator(mode="after")
    def _has_one_goal(self) -> Self:
        if (self.error is None) == (self.width is None):
            raise ValueError("give either an error or a width")
        if self.relative and self.width:
            raise ValueError("relative: is for an error, not for a width")
        return self


def narrow(
    source: Measure | Network | Callable[..., Any] | Mapping[str, Any],
    activation: ActivationLike | None = None,
    inputs: Any = None,
    *,
    error: float | None = None,
    width: int | None = None,
    metric: str | None = None,
    relative: bool = False,
    precision: str | None = None,
    fit: Any = None,
    curvature: float | None = None,
    method: str = "polish",
    sampler: str = "iid",
    seed: int = 0,
    cluster: ClusterLike = "threads",
    workers: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Narrowed:
    """A network within `error` of the source, as narrow as can be found; or the best of `width`.

    `source` is a measure, a network, a function, or data as `{"x": x, "y": y}`. `metric` is "sup"
    on a box, ball or other set, and "l2" on given rows. With `relative`, `error` is a share of that
    norm of the source. A function is certified only if `curvature` bounds its second derivatives.
    """
    options = {"error": error, "width": width, "metric": metric, "relative": relative}
    request = validated(Request, options | {"precision": precision})
    with located("source"):
        refuse_sklearn(source)
    activation = activation or getattr(source, "activation", None)
    if activation is None:
        raise InputError("activation: is missing")
    keys: dict[str, Any] = {"inputs": with_count(inputs), "fit": {} if fit is None else fit}
    if is_array(inputs) and fit is None:
        keys |= _in_two_parts(inputs, seed)
    keys |= {"activation": activation, "method": method, "sampler": sampler, "seed": seed}
    keys |= _source_keys(source, activation, method, curvature)
    case = LoneCase(Workflow(**ONE_NETWORK, **keys), (), needs_fit=True)
    return narrowed(case, request, choose(cluster, workers), progress)


def of_file(
    workflow: Path,
    labels: Mapping[str, Any],
    options: Mapping[str, Any],
    output: Path,
    choice: Choice,
    progress: Callable[[float], None],
) -> Narrowed:
    """Writes the network, also if it misses the error."""
    request = validated(Request, options)
    case = LoneCase.load(workflow, labels, {"method": "polish", "fit": {}}, needs_fit=True)
    outputs.check(
        [(output, files.SUFFIXES)], [workflow, *map(case.folder.locate, case.folder.digests)]
    )
    return narrowed(case, request, choice, progress, output)


def narrowed(
    case: LoneCase,
    request: Request,
    choice: Choice,
    progress: Callable[[float], None] | None,
    output: Path | None = None,
) -> Narrowed:
    problem, is_polished = case.experiment.problem, isinstance(case.experiment.method, Polish)
    is_sup = request.metric == "sup" if request.metric else isinstance(problem.inputs, CompactSet)
    with located("narrow"):
        case.experiment.method.check(1 if is_polished else request.width or 1)
        check_held(problem.measure, request.width or 1)
        if is_polished and (request.width or 1) > MAX_FITTED:
            raise InputError(f"width: a fit is limited to {MAX_FITTED:,} neurons")
        if problem.fit is None or problem.fit.points.count < FEWEST_ROWS / 2:
            raise InputError(f"too few points to fit: at least {FEWEST_ROWS // 2} are needed")
        if isinstance(problem.target, Function) and problem.target.curvature is not None and is_sup:
            with located("curvature asks for a proof"):
                case.certificate().check(1)
    destination = export.Destination(output, request.precision, problem, case.settings, case.folder)
    meter = Meter(request.width, progress or (lambda share: None))
    with choice.start(core_count()) as engine:
        checker = Checker(Calls("narrow", case.certifying(), engine, meter.report), is_sup)
        rows, size = gathered(checker.calls, with_boundary=checker.searches), checker.size
        meter.goal = goal = (request.error or math.inf) * (size if request.relative else 1)
        if problem.solver and not is_polished:
            # Sampled networks converge to Γ's integral, so that must be well within the error.
            share = goal / (_spread(rows, problem) or 1) / (10 if is_sup else 2)
            case.solve(checker.calls, min(problem.solver.tolerance, max(share, 1e-6)))
            checker.calls = Calls("narrow", case.certifying(), engine, meter.report)
            problem, before = case.experiment.problem, problem
            rows = rows.shifted(_bias(before) - _bias(problem))
        is_layer = problem.inputs.dim >= _MANY_INPUTS and own_neurons(problem) is not None
        kind = Ladder if not is_polished else Thinning if is_layer and not is_sup else Polishing
        search, aim = kind(checker, rows, meter.tell), max(goal - checker.doubt, checker.doubt / 10)
        fit, check = search.of_width(request.width) if request.width else search.within(aim)
        network = problem.network(*fit)
        if destination.precision:
            # More neurons can have smaller weights, which cancel less and so round better.
            may_widen = request.error and check.error <= aim and checker.may_repeat
            for tries_left in (3, 2, 1, 0):
                check = checker.check(
                    problem.parts_of(network := destination.rounded(network)), aim
                )
                if check.error <= aim or not (may_widen and tries_left) or network.width > 256:
                    break
                network = problem.network(*search.of_width(2 * network.width)[0])
    destination.write(network)
    meter.finish()
    error, how = check.error + checker.doubt, check.how
    if checker.doubt:
        how += f", plus {checker.doubt:.2g} for the estimate of the source"
    relative_error = error / size if size else math.inf if error else 0.0
    metric = "sup" if is_sup else "l2"
    return Narrowed(network, error, relative_error, metric, error <= goal, check.is_certified, how)


def _source_keys(
    source: Any, activation: ActivationLike, method: str, curvature: float | None
) -> dict[str, Any]:
    if isinstance(source, Network) and (
        method == "polish" or source.activation is as_activation(activation)
    ):
        source = of_network(source)
    if isinstance(source, Measure):
        if curvature is not None:
            raise InputError("curvature: is for a source that is a function")
        return {"measure": source}
    if not (callable(source) or isinstance(source, Mapping)):
        kinds = "a measure, a network, a function or a dict with x and y"
        raise InputError(f"source: must be {kinds}, not {source!r:.60}")
    table = dict(source) if isinstance(source, Mapping) else {"function": source}
    return {"target": table | ({} if curvature is None else {"curvature": curvature})}


def _in_two_parts(inputs: Any, seed: int) -> dict[str, Any]:
    """A fifth of the rows are held out for the check."""
    x = finite_array(inputs, "inputs").astype(float)
    keys = row_keys(x.reshape(len(x), -1)) if x.ndim and x.size else np.zeros(0)
    if len(np.unique(keys)) < FEWEST_ROWS:
        raise InputError(f"inputs: too few rows; at least {FEWEST_ROWS} different ones are needed")
    is_held = random_share(keys, 0.2, Stream(seed, (Purpose.HELD_OUT,)).generator())
    return {"inputs": x[is_held], "fit": x[~is_held]}


def _bias(problem: Problem) -> Array | float:
    return 0.0 if problem.measure.bias is None else problem.measure.bias


def _spread(rows: Rows, problem: Problem) -> float:
    y = rows.training.y
    return math.sqrt(problem.measure.outputs.squared_norms(y - y.mean(axis=0)).mean())
