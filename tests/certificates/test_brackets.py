"""Brackets against fine grids and an exact solver, and in studies."""

import json

import numpy as np
import pytest
import xarray as xr
from scipy.optimize import Bounds, LinearConstraint, milp

import plain
import ridgemc
from life import Life
from ridgemc.analysis.error_map import plot_error_map
from ridgemc.certificates import frontier
from ridgemc.metrics.certificate import Certificate
from ridgemc.study.error_map import error_map
from ridgemc.study.redraw import StoredNetwork

BOX = {"kind": "box"}
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 301)] * 2), -1).reshape(-1, 2)
STUDY = {
    "measure": {"kind": "gaussian", "dim": 2, "bias_std": 1, "bias_mean": 0.3},
    "inputs": BOX | {"count": 20},
    "activation": "tanh",
    "trials": 1,
    "widths": [5, 40],
    "certify": 0.02,
}


def network(seed, width, dim, activation, *more):
    layer = plain.random_layer(np.random.default_rng(seed), width, dim, *more)
    return ridgemc.Network(
        **layer | {"a": 3 * layer["a"]}, activation=activation, bias=layer["v"][0]
    )


def values(net, x):
    return plain.BETA[net.activation.name](x @ net.a.T + net.c) @ net.v + net.bias


def run(store=None, cluster="threads", workers=None, **keys):
    return ridgemc.run(ridgemc.Workflow(**STUDY | keys), store, cluster=cluster, workers=workers)


@pytest.mark.parametrize("kind", ["box", "ball"])
@pytest.mark.parametrize(
    ("names", "outputs"),
    [
        (("relu", "relu"), ()),
        (("tanh", "sigmoid"), ((3,), True)),
        (("cexp", "cos"), ()),
        (("relu", "gelu"), ((20,),)),
        (("he4", "gaussian"), ()),
    ],
)
def test_the_bracket_holds_a_fine_grids_maximum(kind, names, outputs):
    first, second = (network(seed, 12, 2, name, *outputs) for seed, name in enumerate(names))
    found = ridgemc.certify(first, second, {"kind": kind}, 0.01)
    x = GRID if kind == "box" else GRID / np.maximum(plain.norms(GRID), 1)[:, None]
    x = np.vstack([found.worst_input, x])
    errors = plain.norms(values(first, x) - values(second, x))
    assert errors[0] == pytest.approx(found.lower, rel=1e-12)
    assert errors.max() <= found.upper <= 1.01 * found.lower
    assert found.reached


def exact_maximum(a, c, v):
    """Of Σ v relu(a · x + c) on the cube, over the variables x, the ReLUs and their signs."""
    (n, d), reach = a.shape, np.diag(abs(a).sum(axis=1) + abs(c))
    rows = np.block(
        [[a, -np.eye(n), 0 * reach], [-a, np.eye(n), reach], [0 * a, np.eye(n), -reach]]
    )
    limits = LinearConstraint(rows, ub=np.concatenate([-c, c + reach.diagonal(), 0 * c]))
    ends = Bounds([-1] * d + [0] * 2 * n, [1] * d + [np.inf] * n + [1] * n)
    costs, whole = np.concatenate([np.zeros(d), -v, 0 * v]), [0] * (d + n) + [1] * n
    return -milp(
        costs, constraints=limits, bounds=ends, integrality=whole, options={"mip_rel_gap": 0}
    ).fun


@pytest.mark.parametrize("seed", range(4))
def test_small_relu_networks_against_an_exact_solver(seed):
    first, second = network(seed, 9, 3 + seed, "relu"), network(seed + 9, 7, 3 + seed, "relu")
    a, c = np.vstack([first.a, second.a]), np.append(first.c, second.c)
    v, bias = np.append(first.v, -second.v), first.bias - second.bias
    exact = max(exact_maximum(a, c, sign * v) + sign * bias for sign in (1, -1))
    found = ridgemc.certify(first, second, BOX, 0.001)
    assert found.lower - 1e-6 <= exact <= found.upper + 1e-6
    assert found.reached


