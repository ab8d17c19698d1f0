"""What a fit promises with its defaults, and its fitting points."""

import numpy as np
import pytest
import xarray as xr

import plain
import ridgemc
from ridgemc import Atoms, Gaussian


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def study(measure, inputs, fit, widths, activation="relu", method="greedy", **keys):
    keys |= {"measure": measure, "activation": activation, "method": method, "widths": widths}
    return ridgemc.Workflow(trials=1, inputs=inputs, fit=fit, **keys)


def errors(*arguments, **keys):
    return ridgemc.run(study(*arguments, **keys)).l2_error.values[0]


def rarely_firing(rng, outputs=()):
    layer = plain.random_layer(rng, 400, 20, outputs)
    return layer | {"c": layer["c"] / 4 - 2}


@pytest.mark.parametrize("method", ["refit", "greedy"])
@pytest.mark.parametrize("points", [100, 256, 3000])
def test_the_default_is_near_the_best_ridge(rng, method, points):
    measure, x, fit = (
        Atoms(**rarely_firing(rng)),
        *np.split(rng.normal(size=(4000 + points, 20)), [4000]),
    )
    widths = [16, 100, 256]
    given = [
        errors(measure, x, {"values": fit, "ridge": ridge}, widths, method=method)
        for ridge in (1e-10, 1e-4, 1e-2, 0.1, 1, 10)
    ]
    assert (errors(measure, x, fit, widths, method=method) < 1.3 * np.min(given, axis=0)).all()
    assert points > 256 or (given[0] > 2 * np.min(given, axis=0)).any()


@pytest.mark.parametrize("points", [5, 20, 300])
@pytest.mark.parametrize("bias", [None, [1, 2]])
def test_a_fit_is_no_worse_than_its_neurons_own_weights(rng, tmp_path, points, bias):
    layer, x = rarely_firing(rng, (2,)), rng.normal(size=(3000, 20))
    workflow = study(Atoms(**layer, bias=bias), x, rng.normal(size=(points, 20)), [300, 390])
    results = ridgemc.run(workflow, tmp_path / "s")
    for width in workflow.widths:
        kept = np.isin(layer["c"], ridgemc.export(tmp_path / "s", width, workflow=workflow).c)
        dropped = {key: each[~kept] for key, each in layer.items()} | {"activation": "relu"}
        own = plain.errors(dropped, x, 0)[1]
        assert results.l2_error.sel(width=width).item() < 1.1 * own


@pytest.mark.parametrize("method", ["refit", "greedy"])
@pytest.mark.parametrize(
    ("activation", "dim", "scale", "points"),
    [("gaussian", 1, 4, 4000), ("tanh", 2, 1, 600), ("cexp", 1, 3, 100), ("cos", 3, 0.01, 3000)],
)
@pytest.mark.slow
def test_with_exact_targets_a_fit_is_near_numpys(
    rng, tmp_path, method, activation, dim, scale, points
):
    measure = Gaussian(dim, scale=scale, bias_mean=1, bias_std=1)
    x, fit = np.split(rng.uniform(-1, 1, (300 + points, dim)), [300])
    table = {"values": fit, "pool": 300}
    workflow = study(measure, x, table, [12, 40, 280], activation, method)
    results = ridgemc.run(workflow, tmp_path / "s")
    for width in workflow.widths:
        network = ridgemc.export(tmp_path / "s", width, workflow=workflow)
        design, measured = (
            plain.BETA[activation](each @ network.a.T + network.c) for each in (fit, x)
        )
        targets, exact = (measure.reference(each, network.activation).values for each in (fit, x))
        best = np.sqrt(np.mean(abs(measured @ np.linalg.lstsq(design, targets)[0] - exact) ** 2))
        assert results.l2_error.sel(width=width).item() < 30 * best


@pytest.mark.parametrize("method", ["refit", "greedy"])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_width_does_not_depend_on_the_others(method, activation):
    keys = Gaussian(2, bias_mean=1), {"kind": "box", "count": 50}, {"count": 900, "pool": 600}
    widths = [3, 64, 70, 256, 300, 600]
    together = errors(*keys, widths, activation, method)
    assert together.tolist() == [errors(*keys, [each], activation, method)[0] for each in widths]


@pytest.mark.parametrize("activation", ["relu", lambda u: np.maximum(u, u / 10)])
@pytest.mark.parametrize("ridge", [None, 0.01])
def test_rescaling_a_relu_neuron_or_all_weights_changes_nothing(rng, activation, ridge):
    a, c, v = plain.random_layer(rng, 80, 6).values()
    keys = (
        {"kind": "box", "count": 99},
        {"count": 200} | ({"ridge": ridge} if ridge else {}),
        [5, 40],
    )
    expected, factors = errors(Atoms(a, c, v), *keys, activation), 10.0 ** rng.integers(-9, 9, 80)
    rescaled = Atoms(a * factors[:, None], c * factors, v / factors)
    np.testing.assert_allclose(errors(rescaled, *keys, activation), expected, rtol=1e-7)
    for factor in (1e-100, 1e100):
        found = errors(Atoms(a, c, v * factor), *keys, activation)
        np.testing.assert_allclose(found / factor, expected, rtol=1e-7)


