"""References and bounds are true, or refused, whatever the user's functions are like."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import ndtr, ndtri

import plain
import ridgemc
import zoo
from ridgemc import Activation, BaseLaw, Density, Gaussian
from ridgemc.measures import Convolution, Dirichlet, Hinge, Ridgelet, smoothing
from ridgemc.measures.smoothing import gaussian_mean
from ridgemc.networks.activations import ACTIVATIONS, as_activation

STEPS = {
    "integers": lambda u: np.where(u > 0.25, 1, 0),
    "booleans": lambda u: u > 0.25,
    "bytes": lambda u: (u > 0.25).astype(np.uint8),
    "objects": np.frompyfunc(lambda u: int(u > 0.25), 1, 1),
}


def run(measure, activation="relu", store=None, **keys):
    keys = {"trials": 2, "widths": [32], "inputs": zoo.BOX} | keys
    return ridgemc.run(ridgemc.Workflow(measure=measure, activation=activation, **keys), store)


@pytest.mark.parametrize("kind", list(STEPS))
@pytest.mark.parametrize("method", ["sample", "refit"])
@pytest.mark.parametrize(
    "measure", [Gaussian(3), zoo.atoms(), Dirichlet(6), Convolution([4, 1, 2], [1, 0, 1])]
)
def test_an_activation_may_return_any_kind_of_number(kind, method, measure):
    keys = {"method": method, "fit": {"count": 40}, "inputs": zoo.BOX | {"radius": 30}}
    found, expected = (
        run(measure, each, **keys) for each in (STEPS[kind], lambda u: 1.0 * (u > 0.25))
    )
    assert expected.reference_sup > 0
    np.testing.assert_array_equal(found.l2_error, expected.l2_error)


def bump(centre, width):
    def smoothed(mean, variance):
        return (
            width * (2 * np.pi) ** 0.5 * stats.norm.pdf(centre, mean, np.sqrt(variance + width**2))
        )

    return lambda u: np.exp(-(((u - centre) / width) ** 2) / 2), smoothed


@pytest.mark.parametrize(
    ("function", "smoothed"),
    [
        bump(0, 1),
        bump(5, 0.01),
        bump(0, 1e-9),
        bump(-3e5, 1e3),
        (STEPS["booleans"], lambda mean, variance: ndtr((mean - 0.25) / np.sqrt(variance))),
        (np.square, lambda mean, variance: mean**2 + variance),
        (
            lambda u: 1j * abs(u),
            lambda m, s: 1j * stats.foldnorm.mean(abs(m) / s**0.5, scale=s**0.5),
        ),
    ],
)
@pytest.mark.parametrize("mean", [0, 1.5, -4e3])
@pytest.mark.slow
def test_quadrature_finds_features_at_any_scale(function, smoothed, mean):
    variances = np.logspace(-2, 14, 9) if mean else np.logspace(-24, 24, 13)
    values, errors = gaussian_mean(as_activation(function), mean, variances)
    expected = smoothed(mean, variances)
    np.testing.assert_allclose(values, expected, rtol=1e-7, atol=1e-13 * abs(expected).max())
    assert (errors < 1e-6 * abs(expected).max()).all()


@pytest.mark.slow
def test_an_oscillation_that_quadrature_cannot_follow_shows_in_its_error():
    values, errors = gaussian_mean(as_activation(np.cos), 0, np.array([1, 1e6, 1e11]))
    assert (abs(values - [np.exp(-0.5), 0, 0]) <= errors + 1e-15).all()
    assert errors[1] < 1e-9


def test_an_activation_that_grows_fast_is_integrated_rightly_or_refused():
    variances = np.array([0.1, 25, 49])
    values, _ = gaussian_mean(as_activation(np.exp), 0, variances)
    np.testing.assert_allclose(values, np.exp(variances / 2), rtol=1e-7)
    with pytest.raises(ridgemc.InputError, match="exp overflows, or grows too fast"):
        run(Gaussian(1), np.exp, inputs=np.array([[1.0], [20.0]]))


def test_a_built_in_activation_without_a_closed_form_falls_back_to_quadrature(monkeypatch):
    variances = np.logspace(-3, 3, 7)
    expected, _ = gaussian_mean(ACTIVATIONS["gelu"], 0.3, variances)
    monkeypatch.delitem(smoothing.CLOSED_FORMS, "gelu")
    values, errors = gaussian_mean(ACTIVATIONS["gelu"], 0.3, variances)
    np.testing.assert_allclose(values, expected, rtol=1e-12)
    assert (errors > 0).all()


def test_a_reference_is_checked_all_over_sorted_inputs():
    def reference(x):
        return abs(x[:, 0]) / np.sqrt(2 * np.pi) * (1 + (abs(x[:, 0] - 0.5) < 0.05))

    measure = Density(Gaussian(1), lambda a, c: 1 + c, reference=reference)
    with pytest.raises(ridgemc.InputError, match="reference is not"):
        run(measure, inputs=np.linspace(-1, 1, 999)[:, None])


def test_a_ridgelets_constant_sees_a_narrow_feature():
    x = np.zeros((1, 3))
    narrow, wide = (
        Ridgelet(3).reference(x, as_activation(bump(1, width)[0])).values / width
        for width in (2e-3, 2e-2)
    )
    assert narrow == pytest.approx(wide, rel=0.01)


def test_the_dirichlet_reference_follows_large_inputs():
    t = (np.arange(8) + 0.5) / 8
    x = 3e4 * np.sin(2 * np.pi * t + 0.3)
    y = (np.arange(2_000_000) + 0.5) / 2_000_000
    green = np.sinh(np.minimum.outer(y, t)) * np.sinh(1 - np.maximum.outer(y, t)) / np.sinh(1)
    expected = np.mean(
        plain.BETA["gaussian"](green @ x / 8) * (1 - np.cosh(y - 0.5) / np.cosh(0.5))
    )
    found = Dirichlet(8).reference(x[None], ACTIVATIONS["gaussian"]).values
    assert found.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("activation", "message"),
    [
        (lambda u: u / abs(u).max(), "each number alone"),
        (np.vectorize(lambda u: max(0, u)), "each number alone"),
        (Activation("steep", lambda u: np.tanh(3 * u), lipschitz=1), "above lipschitz = 1"),
        (Activation("step", STEPS["booleans"], lipschitz=1), "above lipschitz = 1"),
        (lambda u: np.emath.sqrt(u + 2), "complex everywhere"),
        (lambda u: u.astype(str), "must return numbers"),
    ],
)
def test_an_activation_that_is_not_what_it_claims_is_refused(activation, message):
    with pytest.raises(ridgemc.InputError, match=message):
        run(Gaussian(3, bias_std=2), activation)


def claimed(factor=1.0):
    def under_relu(x):
        return factor * np.linalg.norm(x, axis=1) / np.sqrt(2 * np.pi)

    return Density(Gaussian(3), lambda a, c: np.ones(len(c)), reference=under_relu)


@pytest.mark.parametrize(
    ("measure", "keys"),
    [
        (claimed(), {"sweep": {"activation": ["relu", "gelu"]}}),
        (claimed(1.01), {}),
        (claimed(1.01), {"sampler": "sobol", "method": "refit"}),
        (Gaussian(3) * 100 + claimed(1.01), {}),
        (Hinge(claimed()), {}),
    ],
)
def test_a_wrong_reference_is_refused_before_the_run(measure, keys, tmp_path):
    with pytest.raises(ridgemc.InputError, match="reference is not this measure's integral under"):
        run(measure, store=tmp_path / "s", **keys)
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("method", ["refit", "greedy"])
def test_a_reference_is_checked_on_the_fitting_points(method, tmp_path):
    def right_near_the_origin(x):
        return np.linalg.norm(x, axis=1).clip(max=2) / np.sqrt(2 * np.pi)

    measure = Density(Gaussian(3), lambda a, c: np.ones(len(c)), reference=right_near_the_origin)
    keys = {"inputs": {"kind": "ball", "count": 20}, "fit": {"count": 200, "radius": 5, "pool": 64}}
    run(measure, **keys)  # sampling never asks for f there
    run(measure, **keys, method=method, sweep={"fit.radius": [2]})
    for sweep in ({"method": ["sample", method]}, {"method": [method], "fit.radius": [2, 5]}):
        with pytest.raises(ridgemc.InputError, match="at one of the fitting points it is"):
            run(measure, store=tmp_path / "s", sweep=sweep, **keys)
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("draws", [2**10, 2**16])
def test_right_references_pass(draws):
    line = BaseLaw(1, lambda u: (u, -0.3))
    steps = Density(
        line,
        lambda a, c: 1 + 0 * c,
        reference=lambda x: 1 - 0.55 / x.clip(0.55),
        estimate_draws=draws,
    )
    for seed in range(5):
        assert (
            run(steps, STEPS["booleans"], seed=seed, inputs=zoo.BOX | {"radius": 2})
            .l2_error.notnull()
            .all()
        )
        assert run(zoo.known_wave(estimate_draws=draws), "cexp", seed=seed).l2_error.notnull().all()


@pytest.mark.parametrize("wrap", [lambda measure: measure, Hinge])
def test_a_sum_with_an_estimated_term_is_estimated(wrap):
    estimated = Density(Gaussian(3), lambda a, c: a[:, 0], estimate_draws=1024)
    measure = wrap(Gaussian(3) + estimated)
    assert run(measure).reference_l2_error > 0
    with pytest.raises(ridgemc.InputError, match="only estimated"):
        run(measure, search_sup=True)


def peaked(width):
    """A peak of mass 1 on a floor of mass 0.01."""
    base = BaseLaw(2, lambda u: (ndtri(u[:, 1:]), u[:, 0]))
    return Density(base, lambda a, c: 0.01 + stats.norm.pdf(c, 0.6171, width))


def test_a_bound_is_stored_only_where_its_moments_are_known():
    wide, narrow = (run(peaked(width)) for width in (0.01, 2e-5))
    square, _ = integrate.quad(
        lambda c: (0.01 + stats.norm.pdf(c, 0.6171, 0.01)) ** 2 * (1 + c * c), 0, 1, points=[0.6171]
    )
    assert wide.bound.item() == pytest.approx(8 * (2 * square / 32) ** 0.5, rel=0.05)
    assert narrow.bound.isnull()
    assert narrow.total_variation == pytest.approx(1.01, rel=0.3)


def test_trials_that_find_a_peak_withdraw_the_bound(tmp_path):
    keys = {"store": tmp_path / "s", "widths": [64], "trials": 2}
    assert run(peaked(1e-8), **keys).bound.notnull()
    for _ in range(2):  # a second run must not bring it back
        results = run(peaked(1e-8), **keys | {"widths": [64, 2**20], "trials": 30})
        assert results.weight_norm.max() > 0.1
        assert results.bound.isnull().all()


def test_a_variable_that_gamma_reads_may_change_between_uses():
    heights = [1.0]
    measure = Density(Gaussian(1), lambda a, c: heights[0] + 0 * c, bound=2, estimate_draws=1024)
    assert ridgemc.sample(measure, 1, "relu").v == 1
    heights[0] = 2.0
    assert ridgemc.sample(measure, 1, "relu").v == 2


def test_functions_that_work_in_place_give_the_same_numbers():
    def leaky(u):
        u[u < 0] *= 0.1
        return u

    def cosine(a, c):
        a /= np.linalg.norm(a, axis=1, keepdims=True)
        return a[:, 0]

    def errors(activation, gamma):
        base = ridgemc.Gaussian(3, bias_std=1)
        measure = base + ridgemc.Density(base, gamma, estimate_draws=4096)
        keys = {"inputs": np.eye(3), "trials": 2, "widths": [16]}
        return ridgemc.run(
            ridgemc.Workflow(measure=measure, activation=activation, **keys)
        ).l2_error

    on_copies = errors(lambda u: leaky(u.copy()), lambda a, c: cosine(a.copy(), c))
    np.testing.assert_allclose(errors(leaky, cosine), on_copies)
