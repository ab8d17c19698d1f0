"""Densities, and the algebra of measures."""

import numpy as np
import pytest
from scipy import stats

import ridgemc
import zoo
from ridgemc.measures.estimates import reference_of
from ridgemc.networks.activations import ACTIVATIONS

LINE = ridgemc.BaseLaw(1, lambda u: (u, 0))


def study(measure, activation="relu", **keys):
    table = {"trials": 2, "widths": [8], "inputs": zoo.BOX} | keys
    return ridgemc.run(ridgemc.Workflow(measure=measure, activation=activation, **table))


def test_rejection_draws_from_the_absolute_density():
    measure = ridgemc.Density(LINE, lambda a, c: 2 * a[:, 0] - 1, bound=1.5)
    network = ridgemc.sample(measure, 20_000, "relu")
    centred = 2 * network.a[:, 0] - 1
    assert stats.kstest(centred * abs(centred), stats.uniform(-1, 2).cdf).pvalue > 1e-6
    np.testing.assert_allclose(network.v * 20_000, np.sign(centred) / 2, rtol=1e-6)


def test_an_estimated_reference_is_within_its_stored_error():
    x, cexp = np.random.default_rng(0).normal(size=(50, 3)), ACTIVATIONS["cexp"]
    estimate = reference_of(ridgemc.Density(zoo.NORMAL, zoo.wave), x, cexp)
    ratios = (
        abs(estimate.values - zoo.known_wave().reference(x, cexp).values)[:, 0] / estimate.error
    )
    assert 0.3 < np.sqrt(np.mean(ratios**2)) < 3
    results = study(ridgemc.Density(zoo.NORMAL, zoo.wave), "cexp", inputs=x)
    assert results.reference_sup_error == estimate.error.max()


def test_an_estimated_total_variation_counts_as_a_floor():
    assert study(zoo.known_wave(), "cexp").reference_l2_error > 0
    assert study(zoo.known_wave(law="base"), "cexp").reference_l2_error == 0


def test_the_law_used_is_recorded():
    results = study(zoo.known_wave(), "cexp", sweep={"sampler": ["iid", "sobol"]})
    assert results.law.values.tolist() == ["polar", "base"]


@pytest.mark.parametrize("bound", [None, 1])
@pytest.mark.parametrize(("freedom", "has_bound"), [(1, False), (2, False), (5, True)])
def test_an_infinite_moment_leaves_no_bound(freedom, has_bound, bound):
    heavy = ridgemc.BaseLaw(1, lambda u: (stats.t.ppf(u, freedom), 0))
    measure = ridgemc.Density(heavy, lambda a, c: np.ones(len(a)), bound, estimate_draws=2**14)
    assert np.isfinite(study(measure, "tanh").bound).item() == has_bound


def test_bounds_are_shown_only_for_independent_draws_with_a_known_constant():
    sweep = {"sampler": ["iid", "sobol"], "method": ["sample", "refit"]}
    results = study(ridgemc.Gaussian(2), sweep=sweep, random_signs=True, fit={"count": 50})
    for name in ("bound", "sign_bound"):
        shown = results[name].notnull().groupby(["sampler", "method"]).any(...)
        assert shown.sum() == shown.sel({"sampler": "iid", "method": "sample"}) == 1
    assert study(ridgemc.Gaussian(2), np.tanh).bound.isnull()
    own = ridgemc.Activation("mine", np.tanh, lipschitz=1)
    assert study(ridgemc.Gaussian(2), own).bound == study(ridgemc.Gaussian(2), "tanh").bound


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((LINE, lambda a, c: 2 * a[:, 0], 1.9), "above its bound"),
        ((LINE, lambda a, c: a[:, 0], 1000), "accept only 0.050%"),
        ((LINE, lambda a, c: a.T), "gamma must return"),
        ((LINE, lambda a, c: np.where(a > 0.5, np.nan, a)), "gamma holds a NaN"),
        ((LINE, lambda a, c: a, None, lambda x: x[:2]), "reference returned shape"),
        ((ridgemc.BaseLaw(1, lambda u: u), lambda a, c: a), r"a pair \(a, c\)"),
        ((ridgemc.BaseLaw(2, lambda u: (u.T, 0)), lambda a, c: a), r"a must be \(n, d\)"),
        ((lambda u: (u, 0), lambda a, c: a), "BaseLaw"),
    ],
)
def test_a_faulty_density_is_refused_before_work(arguments, message):
    with pytest.raises(ridgemc.InputError, match=message):
        study(ridgemc.Density(*arguments))


def test_a_bound_that_fails_rarely_is_still_an_error():
    spike = ridgemc.Density(LINE, lambda a, c: 1 + 9 * (a[:, 0] < 2e-5), 1, estimate_draws=2**10)
    with pytest.raises(ridgemc.RunError, match="above its bound"):
        ridgemc.sample(spike, 10**6, "relu")


def test_the_polar_law_needs_a_bound():
    with pytest.raises(ridgemc.InputError, match="needs a bound"):
        ridgemc.Density(LINE, lambda a, c: a, law="polar")


def test_atoms_combine_exactly():
    atoms = zoo.atoms(bias=1.0)
    assert (atoms - atoms).total_variation == 0
    tripled = np.float64(2) * atoms + atoms
    assert tripled.total_variation == pytest.approx(3 * atoms.total_variation)
    assert tripled.bias == 3


@pytest.mark.parametrize("name", ["polar density", "sum", "fourier"])
def test_the_four_parts_are_non_negative_and_add_up(name):
    measure, activation, _ = zoo.example(name)
    if not measure.scalar:
        with pytest.raises(ridgemc.InputError, match="scalar"):
            measure.split()
        return
    parts = plus, minus, up, down = measure.split()
    for part in parts:
        assert (ridgemc.sample(part, 100, activation).v >= 0).all()
    x, beta = np.random.default_rng(1).normal(size=(3, 3)), ACTIVATIONS[activation]
    whole = reference_of(plus - minus + 1j * (up - down), x, beta)
    assert (abs(whole.values - measure.reference(x, beta).values)[:, 0] < 5 * whole.error).all()


def test_atoms_split_exactly():
    parts = ridgemc.Atoms([[1], [2], [3]], [0, 0, 0], [1 - 2j, -3, 4j]).split()
    assert [part.total_variation for part in parts] == [1, 3, 4, 2]


def test_sums_and_hinges_in_a_workflow():
    bell = {"kind": "hinge", "of": {"kind": "gaussian", "dim": 2}}
    terms = [{"measure": bell, "real": 0}, {"measure": {"kind": "gaussian", "dim": 2}, "real": -1}]
    sweep = {"measure.terms.0.imag": [0.0, 2.0]}
    results = study({"kind": "sum", "terms": terms}, inputs=np.array([3.0, 4.0]), sweep=sweep)
    expected = [abs(factor / np.sqrt(26) - 5 / np.sqrt(2 * np.pi)) for factor in (0, 2j)]
    np.testing.assert_allclose(results.reference_sup, expected)
    np.testing.assert_allclose(results.total_variation, [1, 1 + 8 / np.sqrt(np.e)])


def test_parts_of_a_sum_must_share_their_spaces():
    with pytest.raises(ridgemc.InputError, match=r"\(2 and 3\)"):
        ridgemc.Gaussian(2) + ridgemc.Gaussian(3)
