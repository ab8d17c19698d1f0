"""Each measure against figures and formulas from outside ridgemc."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy.integrate import quad
from sklearn.kernel_ridge import KernelRidge

import plain
import ridgemc
import zoo
from ridgemc.measures.dirichlet import Dirichlet
from ridgemc.measures.hinge import Hinge
from ridgemc.measures.ridgelet import Ridgelet
from ridgemc.networks.activations import ACTIVATIONS, as_activation


def reference(measure, activation, x):
    return measure.reference(np.asarray(x, float), as_activation(activation)).values


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize("mean", [0.0, -0.7])
@pytest.mark.parametrize("name", list(plain.BETA))
def test_gaussian_integrals(name, mean, is_own):
    stds = [0, 1e-3, 0.49, 0.51, 3] + [40] * (name not in ("cos", "cexp"))
    beta = plain.BETA[name]

    def integral(std):
        kinks = np.clip((np.array([-8, -2, 0, 2, 8]) - mean) / (std or 1), -11, 11)
        value = quad(
            lambda z: beta(mean + std * z) * np.exp(-z * z / 2),
            *(-12, 12),
            points=kinks,
            complex_func=True,
            epsabs=1e-12,
            epsrel=1e-12,
            limit=200,
        )
        return value[0] / math.sqrt(2 * math.pi)

    measure = ridgemc.Gaussian(2, variance_decay=2, scale=2, bias_mean=mean)
    found = reference(measure, beta if is_own else name, [[0, std] for std in stds])
    np.testing.assert_allclose(found[:, 0], list(map(integral, stds)), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(
    ("dim", "variation", "peak"),
    [(10, 9.82407, 13.39897), (100, 9.38985, 12.80675), (1000, 9.34790, 12.74953)],
)
def test_ridgelet_constants(dim, variation, peak):
    measure = Ridgelet(dim, variance_decay=2, alpha=1)
    assert measure.total_variation == pytest.approx(variation, abs=1e-5)
    assert reference(measure, "he4", np.zeros((1, dim))).item() == pytest.approx(peak, abs=1e-5)


@pytest.mark.parametrize(
    ("dim", "decay", "alpha"), [(1, 0, 0.9), (2, 3, 1.9), (3, 2, 0.05), (40, 0, 1)]
)
def test_ridgelet_reference_with_slow_tails(dim, decay, alpha):
    q = np.arange(1.0, dim + 1) ** -decay
    sigma, x = q / (1 + q), np.linspace(0.3, 1, dim)

    def integrand(log_s):
        s = mp.exp(log_s)
        damping = [1 + 2 * s * each for each in q * sigma]
        exponent = sum(s * qj * xj**2 / d for qj, xj, d in zip(q, x, damping, strict=True))
        return mp.exp(-exponent) * s ** (alpha / 2) / mp.sqrt(mp.fprod(damping))

    g = mp.quad(integrand, [-3000, -300, -30, -5, 0, 5, 30, 300, 3000]) / math.sqrt(np.prod(1 + q))
    found = reference(Ridgelet(dim, decay, alpha), "he4", [x]).item()
    assert found == pytest.approx(float(g) * math.gamma((9 - alpha) / 2), rel=1e-8)


@pytest.mark.parametrize("alpha", [1, 0.4, 1.6])
@pytest.mark.parametrize("name", ["he4", "gaussian", "relu", "tanh", "sigmoid"])
def test_the_ridgelet_constant_by_quadrature_matches_its_closed_form(name, alpha):
    measure, x = Ridgelet(3, alpha=alpha), np.ones((1, 3))
    expected = reference(measure, name, x)
    np.testing.assert_allclose(reference(measure, plain.BETA[name], x), expected, atol=1e-7)


def test_an_activation_without_a_ridgelet_constant_is_refused():
    with pytest.raises(ridgemc.InputError, match="constant C does not exist"):
        Ridgelet(3).check(as_activation(lambda u: u**4))


@pytest.mark.parametrize("alpha", [1, 0.5])
@pytest.mark.parametrize("activation", ["he4", "gaussian", "relu", "gelu", "cos"])
@pytest.mark.slow
def test_the_ridgelet_measure_converges(activation, alpha):
    measure = {"kind": "ridgelet", "dim": 5, "variance_decay": 2, "alpha": alpha}
    keys = {"activation": activation, "measure": measure, "inputs": zoo.BOX}
    results = ridgemc.run(ridgemc.Workflow(trials=24, widths=[2**9, 2**17], **keys))
    narrow, wide = results.l2_error.mean("trial")
    assert 8 < narrow / wide < 32
    assert wide < 0.03 * results.reference_l2


def green(y, t):
    return np.sinh(np.minimum(y, t)) * np.sinh(1 - np.maximum(y, t)) / np.sinh(1)


def test_dirichlet_against_a_dense_sum():
    nodes = 12
    t, y = (np.arange(nodes) + 0.5) / nodes, (np.arange(240_000)[:, None] + 0.5) / 240_000
    x = 30 * np.random.default_rng(0).normal(size=(3, nodes))
    features = plain.BETA["gaussian"](x @ green(y, t).T / nodes)
    weight = 1 - np.cosh(y - 0.5) / np.cosh(0.5)
    for output, outer in (("function", green(y, t)), ("mean", weight)):
        found = reference(Dirichlet(nodes, output), "gaussian", x)
        np.testing.assert_allclose(found, features @ outer / len(y), rtol=1e-8)
    assert Dirichlet(nodes).total_variation == pytest.approx(1 - 2 * math.tanh(0.5), rel=1e-12)


def test_function_valued_errors_do_not_change_with_the_grid():
    measure = {"kind": "dirichlet", "output": "function"}
    keys = {"activation": "tanh", "measure": measure, "inputs": zoo.SINE}
    results = ridgemc.run(
        ridgemc.Workflow(trials=1, widths=[16], sweep={"measure.nodes": [64, 512]}, **keys)
    )
    for name in ("sup_error", "reference_l2", "total_variation", "bound"):
        np.testing.assert_allclose(*results[name], rtol=5e-3)


@pytest.mark.parametrize("grid", [(7,), (4, 5)])
def test_convolution_against_a_direct_sum(grid):
    kernel, psi = np.random.default_rng(2).normal(size=(3, *grid))[:2]
    x = np.random.default_rng(3).normal(size=grid)
    nodes = list(np.ndindex(grid))

    def convolved(first, second):
        sums = [
            sum(first[tuple(np.subtract(y, t) % grid)] * second[t] for t in nodes) for y in nodes
        ]
        return np.reshape(sums, grid) / len(nodes)

    expected = convolved(psi, np.tanh(convolved(kernel / 10, x)))
    found = reference(zoo.torus(*grid), "tanh", [x.ravel()])
    np.testing.assert_allclose(found[0], expected.ravel(), atol=1e-15)


def test_fourier_reference_is_scikit_learns_prediction(tmp_path):
    rng = np.random.default_rng(4)
    centres, x = rng.normal(100, size=(2, 60, 4))
    model = KernelRidge(kernel="rbf", gamma=1 / (2 * 1.5**2)).fit(centres, rng.normal(size=(60, 2)))
    np.savez(tmp_path / "model.npz", centres=centres, coefficients=model.dual_coef_)
    measure = {"kind": "fourier", "path": "model.npz", "length_scale": 1.5}
    workflow = ridgemc.Workflow(
        tmp_path, trials=1, widths=[4], activation="cexp", measure=measure, inputs=x
    )
    assert ridgemc.run(workflow, tmp_path / "s").law == "base"
    ridgemc.export(tmp_path / "s", 4, workflow=workflow, inputs=tmp_path / "x.npz")
    found = plain.arrays_of(tmp_path / "x.npz")["reference"]
    np.testing.assert_allclose(found, model.predict(x), atol=1e-10)


def test_a_hinge_has_the_mass_of_the_second_derivative():
    assert Hinge(ridgemc.Gaussian(2)).total_variation == pytest.approx(4 / math.sqrt(math.e), 1e-9)
    with pytest.raises(ridgemc.InputError, match="under relu"):
        Hinge(ridgemc.Gaussian(2)).check(ACTIVATIONS["tanh"])


def test_both_bounds_in_experiment_one():
    keys = {"measure": {"kind": "gaussian", "dim": 100, "variance_decay": 2}, "activation": "relu"}
    inputs = {"kind": "box", "count": 200, "decay": 1}
    results = ridgemc.run(
        ridgemc.Workflow(trials=100, widths=[4096], inputs=inputs, random_signs=True, **keys)
    )
    assert results.bound.item() == pytest.approx(0.26, abs=0.005)
    assert results.sign_bound.mean() == pytest.approx(0.029, rel=0.25)


def test_atoms_merge_and_may_cancel():
    a, c = [[1.0], [1.0], [-0.0], [0.0], [2.0]], [0.5, 0.5, 1, 1, 0]
    assert ridgemc.Atoms(a, c, [3, -1, 1j, 1j, 0]).total_variation == 4
    nothing = ridgemc.Atoms(a, c, [1, -1, 2, -2, 0], bias=3)
    keys = {
        "measure": nothing,
        "activation": "relu",
        "inputs": zoo.BOX,
        "trials": 2,
        "widths": [1, 9],
    }
    sweep = {"method": ["sample", "refit", "greedy"], "sampler": ["iid", "sobol"]}
    results = ridgemc.run(ridgemc.Workflow(sweep=sweep, search_sup=True, fit={"count": 20}, **keys))
    assert not results[["sup_error", "sup_searched", "total_variation"]].to_array().any()
    assert (results.reference_sup == 3).all()
    assert ridgemc.sample(nothing, 4, "relu")([[1.0]]) == 3
