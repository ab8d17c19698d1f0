"""Boxes between two ends, grids and random fields: alone, and through a study's whole life."""

import math

import numpy as np
import pytest
import xarray as xr
from sklearn.gaussian_process.kernels import Matern

import plain
import ridgemc
from input_files import build
from ridgemc.networks.spaces import Space

ENDS = {"low": [0.1, -3], "high": [0.7, -1]}
SETS = {
    "box": {"count": 60} | ENDS,
    "ball": {"count": 60, "low": 0, "high": 1},
    "grid": {"points": [5, 7]} | ENDS,
    "field": {"count": 70},
}


def study(inputs, **keys):
    layer = plain.random_layer(np.random.default_rng(0), 30, 2, ())
    defaults = {"measure": ridgemc.Atoms(**layer), "activation": "tanh", "trials": 2, "widths": [4]}
    return ridgemc.Workflow(inputs=inputs, **defaults | keys)


def test_a_box_fills_the_space_between_its_ends():
    box = build(Space(3), kind="box", count=20_000, low=np.array([0.1, -3, 2]), high=(0.7, -1, 2))
    x = box.rows(0, box.count)
    np.testing.assert_allclose([x.min(axis=0), x.max(axis=0)], [box.low, box.high], atol=1e-3)
    np.testing.assert_allclose(x.mean(axis=0), [0.4, -2, 2], atol=0.02)
    corners = box.embed(np.array([[-1.0] * 3, [1.0] * 3]))
    assert ((corners >= [0.1, -3, 2]) & (corners <= [0.7, -1, 2])).all()
    assert box.largest_square == pytest.approx(0.49 + 9 + 4)


def test_a_ball_lies_inside_its_box():
    ball = build(Space(2), kind="ball", count=20_000, low=[2, 3], high=[4, 5])
    assert 0.999 < np.linalg.norm(ball.rows(0, ball.count) - [3, 4], axis=1).max() <= 1
    assert ball.largest_square == pytest.approx(36)


def test_a_grid_is_numpys():
    grid = build(Space(2), kind="grid", **SETS["grid"])
    axes = np.meshgrid(np.linspace(0.1, 0.7, 5), np.linspace(-3, -1, 7), indexing="ij")
    expected = np.stack(axes, -1).reshape(-1, 2)
    np.testing.assert_allclose(grid.rows(3, 35), expected[3:], rtol=1e-15)
    assert grid.farthest == (expected**2).sum(axis=1).argmax()


@pytest.mark.parametrize("nu", [0.5, 1, 2.5, 20])
def test_a_field_has_materns_covariance(nu):
    field = build(Space(12), kind="field", count=40_000, length_scale=0.3, nu=nu)
    x, midpoints = field.rows(0, field.count), (np.arange(12)[:, None] + 0.5) / 12
    expected = Matern(0.3, nu=nu)(midpoints)
    np.testing.assert_allclose(x.T @ x / len(x), expected, atol=5 * math.sqrt(2 / len(x)))
    np.testing.assert_array_equal(field.rows(60, 131), x[60:131])


def test_finer_grids_show_the_same_fields():
    coarse, fine = (build(Space(n), kind="field", count=99).rows(0, 99) for n in (64, 192))
    np.testing.assert_allclose(coarse, fine[:, 1::3], atol=0.03)


@pytest.mark.parametrize("method", ["sample", "refit"])
@pytest.mark.parametrize("kind", list(SETS))
def test_a_study_grows_and_exports(tmp_path, kind, method):
    keys = {"inputs": {"kind": kind} | SETS[kind], "method": method}
    ridgemc.run(study(**keys), tmp_path / "s")
    workflow = study(**keys, trials=3, widths=[4, 6, 9])
    results = ridgemc.run(workflow, tmp_path / "s")
    xr.testing.assert_equal(results.l2_error, ridgemc.run(workflow).l2_error)
    assert (results.sup_error > 0).all()
    assert np.isnan(results.bound).all() == (kind == "field" or method == "refit")
    assert len(ridgemc.export(tmp_path / "s", 9, workflow=workflow).c) <= 9
    assert np.isfinite(ridgemc.rates(results).slope).all()


@pytest.mark.parametrize("kind", ["box", "grid"])
def test_a_search_covers_the_box_and_stays_in_it(tmp_path, kind):
    workflow = study({"kind": kind} | SETS[kind], search_sup=True)
    cell = ridgemc.run(workflow, tmp_path / "s").isel(trial=0, width=0)
    x = build(Space(2), kind="grid", points=201, **ENDS).rows(0, 201**2)
    a, c, v = plain.random_layer(np.random.default_rng(0), 30, 2, ()).values()
    errors = ridgemc.export(tmp_path / "s", 4, workflow=workflow)(x) - np.tanh(x @ a.T + c) @ v
    assert cell.sup_searched.item() == pytest.approx(abs(errors).max(), rel=1e-3)
    assert ((cell.worst_input >= ENDS["low"]) & (cell.worst_input <= ENDS["high"])).all()


@pytest.mark.parametrize(
    ("inputs", "fit", "expected"),
    [
        ({"kind": "box", "count": 9} | ENDS, {"high": 5}, {"low": ENDS["low"], "high": 5}),
        ({"kind": "box", "count": 9} | ENDS, {"radius": 2}, {"low": None, "radius": 2}),
        ({"kind": "box", "count": 9, "radius": 2}, ENDS, ENDS | {"radius": None}),
        ({"kind": "grid", "points": 9} | ENDS, {}, ENDS | {"kind": "box", "count": 16384}),
        ({"kind": "grid", "points": 9} | ENDS, {"points": 30}, ENDS | {"kind": "grid"}),
    ],
)
def test_fitting_points_follow_the_inputs(inputs, fit, expected):
    workflow = study(inputs, method="refit", fit=fit)
    assert {key: workflow.resolved()["fit"].get(key) for key in expected} == expected
    assert np.isfinite(ridgemc.run(workflow).l2_error).all()


