"""The computed Γ, checked in plain NumPy on points that ridgemc has never seen."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

import plain
import ridgemc
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.optimize.lasso import Lasso
from ridgemc.targets import kernel_ridge
from ridgemc.targets.model import Error

SQUARE = {"kind": "box", "dim": 2, "count": 2000}
FRESH = np.random.default_rng(9).uniform(-1, 1, (2000, 2))


def bump(x):
    return np.exp(-(x[:, 0] ** 2)) + x[:, 0] * x[:, 1]


def quickly(target, activation="tanh", inputs=SQUARE, tolerance=0.05):
    return ridgemc.represent(target, activation, inputs, tolerance=tolerance, fit={"count": 2500})


def integral(measure, beta, x):
    a, c, v = measure.neurons
    return beta(x @ a.T + c) @ v + measure.bias


def miss(measure, beta, x, y, weights=1):
    y = y.reshape(len(x), -1)
    gaps, spread = integral(measure, beta, x) - y, y - y.mean(axis=0)
    return np.sqrt(
        np.mean(plain.norms(gaps, weights) ** 2) / np.mean(plain.norms(spread, weights) ** 2)
    )


def test_the_sine_has_nearly_the_least_total_variation():
    """A convex solver on a fine grid of kinks finds V / spread = 11.86 at this error."""
    measure = ridgemc.represent(lambda x: np.sin(2 * np.pi * x[:, 0]), "relu", SQUARE | {"dim": 1})
    x = np.linspace(-1, 1, 5001)[:, None]
    assert miss(measure, plain.BETA["relu"], x, np.sin(2 * np.pi * x)) < 0.0102
    a, c, v = measure.neurons
    sizes = np.sqrt(np.mean(plain.BETA["relu"](x @ a.T + c) ** 2, axis=0))
    assert sizes @ abs(v[:, 0]) == pytest.approx(measure.total_variation, rel=0.02)
    assert 11.7 < sizes @ abs(v[:, 0]) * 2**0.5 < 12.15


@pytest.mark.parametrize(
    "activation", [*ACTIVATIONS, np.exp, lambda u: 50 * np.maximum(u, 0) ** 2, np.sign]
)
@pytest.mark.slow
def test_every_activation(activation):
    tolerance = 0.3 if activation is np.sign else 0.05
    measure = quickly(bump, activation, tolerance=tolerance)
    found = miss(measure, plain.BETA.get(activation, activation), FRESH, bump(FRESH))
    assert measure.reached
    assert found == pytest.approx(measure.error, rel=0.25)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.exp(2j * x[:, 0]) * x[:, 1],
        lambda x: np.column_stack([bump(x), 1e3 + x[:, 0], 0 * x[:, 0]]),
        lambda x: np.exp(1j * x @ np.linspace([0, 1], [2, 0], 40).T).reshape(-1, 5, 8),
        lambda x: 1e-90 * bump(x),
    ],
)
def test_every_kind_of_output(function):
    assert miss(quickly(function), np.tanh, FRESH, function(FRESH)) < 0.055


def test_units_change_nothing():
    low, high = np.array([1990, -1e-6]), np.array([2025, 3e-6])
    own = quickly(bump, "relu")
    other = quickly(
        lambda x: bump((x - low) / (high - low) * 2 - 1),
        "relu",
        SQUARE | {"low": low, "high": high},
    )
    x = low + (FRESH + 1) / 2 * (high - low)
    assert miss(other, plain.BETA["relu"], x, bump(FRESH)) < 0.055
    assert other.total_variation == pytest.approx(own.total_variation, rel=0.1)


def test_many_inputs_with_few_directions():
    rng = np.random.default_rng(0)
    z, mixing = rng.uniform(-1, 1, (1000, 2)), rng.normal(size=(2, 300))
    measure = ridgemc.represent({"x": z @ mixing, "y": bump(z)}, "gelu", tolerance=0.05)
    assert miss(measure, plain.BETA["gelu"], FRESH @ mixing, bump(FRESH)) < 0.055


@pytest.mark.parametrize("function", [lambda x: 0.1, lambda x: 0 * x[:, 0], lambda x: 0 * x + 7])
def test_a_constant_is_all_bias(function):
    measure = quickly(function)
    assert (measure.total_variation, measure.error, measure.reached) == (0, 0, True)
    np.testing.assert_allclose(measure.bias, np.max(function(FRESH)))


def test_constant_columns_are_ignored():
    x = np.column_stack([np.full(2000, 0.1), FRESH, np.zeros(2000)])
    measure = ridgemc.represent({"x": x, "y": bump(FRESH)}, "tanh", tolerance=0.05)
    assert measure.reached
    assert not measure.neurons.a[:, [0, 3]].any()


@pytest.mark.parametrize("tail", ["long", "marked as missing"])
def test_a_far_tail_does_not_inflate_the_variation(tail):
    rng = np.random.default_rng(0)
    if tail == "long":
        y = np.log(x := rng.lognormal(0, 2, 2000))
    else:
        x = rng.random((500, 2))
        x[::100, 0] = -9999
        y = np.tanh(2 * x[:, 0]) + x[:, 1]
    measure = ridgemc.represent({"x": x, "y": y}, "tanh", tolerance=0.1)
    assert measure.reached
    assert measure.total_variation < 8 * y.std()


def test_one_freak_row_does_not_decide_validation():
    residuals = np.random.default_rng(0).normal(size=(3000, 1))
    freak = np.vstack([residuals, [[500]]])
    assert Error.of(residuals).upper < Error.of(freak).upper < 1.03 * Error.of(residuals).upper


def test_the_tolerance_holds_on_the_faces_of_a_grid():
    grid = {"kind": "grid", "dim": 2, "points": 10}
    assert quickly(lambda x: np.exp(x[:, 0]) + x[:, 1], inputs=grid, tolerance=0.03).reached


def test_few_exact_rows_are_not_fitted_far_below_the_tolerance():
    x = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    data = {"x": x, "y": np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]}
    assert 0.01 < ridgemc.represent(data, "tanh", tolerance=0.05).error < 0.05


def test_noise_is_not_fitted_and_the_miss_is_told(caplog):
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, (400, 2))
    y = bump(x) + 0.1 * rng.normal(size=400)
    measure = ridgemc.represent({"x": x, "y": y}, "tanh")
    assert not measure.reached
    assert f"comes within {measure.error:.3g}" in caplog.text
    grid = {"alpha": np.logspace(-4, 0, 5), "gamma": [0.1, 0.3, 1, 3]}
    peer = GridSearchCV(KernelRidge(kernel="rbf"), grid).fit(x, y).predict(FRESH)
    ours = integral(measure, np.tanh, FRESH)[:, 0]
    errors = [np.hypot(0.1, np.std(each - bump(FRESH))) for each in (ours, peer)]
    assert errors[0] < 1.1 * errors[1]


def test_rows_beyond_the_sample_count_too(monkeypatch):
    monkeypatch.setattr("ridgemc.targets.solver._SAMPLE_ROWS", 300)
    rng = np.random.default_rng(2)
    x = np.sort(rng.uniform(-1, 1, (9000, 1)), axis=0)
    measure = ridgemc.represent({"x": x, "y": x[:, 0] + 0.3 * rng.normal(size=9000)}, "relu")
    # From 240 rows the mean alone would be off by about 0.02.
    assert abs(np.mean(integral(measure, plain.BETA["relu"], x) - x)) < 0.008


@pytest.mark.parametrize("name", ["tanh", "cexp"])
def test_the_gradient_that_moves_the_atoms(name):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(50, 2)) + 1j * rng.normal(size=(50, 2))
    lasso, start = Lasso(rng.normal(size=(50, 3)), y, ACTIVATIONS[name]), rng.normal(size=(4, 5))
    expected = approx_fprime(start.ravel(), lambda p: lasso._solved(p.reshape(4, 5), 0.03)[0])
    np.testing.assert_allclose(lasso._solved(start, 0.03)[1].ravel(), expected, atol=1e-4)


def test_the_kernel_fit_knows_its_left_out_errors():
    x, y = FRESH[:150], bump(FRESH[:150, :])[:, None] + 0.2 * FRESH[150:300, :1]
    fit = kernel_ridge.tuned(x, y)
    fresh = fit.values(FRESH[300:1150])[:, 0] - bump(FRESH[300:1150]) - 0.2 * FRESH[1150:, 0]
    assert fit.score == pytest.approx(np.mean(fresh**2), rel=0.3)


def test_a_measure_keeps_to_its_activation():
    with pytest.raises(ridgemc.InputError, match="saved for 'tanh'"):
        ridgemc.sample(quickly(bump), 5, "relu")


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_the_spectrum_shows_each_atom_by_its_mass(dim):
    layer = plain.random_layer(np.random.default_rng(0), 6, dim)
    axes = ridgemc.plot_spectrum(ridgemc.Atoms(**layer)).axes
    markers, order = axes[0].collections[0], np.argsort(-abs(layer["v"]))
    ratios = markers.get_sizes() / abs(layer["v"][order])
    np.testing.assert_allclose(ratios, ratios[0])
    if dim < 3:
        places = np.column_stack([layer["a"], layer["c"]])[order, :2]
        np.testing.assert_allclose(markers.get_offsets(), places)
    assert len(axes) == len(ridgemc.plot_spectrum(ridgemc.Gaussian(dim)).axes) == 1 + 2 * (dim > 1)
    assert ridgemc.plot_spectrum(0 * ridgemc.Atoms(**layer))