@pytest.mark.parametrize("name", ["relu", "tanh"])
def test_a_spike_that_no_search_sees_is_found(name):
    """It is 2e-8 wide, and 5 high."""
    if name == "relu":
        c, v = np.array([1, 0, -1]), 5 * np.array([1, -2, 1])
    else:
        c, v = np.array([3, -3]), 2.5 / np.tanh(3) * np.array([1, -1])
    a, c = np.tile([1e8, 0], (len(c), 1)), c - 0.3712345e8
    spiked = ridgemc.Network([*a, [0, 1]], [*c, 0], [*v, 0.1], name)
    found = ridgemc.certify(spiked, 0 * ridgemc.Gaussian(2), BOX)
    assert 5 <= found.lower <= found.upper <= 1.05 * found.lower < 5.4
    assert found.worst_input[0] == pytest.approx(0.3712345, abs=1e-7)


@pytest.mark.parametrize("cells", [2, 30, 300])
def test_a_small_budget_widens_the_bracket(cells):
    measure = ridgemc.Gaussian(8, scale=3)
    sampled = ridgemc.sample(measure, 50, "tanh")
    found = ridgemc.certify(sampled, measure, BOX, cells=cells)
    assert not found.reached
    assert found.lower < found.upper < 2.01  # neither term exceeds 1


def test_cells_that_find_no_room_keep_their_bounds(monkeypatch):
    monkeypatch.setattr(frontier, "_BYTES", 2000)
    cells, bounds = frontier.Frontier(1), np.random.default_rng(0).permutation(1000) + 1.0
    cells.pop(1, 0)
    for some in np.split(bounds, 50):
        cells.push(frontier.Bounded(some[:, None].astype(int), some, np.zeros(20, np.int8)), 0)
    assert cells.upper == 1000
    kept = cells.pop(1000, 0)
    assert 20 < len(kept.upper) < 200
    assert sorted(kept.nodes[:, 0]) == list(range(1001 - len(kept.upper), 1001))
    assert cells.upper == 1000 - len(kept.upper)


@pytest.mark.parametrize("name", ["relu", "tanh"])
def test_splitting_stops_at_the_rounding_margin(name):
    same = network(0, 30, 3, name)
    found = ridgemc.certify(same, same, BOX)
    assert found.lower <= found.upper < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_the_cells_find_the_worst_input_from_a_poor_start(seed):
    measure = ridgemc.Gaussian(4, bias_mean=0.3, bias_std=1)
    sampled = ridgemc.sample(measure, 4096, "relu", seed)
    assert ridgemc.certify(sampled, measure, BOX, 0.01, cells=2e4).reached


def test_tiny_weights_are_covered_or_refused():
    zero = ridgemc.Network([[0.0]], [0], [0], "relu")
    with pytest.raises(ridgemc.InputError, match="outer weights have the size 1e-162"):
        ridgemc.certify(ridgemc.Network([[1.0]], [0], [1e-162], "relu"), zero, BOX)
    mixed = ridgemc.Network([[1e130], [0]], [0, -1], [1e-170, 1], "relu")
    assert ridgemc.certify(mixed, zero, BOX, cells=50).upper >= 1e-40


def test_the_rounding_of_a_shared_bias_is_covered():
    pair = [ridgemc.Network([[1.0]], [0], [v], "tanh", bias=1e6) for v in (1, 1 + 1e-8)]
    x = np.linspace(0.99, 1, 10001)[:, None]
    assert abs(pair[0](x) - pair[1](x)).max() <= ridgemc.certify(*pair, BOX, 1e-4).upper < 1e-8


def test_many_dimensions_give_no_more_than_the_weights():
    wide = ridgemc.Network(np.full((2, 300), [[0.06], [0.2]]), [0.2, -1], [1, -0.7], "tanh")
    zero = ridgemc.Network(np.zeros((1, 300)), [0], [0], "tanh")
    assert ridgemc.certify(wide, zero, {"kind": "ball"}, cells=2).upper < 1.701


def test_a_function_is_never_called_outside_a_ball():
    zero, cap = (
        ridgemc.Network([[0, 0]], [0], [0], "tanh"),
        lambda x: (1 - (x * x).sum(1)) ** 2.5 - 1,
    )
    found = ridgemc.certify(zero, cap, {"kind": "ball"}, curvature=16)
    assert found.lower <= 1 <= found.upper <= 1.05


