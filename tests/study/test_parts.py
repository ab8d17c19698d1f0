"""What every method and every metric must satisfy, the toys among them."""

import numpy as np
import pytest

import toys
import zoo
from ridgemc.clusters.threads import on_threads
from ridgemc.execution.graphs import Graph
from ridgemc.methods import METHODS
from ridgemc.metrics import METRICS
from ridgemc.study.preparation import Study

ALL_METHODS = METHODS | {"shrunk": toys.Shrunk}
ALL_METRICS = METRICS | {"mean_error": toys.MeanError, "halvings": toys.Halvings}
ASKING = {"random_signs": True, "search_sup": True, "mean_error": True, "halve_below": 1}


@pytest.fixture(autouse=True)
def with_toys(monkeypatch):
    for registry, everything in ((METHODS, ALL_METHODS), (METRICS, ALL_METRICS)):
        for name, kind in everything.items():
            monkeypatch.setitem(registry, name, kind)


def experiment_of(name, **keys):
    study = Study(zoo.workflow(name, fit={"count": 300, "pool": 80}, **keys))
    return study.experiment(study.cases[0])


def networks_of(experiment, trial, widths):
    graph = Graph(experiment, experiment)
    graph.add("collect", list, experiment.method.add_networks(graph, [trial], widths, lambda _: {}))
    with on_threads(1) as engine:
        return engine.submit(graph).result()[0]


@pytest.mark.parametrize("name", ["gaussian in the span", "complex vector atoms", "fourier"])
@pytest.mark.parametrize("method", list(ALL_METHODS))
def test_a_methods_errors_are_those_of_its_networks_whatever_the_other_widths(method, name):
    experiment = experiment_of(name, method=method)
    problem, networks = experiment.problem, networks_of(experiment, 1, [2, 5, 70])
    x, measure = problem.rows(0), problem.measure
    squares = np.concatenate(
        [each.squares for each in networks.errors(problem, experiment.block(0))]
    )
    for width, found in zip(networks.widths, squares, strict=True):
        (a, c, v), bias = networks_of(experiment, 1, [width]).network(problem, width)
        gaps = (
            problem.activation(x @ a.T + c) @ v
            + bias
            - measure.reference(x, problem.activation).values
        )
        assert len(a) <= width
        np.testing.assert_allclose(found, measure.outputs.squared_norms(gaps), atol=1e-12)


@pytest.mark.parametrize("name", ["gaussian", "atoms"])
@pytest.mark.parametrize("method", list(ALL_METHODS))
def test_a_method_knows_whether_it_is_deterministic_and_that_width_costs(method, name):
    experiment = experiment_of(name, method=method)
    made = [
        networks_of(experiment, trial, [6]).network(experiment.problem, 6)[0].a for trial in (0, 1)
    ]
    assert np.array_equal(*made) == experiment.method.is_deterministic
    narrow, wide = (experiment.method.costs([width]) for width in (4, 64))
    assert 0 < narrow.trial_on_block < wide.trial_on_block


@pytest.mark.parametrize("name", [name for name, m in ALL_METRICS.items() if not m.needs_target])
def test_a_metric_does_not_depend_on_where_the_inputs_are_cut(name):
    keys = ASKING | ({"certify": 0.1} if name == "certify" else {})
    experiment = experiment_of("gaussian", inputs={"kind": "box", "count": 100}, **keys)
    metric, block = experiment.metrics[name], experiment.block(0)
    [errors] = networks_of(experiment, 0, [3, 9]).errors(experiment.problem, block)

    def statistic(rows):
        part = experiment.block(0)
        part.first_row, part.reference_squares = rows.start, block.reference_squares[:, rows]
        cut = errors._replace(
            block=part,
            squares=errors.squares[:, rows],
            signed_squares=errors.signed_squares[:, rows],
        )
        return {key: each[None] for key, each in metric.chunk(cut).items()}

    whole, combined = statistic(slice(0, 100)), statistic(slice(0, 7))
    for rows in (slice(7, 60), slice(60, 100)):
        combined = metric.combine(combined, statistic(rows))
    assert combined.keys() == whole.keys()
    for key in whole:
        np.testing.assert_allclose(combined[key], whole[key], rtol=1e-14)
    assert metric.finalise(whole, np.array([3, 9])).keys() <= metric.variables.keys()
