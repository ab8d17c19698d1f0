"""Sobol' points, refitting, greedy selection and the search for the worst input."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import plain
import ridgemc
import zoo

PLANE = {"kind": "gaussian", "dim": 2, "bias_std": 0.5}


def exported(store, workflow, width, **keys):
    paths = {"output": store.parent / "n.npz", "inputs": store.parent / "x.npz"}
    ridgemc.export(store, width, workflow=workflow, **paths, **keys)
    return map(plain.arrays_of, paths.values())


def test_each_method_buys_less_error_for_a_neuron():
    results = ridgemc.run(plain.WORKFLOWS / "samplers.toml").l2_error.mean("trial").sel(width=256)
    iid, sobol = (results.sel(sampler=name).to_series() for name in ("iid", "sobol"))
    assert iid["sample"] > 10 * sobol["sample"] > 10 * sobol["refit"] > 10 * sobol["greedy"]


@pytest.mark.parametrize("method", ["refit", "greedy"])
@pytest.mark.parametrize(
    "name",
    ["gaussian in the span", "atoms", "complex vector atoms", "fourier", "dirichlet function"],
)
def test_fitted_exports_have_their_stored_errors(name, method, tmp_path):
    sweep = {"method": ["sample", method]}
    workflow = zoo.workflow(name, widths=[1, 7, 300], fit={"count": 2500, "pool": 300}, sweep=sweep)
    results = ridgemc.run(workflow, tmp_path / "s")
    fitted = results.sel({"method": method, "trial": 1})
    for width in (1, 7, 300):
        arrays, given = exported(tmp_path / "s", workflow, width, trial=1, case={"method": method})
        sup, l2, scale = plain.errors(arrays, given["x"], given["reference"])
        stored = fitted.sel(width=width)
        assert max(abs(sup - stored.sup_error), abs(l2 - stored.l2_error)) <= 2.2e-13 * scale
    assert stored.l2_error < results.l2_error.sel({"method": "sample", "width": 300}).min()


def test_refit_is_least_squares_on_the_fitting_points(tmp_path):
    x, points = np.split(np.random.default_rng(0).normal(size=(3000, 2)), [10])
    keys = {"trials": 1, "widths": [6], "measure": {"kind": "gaussian", "dim": 2}}
    keys["fit"] = {"values": points, "ridge": 0}
    workflow = ridgemc.Workflow(activation="cos", method="refit", inputs=x, **keys)
    ridgemc.run(workflow, tmp_path / "s")
    network = ridgemc.export(tmp_path / "s", 6, workflow=workflow)
    targets = np.exp(-(points**2).sum(axis=1) / 2)
    expected = np.linalg.lstsq(np.cos(points @ network.a.T), targets)[0]
    np.testing.assert_allclose(network.v, expected, rtol=1e-5)


def test_generated_fitting_points_are_not_the_measured_ones():
    keys = {"trials": 1, "widths": [200], "measure": PLANE, "activation": "relu", "method": "refit"}
    inputs = {"kind": "box", "count": 20}
    results = ridgemc.run(ridgemc.Workflow(inputs=inputs, fit=inputs, **keys))
    assert results.sup_error > 1e-5  # 200 neurons would interpolate 20 points


def test_a_narrowed_layer_keeps_its_tensors_names(tmp_path, command):
    rng = np.random.default_rng(1)
    layer = plain.random_layer(rng, 40, 3, (2,))
    tensors = {
        "up.w": layer["a"],
        "up.b": layer["c"],
        "down.w": layer["v"].T.copy(),
        "down.b": np.ones(2),
    }
    save_file(tensors, tmp_path / "model.safetensors")
    for name in ("x", "fit"):
        np.save(tmp_path / name, rng.normal(size=(500, 3)))
    (tmp_path / "w.toml").write_text("""
        trials = 2
        widths = [10, 64]
        activation = "gelu"
        method = "greedy"
        inputs = { kind = "file", path = "x.npy" }
        fit = { kind = "file", path = "fit.npy" }
        [measure]
        kind = "atoms"
        path = "model.safetensors"
        a = "up.w"
        c = "up.b"
        v = "down.w"
        bias = "down.b"
    """)
    results = ridgemc.run(tmp_path / "w.toml", tmp_path / "s")
    assert results.l2_error.sel(width=64).max() < 1e-3 * results.reference_l2
    command("export", "s", "--width", 10, "--trial", 1, "-o", "narrow.safetensors")
    narrow, x = load_file(tmp_path / "narrow.safetensors"), np.load(tmp_path / "x.npy")

    def block(t):
        return plain.BETA["gelu"](x @ t["up.w"].T + t["up.b"]) @ t["down.w"].T + t["down.b"]

    assert narrow["down.w"].shape == (2, 10)
    error = plain.norms(block(narrow) - block(tensors)).max()
    assert error == pytest.approx(results.sup_error.sel(trial=1, width=10).item())


@pytest.mark.parametrize(
    ("activation", "method"), [("relu", "sample"), ("cos", "sample"), ("relu", "refit")]
)
@pytest.mark.parametrize("kind", ["box", "ball"])
def test_the_search_finds_the_maximum_of_a_fine_grid(kind, activation, method, tmp_path):
    inputs = {"kind": kind, "count": 30, "decay": 1, "radius": 3}
    keys = {"measure": PLANE, "activation": activation, "method": method, "inputs": inputs}
    workflow = ridgemc.Workflow(trials=3, widths=[8, 64, 512], search_sup=True, **keys)
    results = ridgemc.run(workflow, tmp_path / "s")
    assert (results.sup_searched >= results.sup_error).all()

    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 401)] * 2), axis=-1).reshape(-1, 2)
    if kind == "ball":
        grid /= np.maximum(np.linalg.norm(grid, axis=1, keepdims=True), 1)
    grid *= [3, 1.5]

    def f(x):
        s = (x**2).sum(axis=1) + 0.25
        return np.sqrt(s / (2 * np.pi)) if activation == "relu" else np.exp(-s / 2)

    for trial, width in np.ndindex(3, 3):
        cell = results.isel(trial=trial, width=width)
        network = ridgemc.export(tmp_path / "s", cell.width.item(), trial=trial)
        assert cell.sup_searched > 0.99 * abs(network(grid) - f(grid)).max()
        x = cell.worst_input.values[None]
        assert np.linalg.norm(x[0] / [3, 1.5], np.inf if kind == "box" else 2) <= 1 + 1e-12
        value, scale = plain.evaluate(
            {"a": network.a, "c": network.c, "v": network.v, "activation": activation}, x
        )
        assert abs(abs(value - f(x)).item() - cell.sup_searched) <= 1e-12 * max(scale, 1)


@pytest.mark.parametrize(
    "name",
    [
        "gaussian in the span",
        "complex vector atoms",
        "dirichlet function",
        "convolution",
        "polar density",
    ],
)
def test_the_search_climbs_above_the_sampled_inputs(name, tmp_path):
    workflow = zoo.workflow(name, search_sup=True)
    results = ridgemc.run(workflow, tmp_path / "s").sel(width=7)
    assert (results.sup_searched > 1.02 * results.sup_error).all()
    network = ridgemc.export(tmp_path / "s", 7, workflow=workflow)
    measure, x = zoo.example(name).measure, results.worst_input.values[:1]
    error = network(x).reshape(1, -1) - measure.reference(x, network.activation).values
    assert measure.outputs.norms(error).item() == pytest.approx(results.sup_searched[0].item())


def test_worst_inputs_of_different_dimensions_share_a_store(tmp_path):
    sweep = {"measure.dim": [2, 300], "search_sup": [False, True]}
    keys = {"trials": 1, "widths": [4], "activation": "relu", "measure": PLANE, "inputs": zoo.BOX}
    ridgemc.run(ridgemc.Workflow(sweep=sweep, **keys), tmp_path / "s")
    lengths = ridgemc.open(tmp_path / "s").worst_input.count("coordinate").squeeze()
    assert lengths.values.tolist() == [[0, 2], [0, 300]]


def test_a_search_along_leading_axes_finds_what_one_along_all_does(monkeypatch):
    keys = {"measure": ridgemc.Gaussian(200, variance_decay=2), "activation": "relu", "trials": 2}
    inputs = {
        "kind": "box",
        "count": 20,
        "low": list(-0.5 / np.arange(1, 201)),
        "high": list(1 / np.arange(1, 201)),
    }
    workflow = ridgemc.Workflow(inputs=inputs, widths=[64], search_sup=True, **keys)
    quick = ridgemc.run(workflow)
    monkeypatch.setattr("ridgemc.metrics.landscape._LEADING", 1)
    thorough = ridgemc.run(workflow)
    assert not quick.worst_input.equals(thorough.worst_input)
    assert (quick.sup_searched > 0.99 * thorough.sup_searched).all()
