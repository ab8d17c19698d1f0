"""However the work is cut and wherever it runs, the stored bits are the same."""

import importlib
import threading
import time
from collections import defaultdict

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import plain
import ridgemc
import zoo
from ridgemc.clusters.remote import OnCluster
from ridgemc.execution import graphs, schedule
from ridgemc.methods import METHODS, sample
from ridgemc.study.preparation import Study

GAUSSIAN = {"kind": "gaussian", "dim": 3, "bias_std": 1}


def study(measure=GAUSSIAN, count=5, activation="relu", **keys):
    inputs = {"kind": "box", "count": count}
    return ridgemc.Workflow(
        **{"trials": 1, "measure": measure, "inputs": inputs} | keys, activation=activation
    )


STUDIES = {
    "many trials": study(trials=40, widths=[1, 7, 1000], sweep={"measure.dim": [3, 40]}),
    "many neurons": study(widths=[5, 8192, 8193, 100_000, 300_001], random_signs=True),
    "many inputs": study(count=70_001, widths=[3, 200], trials=2, precision="float32"),
    "sorted inputs": study(count=8192 + 2100, widths=[3, 400, 9000], random_signs=True),
    "both, on a net": study(count=9000, widths=[100, 20_000], sampler="sobol"),
    "counted atoms": study(zoo.atoms((2,), True), widths=[3, 70_000], trials=2),
    "too many atoms to count": study(
        ridgemc.Atoms(**plain.random_layer(np.random.default_rng(0), 2000, 3)), widths=[3, 20_000]
    ),
    "swept outputs": ridgemc.Workflow(
        measure={"kind": "dirichlet", "nodes": 300, "output": "function"},
        inputs={"kind": "sine", "count": 9, "modes": 5},
        activation="cexp",
        trials=1,
        widths=[3, 256, 700, 3000],
    ),
    "rejection": study(zoo.known_wave(), activation="cexp", widths=[9, 30_000]),
    "own activation": study(activation=np.tanh, widths=[300, 30_000]),
    "fits and searches": study(
        count=9000,
        trials=2,
        widths=[4, 40],
        search_sup=True,
        fit={"count": 5000, "pool": 300},
        sweep={"method": ["sample", "refit", "greedy"]},
    ),
}


@pytest.fixture(scope="module")
def processes():
    keys = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **keys) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def set_task_length(monkeypatch, seconds):
    monkeypatch.setattr(schedule.TaskSize, "of", lambda *_: schedule.TaskSize(seconds, 16))


@pytest.mark.parametrize("name", list(STUDIES))
def test_threads_processes_and_task_lengths_agree(name, processes, monkeypatch):
    expected = ridgemc.run(STUDIES[name], workers=1)
    assert np.isfinite(expected.sup_error).all()
    xr.testing.assert_identical(ridgemc.run(STUDIES[name], workers=2), expected)
    xr.testing.assert_identical(ridgemc.run(STUDIES[name], cluster=processes), expected)
    for seconds in (1e-4, 1e3):
        set_task_length(monkeypatch, seconds)
        xr.testing.assert_identical(ridgemc.run(STUDIES[name]), expected)


@pytest.mark.parametrize(
    ("name", "axis"),
    [("many trials", "trials"), ("many neurons", "neurons"), ("many inputs", "inputs")],
)
def test_each_axis_is_really_sharded(name, axis, monkeypatch):
    """No task computes more than a fifth of the axis, and together they compute all of it."""
    task, work, serially, sums = (
        threading.local(),
        defaultdict(set),
        graphs._serially,
        sample._over_one_block,
    )

    def in_a_new_task(*arguments):
        task.token = object()
        return serially(*arguments)

    def recording(problem, block, networks, start, stop):
        place = {"trials": networks.trial, "neurons": start, "inputs": block.first_row}
        work[task.token].add(place[axis])
        return sums(problem, block, networks, start, stop)

    set_task_length(monkeypatch, 1e-4)
    monkeypatch.setattr(graphs, "_serially", in_a_new_task)
    monkeypatch.setattr(sample, "_over_one_block", recording)
    ridgemc.run(STUDIES[name])
    whole = {
        "trials": range(40),
        "neurons": range(0, 300_001, 8192),
        "inputs": range(0, 70_001, 8192),
    }
    assert set().union(*work.values()) == set(whole[axis])
    assert max(map(len, work.values())) <= len(whole[axis]) / 5


