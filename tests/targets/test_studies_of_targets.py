"""Targets with the rest: stores, exports, fits, searches, files and processes."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import plain
import ridgemc
from life import Life
from ridgemc.targets.solver import Solver

X = np.random.default_rng(0).uniform([1990, 0], [2025, 0.01], (300, 2))


def function(x):
    return np.sin((x[:, 0] - 1990) / 10) + np.sqrt(100 * x[:, 1])


def pair(x):
    return np.column_stack([function(x), 1j * x[:, 1]])


Y = function(X)
BOX = {"kind": "box", "low": [1990, 0], "high": [2025, 0.01], "count": 200}
PLAIN = {"activation": "tanh", "trials": 1, "widths": [8, 300]}
FUNCTION = PLAIN | {
    "target": {"function": function, "tolerance": 0.1},
    "inputs": BOX,
    "fit": {"count": 300},
}
DATA = PLAIN | {"target": {"x": X, "y": Y, "tolerance": 0.2}}
FEATURES = {"kind": "gaussian", "dim": 2, "scale": 1e-3, "bias_std": 2}


def with_target(table, **keys):
    return table | {"target": table["target"] | keys}


def run(table, store=None, **options):
    return ridgemc.run(ridgemc.Workflow(**table), store, **options)


def exported(table, folder, width=300):
    results, paths = run(table, folder / "s.zarr"), [folder / "n.npz", folder / "x.npz"]
    workflow = ridgemc.Workflow(**table)
    ridgemc.export(folder / "s.zarr", width, workflow=workflow, output=paths[0], inputs=paths[1])
    return results, *map(plain.arrays_of, paths)


@pytest.mark.parametrize("table", [FUNCTION, DATA])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"method": "greedy", "activation": "relu"},
        {"method": "refit", "sampler": "sobol"},
        {"random_signs": True, "precision": "float32"},
        {"measure": FEATURES},
    ],
)
def test_stored_errors_are_against_the_target(table, keys, tmp_path):
    results, network, given = exported(table | keys, tmp_path)
    y = function(given["x"])
    sup, l2, _ = plain.errors(network, given["x"], y)
    stored = results.sel(trial=0, width=300)
    found = [stored.sup_error, stored.l2_error, stored.target_spread, stored.reference_sup]
    np.testing.assert_allclose(found, [sup, l2, y.std(), abs(y).max()], rtol=1e-4)
    assert l2 < (0.9 if "measure" in keys else 0.4) * y.std()


@pytest.mark.parametrize("keys", [{}, {"measure": FEATURES}, {"method": "greedy"}])
def test_weighted_complex_outputs(keys, tmp_path):
    table = with_target(FUNCTION, function=pair, output_weights=[1, 1e4]) | keys
    results, network, given = exported(table, tmp_path)
    assert network["output_weights"].tolist() == [1, 1e4]
    _, l2, _ = plain.errors(network, given["x"], y := pair(given["x"]))
    assert l2 == pytest.approx(float(results.l2_error[0, -1]), rel=1e-4)
    assert float(results.target_spread) == pytest.approx(np.sqrt(y.var(axis=0) @ [1, 1e4]))


def test_sampled_networks_converge_to_the_representation_error():
    results = run(FUNCTION | {"trials": 30, "widths": [2**k for k in range(0, 19, 2)]})
    assert abs(results.l2_error[:, -1].mean() / results.representation_error - 1) < 0.02
    assert abs(ridgemc.rates(results).slope.sel(metric="l2_error") + 0.5) < 0.06


def test_held_out_rows_are_never_fitted(tmp_path):
    """Pure noise, measured thrice at each input: any leak would look like skill."""
    rng = np.random.default_rng(0)
    x, y = np.tile(rng.normal(size=(100, 8)), (3, 1)), np.tile(rng.normal(size=100), 3)
    table = with_target(DATA, x=x, y=y + 1e-3 * rng.normal(size=300), held_out=0.3) | {
        "method": "greedy"
    }
    results, _, given = exported(table, tmp_path)
    assert (results.input_count, len(np.unique(given["x"], axis=0))) == (90, 30)
    assert results.fit_overlap == 0
    assert (results.l2_error / results.target_spread).min() > 0.9
    assert results.l2_error.max() < 1.3 * y.std()


def test_the_order_of_the_rows_changes_nothing():
    order = np.argsort(Y)
    first, second = run(DATA), run(with_target(DATA, x=X[order], y=Y[order]))
    np.testing.assert_allclose(first.l2_error, second.l2_error, rtol=1e-9)


def test_one_solve_serves_a_sweep_a_resume_an_extension_and_an_export(tmp_path, monkeypatch):
    solves, add_tasks = [], Solver.add_tasks
    monkeypatch.setattr(Solver, "add_tasks", lambda *given: solves.append(add_tasks(*given)))
    table = FUNCTION | {"sweep": {"method": ["sample", "greedy"], "inputs.count": [50]}}
    life = Life(table, tmp_path / "s.zarr")
    ridgemc.run(life.workflow, life.store)
    table |= {
        "trials": 2,
        "sweep": {"method": ["refit", "sample", "greedy"], "inputs.count": [9, 50]},
    }
    life.interrupt(2)
    life.export(ridgemc.run(life.workflow, life.store), max)
    assert len(solves) == 1
    life.finish()


def test_a_lost_measure_is_computed_again(tmp_path):
    life = Life(DATA, tmp_path / "s.zarr")
    life.interrupt(0)
    results = life.finish()
    [record] = life.store.glob("records/measure-*")
    record.write_bytes(record.read_bytes()[:-1])
    with pytest.raises(ridgemc.InputError, match="Γ is missing or damaged"):
        life.export(results, max)
    life.export(life.finish(), max)


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (FUNCTION, {"function": lambda x: function(x) + (x[:, 0] > 2024.99)}),
        (FUNCTION, {"tolerance": 0.2}),
        (DATA, {"y": Y + (np.arange(300) == 77)}),
        (DATA, {"held_out": 0.3}),
    ],
)
def test_another_target_is_another_study(table, keys, tmp_path):
    run(table, tmp_path / "s.zarr")
    with pytest.raises(ridgemc.InputError, match="different study"):
        run(with_target(table, **keys), tmp_path / "s.zarr")


def test_a_search_stays_inside_the_set():
    """The square root has no values just outside."""
    results = run(FUNCTION | {"search_sup": True, "method": "greedy", "widths": [8]})
    assert results.sup_searched > 1.2 * results.sup_error
    assert results.worst_input[0, 0, 1] == 0


@pytest.mark.slow
def test_processes_give_the_same_bits():
    table = with_target(FUNCTION, function=lambda x: np.cos(x[:, 0] / 9)) | {
        "fit": {"count": 25000}
    }
    xr.testing.assert_equal(run(table, workers=1), run(table, cluster="local", workers=2))


@pytest.mark.slow
def test_an_operator_has_one_curve_on_all_grids():
    table = ridgemc.Workflow.load(plain.WORKFLOWS / "darcy.toml").resolved()
    table = with_target(table, tolerance=0.1) | {"trials": 40, "widths": [4, 32]}
    table["fit"]["count"] = 1000
    results = ridgemc.run(ridgemc.Workflow(plain.WORKFLOWS, **table))
    for each in (results.total_variation, results.l2_error.mean("trial"), results.target_spread):
        assert abs(each / each.mean("inputs_nodes") - 1).max() < 0.2


@pytest.mark.parametrize(
    "keys",
    [
        {"path": "plain.csv", "y": "price"},
        {"path": "saved.csv", "y": "PRICE", "columns": ["year", "size"]},
        {"path": "bare.txt", "y": 2},
        {"x": "x.npy", "y": "y.csv"},
        {"X": pd.DataFrame(X), "y": pd.Series(Y)},
        {"x": pd.DataFrame({"a": X[:, 0], "price": Y, "b": X[:, 1]}), "y": "price"},
        {"x": X.tolist(), "y": Y.tolist()},
    ],
)
def test_every_form_of_data_gives_the_same(keys, tmp_path):
    frame = pd.DataFrame({"year": X[:, 0], "price": Y, "size": X[:, 1]})
    frame.to_csv(tmp_path / "plain.csv")
    frame.assign(town="a").to_csv(tmp_path / "saved.csv", sep=";", decimal=",", index=False)
    frame.price.to_csv(tmp_path / "y.csv", index=False)
    np.savetxt(tmp_path / "bare.txt", frame)
    np.save(tmp_path / "x.npy", X)
    table = with_target(DATA, tolerance=0.5)
    results = ridgemc.run(
        ridgemc.Workflow(tmp_path, **table | {"target": keys | {"tolerance": 0.5}})
    )
    xr.testing.assert_equal(results, run(table))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (with_target(FUNCTION, function=lambda x: x.T), r"must return \(37,\) or \(37, outputs\)"),
        (with_target(FUNCTION, function=lambda x: x[0] + x[1]), "with an input in each row"),
        (with_target(FUNCTION, function=lambda x: np.sum(x**2)), "each row of x alone"),
        (with_target(FUNCTION, function=lambda x: x - x.mean(0)), "each row of x alone"),
        (with_target(FUNCTION, function=lambda x: np.log(2024.8 - x[:, 0])), "NaN .* at .2"),
        (with_target(FUNCTION, function=lambda x: 1 / 0), "ZeroDivisionError"),
        (with_target(FUNCTION, function=lambda x: None), "must hold numbers"),
        (with_target(FUNCTION, function=lambda x: 1e200 * x), "overflow"),
        (with_target(FUNCTION, held_out=0.1), "held_out: is for data"),
        (with_target(FUNCTION, output_weights=[1, 2]), r"output_weights has shape \(2,\)"),
        (FUNCTION | {"inputs": {"kind": "box", "count": 9}}, "dim: is missing"),
        (FUNCTION | {"inputs": None}, "inputs: is missing"),
        (FUNCTION | {"fit": {"count": 3}}, "too few points"),
        (FUNCTION | {"inputs": X, "fit": X}, "fit on other points"),
        (FUNCTION | {"target": None}, "measure: is missing"),
        (with_target(DATA, y=Y[1:]), "x has 300 rows, but y has 299"),
        (with_target(DATA, x=X[:9], y=Y[:9]), "too few rows: 9"),
        (with_target(DATA, held_out=0.999), "too few rows"),
        (with_target(DATA, y=np.where(Y > 1.5, np.nan, Y)), "y: .* is nan"),
        (with_target(DATA, x=1j * X), "real numbers"),
        (with_target(DATA, y=None), "y: is missing"),
        (with_target(DATA, x=pd.DataFrame(X), y=pd.Series(Y)[::-1]), "different indexes"),
        (
            with_target(FUNCTION, function=lambda x: x + 1e-6 * np.random.default_rng().random()),
            "call to call",
        ),
        (DATA | {"inputs": BOX}, "leave this out"),
        (DATA | {"fit": {"count": 9}}, "only `ridge` and `pool`"),
        (DATA | {"search_sup": True}, "a set to search"),
        (DATA | {"measure": ridgemc.Gaussian(3)}, "x has 2 columns"),
    ],
)
def test_bad_targets_are_refused_before_any_work(table, cause, tmp_path):
    with pytest.raises(ridgemc.InputError, match=cause):
        run(table, tmp_path / "s.zarr")
    assert not (tmp_path / "s.zarr").exists()


def test_rows_in_another_order_are_refused_wherever_they_have_labels(tmp_path):
    x, y = pd.DataFrame(X, columns=["a", "b"]).sort_values("a"), pd.Series(Y, name="y")
    x.to_csv(tmp_path / "x.csv")
    y.to_csv(tmp_path / "y.csv")
    for pair in [(tmp_path / "x.csv", tmp_path / "y.csv"), (xr.DataArray(x), xr.DataArray(y))]:
        with pytest.raises(ridgemc.InputError, match="different indexes"):
            ridgemc.represent(dict(zip("xy", pair, strict=True)), "tanh")
    with pytest.raises(ridgemc.InputError, match="different indexes"):
        ridgemc.ridgelet_transform(x, y, [1, 0], 0)


def test_the_spread_and_the_representation_error_add_up_over_blocks(tmp_path):
    table = with_target(FUNCTION, function=lambda x: 1e8 + function(x)) | {"widths": [2**22]}
    table["inputs"] = BOX | {"kind": "grid", "points": 150}
    del table["inputs"]["count"]
    results = run(table)
    x = np.stack(np.meshgrid(*np.linspace(BOX["low"], BOX["high"], 150).T), -1).reshape(-1, 2)
    assert float(results.target_spread) == pytest.approx(function(x).std(), rel=1e-6)
    assert abs(results.representation_error / results.l2_error - 1) < 0.02
    assert abs(results.representation_sup_error / results.sup_error - 1) < 0.02
