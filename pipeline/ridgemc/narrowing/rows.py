"""The rows on which every choice is made."""

from typing import NamedTuple

from ridgemc.common.arrays import Array
from ridgemc.execution.calls import Calls
from ridgemc.execution.experiment import Experiment
from ridgemc.inputs import CompactSet
from ridgemc.inputs.shards import chosen_in, shards_of
from ridgemc.metrics.landscape import fresh_points
from ridgemc.problems.problem import Problem
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.targets.model import Samples

_MOST_ROWS, _MOST_VALUES, _MOST_SPARED = 40960, 2**25, 4096


class Rows(NamedTuple):
    """Their values leave out the measure's bias."""

    training: Samples
    validation: Samples

    def shifted(self, shift: Array | float) -> "Rows":
        return Rows(*(each._replace(y=each.y + shift) for each in self))


def stream_of(problem: Problem, *steps: int) -> Stream:
    return Stream(problem.sequences.stream.seed, (Purpose.NARROWING, *steps))


def gathered(calls: Calls, with_boundary: bool) -> Rows:
    """Some of the fitting points, and perhaps points on the boundary of the set."""
    problem = calls.experiment.problem
    assert problem.fit is not None
    graph, shards = calls.graph(), shards_of(problem.fit.points)
    parts = [graph.add("targets", _of_shard, calls.shared, shard) for shard in shards]
    parts += [graph.add("targets", _near_the_boundary, calls.shared)] if with_boundary else []
    graph.add("join-rows", _split, parts, stream_of(problem, 1))
    rows: Rows = calls.result(graph)
    return rows


def _of_shard(experiment: Experiment, shard: range) -> list[Samples]:
    problem = experiment.problem
    assert problem.fit is not None
    points, numbers = problem.fit.points, problem.inputs.dim + problem.measure.outputs.dim
    count = min(points.count, _MOST_ROWS, max(1024, _MOST_VALUES // numbers))
    return [
        Samples(x[chosen], problem.values(points, top, x, chosen))
        for top, x, chosen in chosen_in(points, shard, count, stream_of(problem, 0))
    ]


def _near_the_boundary(experiment: Experiment) -> list[Samples]:
    problem, region = experiment.problem, experiment.problem.inputs
    assert isinstance(region, CompactSet)
    assert problem.fit is not None
    generator = stream_of(problem, 2).generator()
    count = min(problem.fit.points.count // 2, 8192, _MOST_VALUES // 4 // region.dim)
    x = region.embed(fresh_points(region, generator, max(count, 2)))
    return [Samples(x, problem.function(x))]


def _split(parts: list[list[Samples]], stream: Stream) -> Rows:
    rows = Samples.joined([each for part in parts for each in part])
    rows, is_spared = rows.shuffled(min(0.2, _MOST_SPARED / len(rows.x)), stream.generator())
    return Rows(rows.take(~is_spared), rows.take(is_spared))