def test_a_function_on_its_own_domain():
    def root(x):
        return np.sqrt(x[:, 0] - 1989) + np.where(x[:, 0] < 1990, np.nan, x[:, 1] ** 2)

    line = ridgemc.Network([[1, 0]], [-1990], [0.2], "relu", bias=1.3)
    region = {"low": [1990, -1], "high": [2010, 1]}
    x = GRID * [10, 1] + [2000, 0]
    found = ridgemc.certify(line, root, BOX | region, 0.001, curvature=2)
    assert abs(line(x) - root(x)).max() <= found.upper <= 1.001 * found.lower
    inner = ridgemc.certify(line, root, region | {"kind": "ball"}, 0.001, curvature=2)
    assert inner.reached
    assert inner.upper < found.lower


@pytest.mark.parametrize(
    ("reference", "inputs", "options", "cause"),
    [
        (np.sin, BOX, {}, "2 inputs and 1 outputs, but the reference has 2 and 2"),
        (lambda x: x[:, 0], BOX, {}, "needs `curvature`"),
        (lambda x: np.sin(9 * x[:, 0]), BOX, {"curvature": 40}, "curvature is too small"),
        (lambda x: abs(x[:, 0] - 0.1), BOX, {"curvature": 5}, "curvature is too small"),
        (ridgemc.Gaussian(2), GRID, {}, "needs box, ball"),
        (ridgemc.Gaussian(2), BOX, {"gap": 0}, "gap: must be greater"),
        (ridgemc.Gaussian(2), BOX, {"curvature": 1}, "is for a reference that is a function"),
        (ridgemc.Gaussian(2).split()[0], BOX, {}, "estimated"),
        (ridgemc.Network([[1, 1]], [0], [1], np.sin), BOX, {}, "nothing is known"),
        ("relu.npz", BOX, {}, "must be a measure"),
    ],
)
def test_what_cannot_be_bounded_is_refused(reference, inputs, options, cause):
    with pytest.raises(ridgemc.InputError, match=cause):
        ridgemc.certify(network(0, 3, 2, "tanh"), reference, inputs, **options)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"activation": np.sin}, "nothing is known"),
        ({"measure": {"kind": "ridgelet", "dim": 3}, "activation": "he4"}, "ridgelet measure"),
        ({"inputs": {"kind": "field", "count": 5}}, "needs box, ball"),
    ],
)
def test_a_study_is_refused_before_work(keys, cause, tmp_path):
    with pytest.raises(ridgemc.InputError, match=cause):
        run(tmp_path / "s.zarr", **keys)
    assert not (tmp_path / "s.zarr").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"method": "refit", "fit": {"count": 500}},
        {"sampler": "sobol", "precision": "float32", "activation": "relu"},
        {
            "measure": None,
            "target": {"function": lambda x: np.sin(x @ [1, 2]), "curvature": 4, "tolerance": 0.3},
            "inputs": BOX | {"count": 20, "dim": 2},
            "fit": {"count": 300},
            "method": "greedy",
            "widths": [8],
        },
    ],
)
def test_stored_brackets_are_those_of_the_exported_networks(keys, tmp_path):
    workflow, results = ridgemc.Workflow(**STUDY | keys), run(tmp_path / "s.zarr", **keys)
    last = results.isel(trial=0, width=-1)
    net = ridgemc.export(tmp_path / "s.zarr", int(last.width), workflow=workflow)
    if "target" in keys:
        truth = keys["target"]["function"](GRID)
    else:
        truth = (
            ridgemc.Gaussian(2, bias_std=1, bias_mean=0.3)
            .reference(GRID, net.activation)
            .values[:, 0]
        )
    largest = abs(net(GRID) - truth).max()
    assert last.sup_error <= 1.0001 * last.sup_searched
    assert largest <= last.sup_certified <= 1.021 * largest


