"""A store grows in place, and refuses every other change."""

import shutil

import numpy as np
import pytest
import xarray as xr

import ridgemc
from live_runs import assert_same_bits, contents

SMALL = {
    "seed": 3,
    "trials": 3,
    "widths": [4, 32],
    "activation": "relu",
    "measure": {"kind": "gaussian", "dim": 2, "variance_decay": 1},
    "inputs": {"kind": "box", "count": 40},
    "sweep": {"measure.scale": [2.0]},
}
FITTED = {"fit": {"count": 512, "pool": 128}}


def run(store=None, folder=".", **changes):
    return ridgemc.run(ridgemc.Workflow(folder, **SMALL | changes), store)


def assert_equal_to_rounding(found, fresh):
    assert not fresh.sup_error.isnull().any()
    xr.testing.assert_allclose(found, fresh, rtol=0, atol=1000 * float(fresh.rounding_error.max()))


@pytest.mark.parametrize(
    ("settings", "growth"),
    [
        ({}, {"trials": 260}),
        ({}, {"widths": [4, 11, 32]}),
        ({}, {"widths": [*range(1, 33), 5000]}),
        ({}, {"sweep": {"measure.scale": [0.5, *range(1, 10)]}}),
        ({"sampler": "sobol"}, {"trials": 5, "widths": [4, 11, 32, 64]}),
        ({"inputs": {"kind": "box", "count": 20000}}, {"trials": 4, "widths": [4, 11, 32]}),
        ({"method": "refit", **FITTED}, {"trials": 4, "widths": [4, 11, 32]}),
        ({"method": "greedy", **FITTED}, {"trials": 4, "widths": [4, 11, 32, 40]}),
        ({"sweep": {"sampler": ["iid"]}}, {"sweep": {"sampler": ["sobol", "iid"]}}),
        ({"sweep": {"search_sup": [False]}}, {"sweep": {"search_sup": [False, True]}}),
        (
            {"search_sup": True, "trials": 1, "sweep": {"measure.dim": [2]}},
            {"sweep": {"measure.dim": [3, 2]}},
        ),
    ],
)
def test_an_extended_store_equals_a_fresh_run(tmp_path, settings, growth):
    store = tmp_path / "store"
    before = run(store, **settings)
    run(store, **settings | growth)
    after = ridgemc.open(store)
    assert_equal_to_rounding(after, run(**settings | growth))
    kept = after.sup_error.reindex_like(before.sup_error)
    np.testing.assert_array_equal(kept, before.sup_error)
    plain = xr.open_zarr(store).load()
    assert_same_bits(plain.sortby(list(plain.indexes)), after)


def test_only_what_is_new_is_computed(study):
    study.resize(trials=10)
    ridgemc.run(study.workflow, study.store)
    study.resize(trials=15, scales=(0.5, 1.0))
    study.assert_resumes(study.undisturbed())
    assert len(study.calls()) == 5 + 15


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    store = tmp_path_factory.mktemp("small") / "store"
    run(store)
    return store


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 4}, "seed is 4, but 3 in the store"),
        ({"activation": "tanh"}, "activation is 'tanh'"),
        ({"precision": "float32"}, "precision is 'float32'"),
        ({"inputs": {"kind": "box", "count": 41}}, "inputs.count is 41"),
        ({"inputs": {"kind": "ball", "count": 40}}, "inputs.kind is 'ball'"),
        ({"measure": SMALL["measure"] | {"dim": 3}}, "measure.dim is 3"),
        ({"trials": 2}, "trials is 2"),
        ({"widths": [4, 64]}, "widths lacks 32"),
        ({"sweep": {"measure.scale": [1.0]}}, "measure.scale lacks 2.0"),
        ({"sweep": {}}, "measure.scale is swept in the store only"),
        ({"sweep": SMALL["sweep"] | {"seed": [3]}}, "seed is swept in the workflow only"),
    ],
)
def test_another_change_is_refused_by_its_key(stored, change, cause):
    before = contents(stored)
    with pytest.raises(ridgemc.InputError, match=cause):
        run(stored, **{"trials": 9} | change)
    assert contents(stored) == before


def test_swept_keys_may_change_places(tmp_path):
    sweep = {"measure.scale": [1.0, 2.0], "seed": [1]}
    run(tmp_path / "store", sweep=sweep)
    found = run(tmp_path / "store", sweep={"seed": [2, 1], "measure.scale": [2.0, 1.0]})
    assert_same_bits(found, run(sweep=sweep | {"seed": [1, 2]}))


def test_files_are_known_by_their_contents(tmp_path):
    store, inputs = tmp_path / "store", {"kind": "file", "path": "x.npy"}
    first, moved = tmp_path / "first", tmp_path / "moved"
    first.mkdir()
    x = np.random.default_rng(0).normal(size=(50, 2))
    np.save(first / "x.npy", x)
    run(store, first, inputs=inputs)
    shutil.move(first, moved)
    assert run(store, moved, inputs=inputs, trials=4).sizes["trial"] == 4

    x[-1, -1] += 1e-9
    np.save(moved / "x.npy", x)
    before = contents(store)
    with pytest.raises(ridgemc.InputError, match=r"the contents of x\.npy have changed"):
        run(store, moved, inputs=inputs, trials=5)
    assert contents(store) == before


def test_an_edited_measure_is_refused(study):
    ridgemc.run(study.workflow, study.store)
    with (study.folder / "measure.py").open("a") as file:
        file.write("EDITED = True\n")
    with pytest.raises(ridgemc.InputError, match=r"measure\.py have changed"):
        ridgemc.run(study.workflow, study.store)


def test_another_function_from_python_is_refused(tmp_path):
    def with_gamma(gamma):
        base = ridgemc.BaseLaw(2, lambda u: (u, 0))
        measure = ridgemc.Density(base, gamma, estimate_draws=1024)
        return run(tmp_path / "store", measure=measure, sweep={})

    with_gamma(lambda a, c: a[:, 0])
    with pytest.raises(ridgemc.InputError, match=r"measure\.gamma has changed"):
        with_gamma(lambda a, c: a[:, 1])