def test_copies_among_the_fitting_points_do_not_pass_for_validation(rng):
    measure, x, fit = Atoms(**rarely_firing(rng)), *np.split(rng.normal(size=(3150, 20)), [3000])
    once, thrice = (errors(measure, x, np.tile(fit, (n, 1)), [150]) for n in (1, 3))
    assert thrice < 1.2 * once


ROUNDINGS = {
    "none": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "decimals": lambda x: x.round(2),
    "digits": lambda x: np.vectorize(lambda value: float(f"{value:.4g}"))(x),
    "arithmetic": lambda x: x * 0.1 / 0.1 + 1e-11,
}


@pytest.mark.parametrize("dim", [3, 300])
@pytest.mark.parametrize("name", list(ROUNDINGS))
def test_measured_inputs_among_the_fitting_points_are_refused_or_counted(rng, name, dim):
    x, others = np.split(rng.normal(size=(900, dim)), [300])
    rounded = ROUNDINGS[name](x)
    for inputs, copies in ((x, rounded), (rounded, x)):
        with pytest.raises(ridgemc.InputError, match=r"fit: .*include 200 of the 300 inputs"):
            errors(Gaussian(dim), inputs, np.vstack([others, copies[100:]]), [4], method="refit")
        workflow = study(
            Gaussian(dim), inputs, np.vstack([others, copies[-40:]]), [4], method="refit"
        )
        assert ridgemc.run(workflow).fit_overlap == 40


def test_common_tokens_run_and_are_counted(rng):
    vocabulary = rng.normal(size=(2000, 8))
    measured, fitted = (rng.zipf(1.3, count) % 2000 for count in (500, 5000))
    workflow = study(Gaussian(8), vocabulary[measured], vocabulary[fitted], [4], method="refit")
    assert ridgemc.run(workflow).fit_overlap == np.isin(measured, fitted).sum() > 250


@pytest.mark.parametrize("count", [1, 100, 150, 5000])
def test_neighbours_by_chance_are_no_overlap(rng, count):
    grid, fit = np.linspace(0, 1, 101)[:, None], rng.random((count, 1))
    assert ridgemc.run(study(Gaussian(1), grid, fit, [4], method="refit")).fit_overlap == 0


def test_greedy_over_all_atoms_is_stored_as_deterministic(rng):
    keys = {"inputs": {"kind": "box", "count": 9}, "fit": {"count": 50}, "widths": [4], "trials": 2}
    sweep = {"method": ["greedy", "refit", "sample"]}
    measure = Atoms(**plain.random_layer(rng, 9, 2))
    results = ridgemc.run(ridgemc.Workflow(measure=measure, activation="tanh", sweep=sweep, **keys))
    xr.testing.assert_equal(
        results.deterministic == 1, results.l2_error.std("trial").squeeze(drop=True) == 0
    )
    np.testing.assert_array_equal(results.fit_overlap, [0, 0, np.nan])


@pytest.mark.parametrize("jitter", [1e-7, 0.01])
def test_near_copies_do_not_pass_for_validation_either(rng, jitter):
    measure, x = Atoms(**plain.random_layer(rng, 400, 16)), rng.normal(size=(500, 16))
    fit = rng.normal(size=(150, 16))
    augmented = fit.repeat(3, axis=0) + jitter * rng.normal(size=(450, 16))
    once, thrice = (errors(measure, x, each, [190], method="refit") for each in (fit, augmented))
    assert thrice < 1.2 * once


def test_a_neuron_that_fires_on_one_point_does_not_keep_a_fit_from_being_exact(rng):
    a, c, v = plain.random_layer(rng, 32, 4).values()
    x, fit = np.split(rng.normal(size=(900, 4)), [500])
    c[0] = -np.sort(fit @ a[0])[-2:].mean()
    assert errors(Atoms(a, c, np.sign(v)), x, fit, [512], method="refit") < 1e-11


@pytest.mark.parametrize("dim", [2, 3, 4])
def test_a_grid_of_short_decimals_is_no_rounded_copy(rng, dim):
    def grid(points):
        return np.stack(np.meshgrid(*[np.linspace(0, 1, points)] * dim), -1).reshape(-1, dim)

    for inputs, shared in ((rng.random((500, dim)), 0), (grid(16), 6**dim)):
        workflow = study(Gaussian(dim), inputs, grid(11), [4], method="refit")
        assert ridgemc.run(workflow).fit_overlap == shared