def test_only_the_first_trials_are_certified_and_the_store_is_whole(tmp_path, command):
    life = Life(STUDY | {"trials": 2, "certify_trials": 2}, tmp_path / "s.zarr")
    life.interrupt(4)
    life.table |= {"trials": 3, "widths": [5, 9, 40]}
    results = life.finish()
    assert results.sup_certified.notnull().all("width").values.tolist() == [True, True, False]
    assert results.sup_searched.notnull().all()
    life.export(results, max)
    command("status", "s.zarr")
    assert "unfinished" not in command("report", "s.zarr").stdout


def test_a_stopped_study_keeps_its_finished_certificates(tmp_path, monkeypatch):
    begun, bracket = [], Certificate.bracket

    def counting(self, networks, width, *others, **total):
        begun.append(width)
        if begun == [4, 5, 6, 7]:
            raise KeyboardInterrupt
        return bracket(self, networks, width, *others, **total)

    monkeypatch.setattr(Certificate, "bracket", counting)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "s.zarr", workers=1, widths=[4, 5, 6, 7])
    kept = ridgemc.open(tmp_path / "s.zarr").sup_certified.dropna("width").width.values
    run(tmp_path / "s.zarr", widths=[4, 5, 6, 7])
    assert len(kept)
    assert sorted([*kept, *begun[4:]]) == [4, 5, 6, 7]


@pytest.mark.slow
def test_the_bits_are_the_same_on_any_workers():
    keys = {"measure": {"kind": "gaussian", "dim": 7}, "activation": "relu", "widths": [600]}
    keys["certify_cells"] = 6000
    xr.testing.assert_equal(run(workers=1, **keys), run(cluster="local", workers=2, **keys))


def test_reports_and_figures_show_the_bracket(tmp_path, command):
    results = run(
        tmp_path / "s.zarr", trials=2, widths=[4, 16, 64], sweep={"certify_cells": [2, 999]}
    )
    text = command("report", "s.zarr", "--target", 0.2, "--csv", "s.csv", "--html", "s.html").stdout
    assert text.count("gap not reached") == 3
    assert "Width needed for sup_certified" in text
    records = json.loads(command("report", "s.zarr", "--json").stdout)
    missed = [each["gap_missed_widths"] for each in records if each["metric"] == "sup_certified"]
    assert missed == [[4, 16, 64], []]
    first = results.sel(certify_cells=[999])
    ends = np.unique(ridgemc.plot(first).axes[0].collections[0].get_paths()[0].vertices[:, 1])
    expected = np.unique([first.sup_searched[0, 0], first.sup_certified[0, 0]])
    np.testing.assert_allclose(ends, expected)


@pytest.mark.parametrize(
    ("dim", "inputs"),
    [
        (1, STUDY["inputs"]),
        (2, {"kind": "ball", "count": 9, "low": [0, 1], "high": [1, 3]}),
        (6, STUDY["inputs"]),
        (6, {"kind": "sine", "count": 9, "modes": 3}),
        (6, {"kind": "field", "count": 9}),
    ],
)
def test_the_error_map_passes_through_the_worst_input(dim, inputs, tmp_path):
    is_set = inputs["kind"] != "field"
    measure = STUDY["measure"] | {"dim": dim}
    results = run(
        tmp_path / "s.zarr", measure=measure, inputs=inputs, certify=None, search_sup=is_set
    )
    found = error_map(StoredNetwork(tmp_path / "s.zarr", 5, 0, {}, None))
    worst = results["sup_searched" if is_set else "sup_error"][0, 0].item()
    assert np.nanmax(abs(found.errors)) == pytest.approx(worst, rel=0.01)
    assert len(plot_error_map(found).axes) == min(dim, 2)


def test_the_worst_input_is_found_below_the_margin_for_rounding():
    """Two huge terms cancel, and leave a margin far above the one narrow bump."""
    bump = ridgemc.Network(
        [[1.0], [1.0], [300]], [0, 1e-30, -231.0], [1e12, -1e12, 1e-2], "gaussian"
    )
    nothing = ridgemc.Network([[1.0]], [0.0], [1e-9], "gaussian")
    bracket = ridgemc.certify(bump, nothing, BOX)
    assert not bracket.reached
    assert bracket.lower == pytest.approx(1e-2, rel=0.05)
