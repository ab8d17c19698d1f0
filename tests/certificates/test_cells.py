"""No point of a cell exceeds that cell's bound, in thousands of random cases."""

import math

import mpmath
import numpy as np
import pytest

import plain
import ridgemc
from ridgemc.certificates import error as errors
from ridgemc.certificates.error import Curved, Error
from ridgemc.inputs.generated import Ball, Box, SineSpec
from ridgemc.measures.convolution import Convolution
from ridgemc.measures.dirichlet import Dirichlet
from ridgemc.measures.fourier import Fourier
from ridgemc.measures.hinge import Hinge
from ridgemc.measures.smoothing import CLOSED_FORMS
from ridgemc.measures.terms import Ridges, Unknown
from ridgemc.networks import expansion
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.kernels.on_cells import LANES
from ridgemc.networks.kernels.taylor import SMOOTH, derivative_size
from ridgemc.networks.monomials import monomials
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.streams import Stream

CELLS, POINTS = 8, 12


def atoms(rng, dim, outputs=()):
    layer = plain.random_layer(rng, 5, dim, outputs, is_complex=rng.random() < 0.3)
    return ridgemc.Atoms(**layer | {"a": layer["a"] * 10 ** rng.uniform(-1, 1)})


def gaussian(rng, dim):
    bias = {"bias_mean": rng.choice([0, 0.05, -1.0]), "bias_std": rng.choice([0, 0, 0.5])}
    return ridgemc.Gaussian(dim, scale=10 ** rng.uniform(-1, 0.7), variance_decay=1, **bias)


REFERENCES = {
    "atoms": atoms,
    "vectors": lambda rng, dim: atoms(rng, dim, (rng.choice([2, 12]),)),
    "gaussian": gaussian,
    "sum": lambda rng, dim: rng.choice([-2, 1j]) * gaussian(rng, dim) + atoms(rng, dim),
    "dirichlet": lambda rng, dim: Dirichlet(dim, rng.choice(["mean", "function"])),
    "convolution": lambda rng, dim: Convolution(*rng.normal(size=(2, dim))),
    "fourier": lambda rng, dim: Fourier(
        rng.normal(size=(4, dim)), rng.normal(size=(4, 2)), 10 ** rng.uniform(-0.7, 0.5, dim)
    ),
    "hinge": lambda rng, dim: Hinge(rng.choice([gaussian, atoms])(rng, dim)),
    "function": None,
}
BOUNDABLE = [name for name, each in ACTIVATIONS.items() if each.is_boundable]
SMOOTHED = [name for name in BOUNDABLE if name in CLOSED_FORMS]
ONLY = {"fourier": ["cexp", "cos"], "hinge": ["relu"], "gaussian": SMOOTHED, "sum": SMOOTHED}
PAIRS = [(kind, name) for kind in REFERENCES for name in ONLY.get(kind, BOUNDABLE)]


def region_of(rng, space):
    if space.dim > 2 and rng.random() < 0.3:
        spec = SineSpec(kind="sine", count=9, modes=2, radius=2 ** rng.uniform(-2, 1))
        return spec.build(space, Stream(0), None)
    middle = rng.normal(size=space.dim) * rng.choice([0, 1])
    scales = 2 ** rng.uniform(-3, 1) * np.arange(1.0, space.dim + 1) ** rng.choice([0, -3])
    return rng.choice([Box, Ball])(9, middle - scales, middle + scales, space, Stream(0))


def worst_excess(kind, name, seed):
    """Over some cells of a random case: the largest error found, less the cell's bound."""
    rng, activation = np.random.default_rng(seed), ACTIVATIONS[name]
    dim = rng.choice([1, 2, 4, 12]).item()
    if kind == "function":
        measure, wave = atoms(rng, dim), rng.normal(size=dim)
        region = region_of(rng, measure.inputs)
        curved = Curved(lambda x: np.cos(x @ wave)[:, None], max(wave**2))
        reference, terms = curved.function, []
    else:
        measure, curved = REFERENCES[kind](rng, dim), None
        region = region_of(rng, measure.inputs)
        reference = lambda x: measure.reference(x, activation).values  # noqa: E731
        found = measure.terms_under(activation, math.sqrt(region.largest_square))
        terms = [term._replace(v=-term.v) for term in found]
    a, c, v = ridgemc.sample(measure, rng.choice([1, 30]).item(), name, seed).layer.neurons
    v = v * rng.choice([1, 0.1, 1e-9])  # so that each part in turn is what makes the bound

    def gaps(x):
        return plain.BETA[name](x @ a.T + c) @ v - reference(x)

    # With no error in the middle, a bound has only its other terms to rely on.
    constant = -gaps(region.middle[None])[0] * rng.choice([0, 1])
    spare = rng.choice([0, 0, 0.03]) * abs(gaps(region.rows(0, 9))).max()
    terms.append(Ridges(a, c, v, name))
    error = Error.of(terms, constant, curved, region, measure.outputs, spare)

    shape = len(error.axes), CELLS
    halves = 2.0 ** -(rng.integers(0, 3, shape) + rng.choice([0, 1, 3, 6], CELLS))
    centres = rng.uniform(-1, 1, shape) * (1 - halves) * rng.choice([1, 0.3, 0], CELLS)
    upper = error.bounds(expansion.Cells(centres, halves)).upper
    u = np.clip(rng.normal(0, 3, (CELLS, POINTS, len(region.scales))), -1, 1)
    u[..., error.axes] = centres.T[:, None] + halves.T[:, None] * u[..., error.axes]
    flat = u.reshape(CELLS * POINTS, -1)
    sizes = measure.outputs.norms(gaps(region.embed(flat)) + constant)
    sizes *= (region.project(flat) == flat).all(axis=1)
    bounds = np.minimum(upper.clip(0) + error.margin, error.ceiling)
    return (sizes.reshape(CELLS, POINTS).max(axis=1) - bounds).max()