@pytest.mark.parametrize("method", ["refit", "greedy"])
def test_tokens_that_were_all_seen_are_fitted_exactly(rng, method):
    layer, tokens = Atoms(**plain.random_layer(rng, 400, 8, ())), rng.normal(size=(40, 8))
    x, fit = (tokens[rng.integers(40, size=count)] for count in (300, 3000))
    assert errors(layer, x, fit, [90], method=method) < 1e-11


def test_one_far_off_point_does_not_decide_the_ridge(rng, tmp_path):
    layer, x = Atoms(**plain.random_layer(rng, 100, 5, ())), rng.normal(size=(700, 5))
    np.save(tmp_path / "x.npy", np.vstack([x[200:], 1000 * x[:1]]))
    fit = {"kind": "file", "path": tmp_path / "x.npy"}
    default, least = (
        errors(layer, x[1:200], fit | keys, [50, 150], method="refit")
        for keys in ({}, {"ridge": 0})
    )
    assert (default < 1.3 * least).all()


def test_atoms_that_the_fitting_points_say_nothing_of_keep_their_weights(rng, tmp_path):
    layer, x = rarely_firing(rng), rng.normal(size=(400, 20)) / 5
    layer["c"][:100] += 2
    workflow = study(Atoms(**layer), 10 * x[:50], x[50:], [390, 400])
    assert ridgemc.run(workflow, tmp_path / "s.zarr").l2_error[0, 1] < 1e-11
    network = ridgemc.export(tmp_path / "s.zarr", 390, workflow=workflow)
    is_silent = (x[50:] @ network.a.T + network.c <= 0).all(axis=0)
    own = dict(zip(layer["c"], layer["v"], strict=True))
    assert is_silent.sum() > 10
    np.testing.assert_allclose(network.v[is_silent].ravel(), [own[c] for c in network.c[is_silent]])


@pytest.mark.parametrize("method", ["refit", "greedy"])
@pytest.mark.parametrize("seed", range(3))
def test_relus_that_are_dependent_on_the_fitting_points_get_no_weight_from_rounding(method, seed):
    rng = np.random.default_rng([seed, 1])
    layer, x = Atoms(**plain.random_layer(rng, 400, 1, ())), rng.normal(size=(6000, 1))
    default, fixed = (
        errors(layer, x[:4000], {"values": x[4000:]} | keys, [200, 300, 350, 398], method=method)
        for keys in ({}, {"ridge": 1e-10})
    )
    assert (default < 10 * fixed).all()


def test_neighbours_along_the_fine_axis_of_a_mesh_do_not_pass_for_validation(rng):
    layer, x = Atoms(**plain.random_layer(rng, 400, 2, ())), rng.uniform(-1, 1, (2000, 2))
    axes = np.meshgrid(np.linspace(-1, 1, 200), np.linspace(-1, 1, 5))
    fit = {"values": np.stack(axes, -1).reshape(-1, 2)}
    default, *given = (
        errors(layer, x, fit | keys, [100, 200, 300], method="refit")
        for keys in ({}, *({"ridge": ridge} for ridge in (1e-8, 1e-6, 1e-4, 1e-2)))
    )
    assert (default < 1.3 * np.min(given, axis=0)).all()


def test_an_outlier_does_not_make_other_points_look_alike():
    x, fit = np.random.default_rng(0).normal(size=(2, 60, 3))
    x[0] = 1e6
    keys = {"activation": "relu", "method": "refit", "trials": 1, "widths": [2]}
    assert (
        ridgemc.run(ridgemc.Workflow(measure=Gaussian(3), inputs=x, fit=fit, **keys)).fit_overlap
        == 0
    )


def test_the_default_pool_grows_and_widths_stay_nested():
    keys = {
        "measure": Gaussian(6, bias_std=1),
        "activation": "relu",
        "method": "greedy",
        "trials": 1,
    }
    keys |= {"inputs": {"kind": "ball", "count": 50}}
    narrow, wide, fixed = (
        ridgemc.run(ridgemc.Workflow(**keys, widths=widths, fit={"count": 600} | pool)).l2_error
        for widths, pool in (([256], {}), ([256, 300], {}), ([256], {"pool": 1024}))
    )
    assert narrow.item() == fixed.item() == pytest.approx(wide.sel(width=256).item(), rel=1e-9)


def test_rows_of_short_numbers_and_a_flag_are_no_rounded_copies(rng):
    x = np.c_[
        rng.uniform(30, 200, 1200).round(1), rng.integers(1950, 2020, 1200), rng.random(1200) < 0.4
    ]
    shared = len({*map(tuple, x[:200])} & {*map(tuple, x[200:])})
    assert (
        ridgemc.run(study(Gaussian(3), x[:200], x[200:], [4], method="refit")).fit_overlap == shared
    )