def test_tasks_are_named_by_stage(processes, monkeypatch):
    set_task_length(monkeypatch, 1e-4)
    for name in ("many neurons", "fits and searches"):
        ridgemc.run(STUDIES[name], cluster=processes)
    stages = processes.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.task_prefixes))
    assert {"draw", "sum-neurons", "targets", "gram", "solve", "search"} <= stages


@pytest.mark.parametrize("method", list(METHODS))
@pytest.mark.parametrize("measure", [GAUSSIAN, zoo.atoms((2,))])
def test_a_cell_does_not_depend_on_the_rest_of_the_study(measure, method):
    keys = {"measure": measure, "method": method, "fit": {"count": 400, "pool": 400}}
    small = ridgemc.run(study(widths=[3, 200], **keys))
    large = ridgemc.run(
        study(
            widths=range(1, 400, 2 if method == "sample" else 199),
            trials=3,
            sweep={"seed": [7, 0]},
            **keys,
        )
    )
    shared = np.intersect1d(small.width, large.width)
    assert len(shared) == 1
    for name in ("sup_error", "l2_error"):
        assert small[name].sel(trial=0, width=shared) == large[name].sel(
            seed=0, trial=0, width=shared
        )


def test_more_widths_than_fit_in_memory_at_once(monkeypatch):
    workflow = study(widths=range(1, 100), count=9000, trials=2)
    expected = ridgemc.run(workflow)
    monkeypatch.setattr(schedule, "_SUMS_BYTES", 1)
    xr.testing.assert_identical(ridgemc.run(workflow), expected)


@pytest.mark.parametrize(
    "name",
    ["many neurons", "many inputs", "counted atoms", "too many atoms to count", "swept outputs"],
)
def test_sharded_errors_are_those_of_plain_numpy(name, tmp_path):
    workflow, paths = STUDIES[name], {"output": tmp_path / "n.npz", "inputs": tmp_path / "x.npz"}
    results = ridgemc.run(workflow, tmp_path / "s").sel(trial=0)
    for width in workflow.widths:
        ridgemc.export(tmp_path / "s", width, workflow=workflow, **paths)
        arrays, given = map(plain.arrays_of, paths.values())
        sup, l2, scale = plain.errors(arrays, given["x"], given["reference"])
        tolerance = 1000 * np.finfo(workflow.cases[()].precision).eps * scale
        assert abs(sup - results.sup_error.sel(width=width)) <= tolerance
        assert abs(l2 - results.l2_error.sel(width=width)) <= tolerance


def test_worker_processes_start_at_different_cards(processes):
    ridgemc.run(zoo.workflow("gaussian"), cluster=processes)
    cards = processes.run(lambda: importlib.import_module("ridgemc.networks.gpu").first_card)
    assert sorted(cards.values()) == [0, 1]


@pytest.mark.parametrize("cores", [2, 16, 100, 400])
def test_more_cores_never_mean_more_than_forty_tasks_a_second(cores):
    pace = schedule.TaskSize.of(1e7, cores, OnCluster.shortest_task)
    assert cores / pace.seconds <= 40
    assert pace.seconds <= 10


def test_a_slow_first_call_is_not_taken_for_the_cost_of_a_reference():
    pauses = [1.0]

    def reference(x):
        time.sleep(pauses.pop() if pauses and len(x) == 16 else 0)
        return x[:, 0] / 2

    measure = ridgemc.Density(ridgemc.Gaussian(2), lambda a, c: a[:, 0], reference=reference)
    [case] = Study(study(measure, count=100, widths=[8])).cases
    assert not pauses
    assert case.schedules[0].seconds < 0.5