SIZES = {"box": {"count": 50}, "ball": {"count": 50}, "grid": {"points": 7}}
FIT_SIZES = SIZES | {"grid": {"points": 8}}


@pytest.mark.parametrize("region", [{"low": 5, "high": 6}, {"radius": 3, "decay": 1}])
@pytest.mark.parametrize("fit_kind", SIZES)
@pytest.mark.parametrize("kind", SIZES)
def test_a_fit_of_another_kind_stays_in_the_inputs_region(kind, fit_kind, region):
    inputs, fit = {"kind": kind} | SIZES[kind] | region, {"kind": fit_kind} | FIT_SIZES[fit_kind]
    implied, spelt = (
        ridgemc.run(study(inputs, method="refit", fit=each)) for each in (fit, fit | region)
    )
    xr.testing.assert_equal(implied.l2_error, spelt.l2_error)


BOX, LOW_BOX = {"kind": "box", "count": 9}, {"kind": "box", "count": 9, "low": 0, "high": 3}
SWEPT_SETS = [
    (BOX, {"inputs.radius": [1, 5]}, {"radius": 1}),
    (BOX, {"inputs.decay": [0, 2]}, {"Decay": 0}),
    (BOX, {"inputs.low": [2, 3], "inputs.high": [4, 5]}, {"radius": 1}),
    (LOW_BOX, {"inputs.kind": ["ball", "box"]}, {"radius": 1}),
    (LOW_BOX, {"fit.kind": ["ball", "box"]}, {"radius": 1}),
    (LOW_BOX, {"inputs.high": [1, 4]}, {"high": 1}),
    ({"kind": "grid", "points": 3}, {"inputs.radius": [1, 5]}, {"decay": 0, "radius": 1}),
    ({"kind": "field", "count": 9}, {"inputs.nu": [0.5, 2.5]}, {"nu": 2.5}),
]


@pytest.mark.parametrize(("inputs", "sweep", "fixed"), SWEPT_SETS)
def test_a_store_knows_fitting_points_that_follow_a_sweep(tmp_path, inputs, sweep, fixed):
    def workflow(fit):
        keys = {"measure": {"kind": "gaussian", "dim": 2, "bias_std": 1}, "method": "refit"}
        return study(inputs, sweep=sweep, fit={"count": 200} | fit, **keys)

    ridgemc.run(workflow({}), tmp_path / "s")
    for point in workflow({}).cases:
        assert ridgemc.export(tmp_path / "s", 4, case=dict(zip(sweep, point, strict=True))).width
    with pytest.raises(ridgemc.InputError, match=r"different study: fit\."):
        ridgemc.run(workflow(fixed), tmp_path / "s")
    ridgemc.run(workflow({}), tmp_path / "s")
    ridgemc.run(workflow(fixed), tmp_path / "fixed")
    with pytest.raises(ridgemc.InputError, match=r"different study: fit\."):
        ridgemc.run(workflow({}), tmp_path / "fixed")


def test_grids_that_share_points_are_refused_or_counted():
    grid = {"kind": "grid", "points": 11}
    with pytest.raises(ridgemc.InputError, match="include 121 of the 121 inputs"):
        ridgemc.run(study(grid, method="refit", fit={"points": 21}))
    assert ridgemc.run(study(grid, method="refit", fit={"points": 16})).fit_overlap == 36


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"kind": "box", "count": 9, "low": 0}, "both low and high"),
        ({"kind": "box", "count": 9, "radius": 1} | ENDS, "place of radius"),
        ({"kind": "box", "count": 9, "low": [0, 2], "high": 1}, "above high on axis 2"),
        ({"kind": "box", "count": 9, "low": [0], "high": 1}, "low has 1 values, but .* is 2"),
        ({"kind": "box", "count": 9, "low": "0", "high": 1}, "inputs.low: must be a valid number"),
        ({"kind": "box", "count": 9, "low": 0, "high": [1, math.inf]}, "inputs.high: .*finite"),
        ({"kind": "grid", "points": [9, 1]}, "inputs.points: .*2"),
        ({"kind": "grid", "points": None}, "inputs.points: "),
        ({"kind": "grid", "points": 1e5}, "over 1,000,000,000 inputs"),
    ],
)
def test_bad_sets_are_refused(inputs, message):
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.run(study(inputs))


@pytest.mark.parametrize("radius", [1e-8, 3])
def test_finite_differences_find_what_derivatives_find(radius):
    base = ridgemc.Gaussian(3, scale=3 / radius)

    def bell(x):
        return np.exp(-4.5 * ((x / radius) ** 2).sum(axis=1))

    def searched(activation, **derivative):
        measure = ridgemc.Density(base, lambda a, c: 1 + 0 * c, 1, bell, **derivative)
        inputs = {"kind": "ball", "count": 5, "radius": radius}
        results = ridgemc.run(
            study(inputs, measure=measure, activation=activation, search_sup=True)
        )
        return results.sup_searched

    exact = searched("cos", reference_jacobian=lambda x: -9 * x / radius**2 * bell(x)[:, None])
    np.testing.assert_allclose(searched(np.cos), exact, rtol=1e-4)