@pytest.fixture(autouse=True)
def few_kernels(monkeypatch):
    """Each order is compiled for each activation."""
    monkeypatch.setattr(errors, "_MOST_MONOMIALS", {8: 100})


@pytest.mark.parametrize(("kind", "name"), PAIRS)
def test_no_point_exceeds_its_cells_bound(kind, name):
    for seed in range(8 if kind == "dirichlet" else 20):
        assert worst_excess(kind, name, seed) <= 0, seed


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name"), PAIRS)
def test_the_same_in_thousands_of_cases_at_every_order(kind, name, monkeypatch):
    monkeypatch.undo()
    for seed in range(100, 180):
        assert worst_excess(kind, name, seed) <= 0, seed


@pytest.mark.parametrize(
    ("kind", "name", "part", "stub"),
    [
        ("atoms", "tanh", "enclosure.Enclosure.add_rest", lambda *_: None),
        ("gaussian", "cos", "smoothed.SmoothedPart._derivative", lambda _, n, s: 0 * s),
        ("fourier", "cexp", "bells.CRAMER", 0),
        ("function", "gelu", "enclosure.Enclosure.add_rest", lambda *_: None),
        ("atoms", "relu", "enclosure.Enclosure.add_slack", lambda *_: None),
        ("atoms", "he4", "ridges.RidgePart._change", lambda *_: 0.0),
    ],
)
def test_leaving_out_a_remainder_is_noticed(kind, name, part, stub, monkeypatch):
    monkeypatch.setattr(f"ridgemc.certificates.{part}", stub)
    monkeypatch.setattr(Error, "ceiling", np.inf)
    assert any(worst_excess(kind, name, seed) > 0 for seed in range(100))


EXACT = {
    "tanh": mpmath.tanh,
    "gaussian": lambda u: mpmath.exp(-u * u / 2),
    "he4": lambda u: (u**4 - 6 * u**2 + 3) * mpmath.exp(-u * u / 2),
    "gelu": lambda u: u * mpmath.ncdf(u),
    "gelu_tanh": lambda u: (
        u / (1 + mpmath.exp(-mpmath.sqrt(8 / mpmath.pi) * (u + 0.044715 * u**3)))
    ),
    "silu": lambda u: u / (1 + mpmath.exp(-u)),
    "softplus": lambda u: mpmath.log1p(mpmath.exp(u)),
    "erf": mpmath.erf,
    "cos": mpmath.cos,
}


@pytest.mark.parametrize("name", SMOOTH)
def test_taylor_coefficients_and_their_bounds_against_mpmath(name):
    z = np.resize([0, 1e-9, -0.3, 0.62, 1.1, -1.9, 2.7, -4.5, 7, 30], 2 * LANES)
    one = Neurons(np.ones((1, 1)), np.zeros(1), np.ones((1, 1)))
    series, rest, _ = expansion.smooth(
        one, name, monomials(1, 8), expansion.Cells(z[None], z[None] ** 0)
    )
    tables = np.vstack([series[:, 0], rest])
    with mpmath.workdps(60):
        exact = np.array([mpmath.taylor(EXACT[name], each, 9) for each in z[:10]], float).T
        beside = [[mpmath.taylor(EXACT[name], u + d, 9)[9] for u in z[:10]] for d in (-1, 0, 1)]
    np.testing.assert_allclose(tables[:9, :10], exact[:9], rtol=1e-13, atol=2e-14)
    assert (abs(np.array(beside, float)) <= tables[9, :10] * (1 + 1e-12) + 1e-50).all()
    for n in range(1, 10):
        assert abs(exact[n]).max() * math.factorial(n) <= derivative_size(name, n) * (1 + 1e-12)


@pytest.mark.parametrize("name", ["relu", "he4"])
@pytest.mark.parametrize("output", ["mean", "function"])
def test_the_bound_on_the_green_layers_quadrature(name, output):
    measure, activation = Dirichlet(7, output), ACTIVATIONS[name]
    x = 30 * np.random.default_rng(0).choice([-1.0, 1], (20, 7))
    *sums, unknown = measure.terms_under(activation, 30)
    assert isinstance(unknown, Unknown)
    rule = sum(plain.BETA[name](x @ each.a.T) @ each.v for each in sums)
    exact = measure._integral(x, activation, *measure._green.rule(3, 2**15))
    assert measure.outputs.norms(rule - exact).max() < measure.outputs.norms(unknown.v)[0] + 1e-14
