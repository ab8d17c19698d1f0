"""`method = "polish"` in studies, and the steps that it takes."""

import numpy as np
import pytest

import plain
import ridgemc
from life import Life
from ridgemc.methods.polish import Polish
from ridgemc.networks.activations import as_activation
from ridgemc.optimize.projection import Projection

FIT = {"count": 1000, "pool": 64}


def hill(x):
    return np.exp(-2 * x[:, 0] ** 2) * np.cos(2 * x[:, 1])


def table(activation, **keys):
    measure = {"kind": "gaussian", "dim": 2, "bias_std": 1}
    sources = {"measure": measure, "target": hill, "inputs": {"kind": "box", "count": 500}}
    return sources | {"activation": activation, "fit": FIT, "trials": 1, "widths": [10]} | keys


@pytest.mark.parametrize("activation", ["tanh", "relu", "cexp", np.arctan])
def test_polishing_is_far_better_than_greedy(activation):
    results = ridgemc.run(
        ridgemc.Workflow(**table(activation, sweep={"method": ["greedy", "polish"]}))
    )
    greedy, polished = results.l2_error.values.ravel()
    assert polished < 0.7 * greedy


def test_a_network_is_exported_as_it_was_kept_and_does_not_depend_on_other_widths(
    tmp_path, monkeypatch
):
    life = Life(table("tanh", method="polish", widths=[6]), tmp_path / "store")
    life.interrupt(1)
    life.finish()
    life.table |= {"widths": [3, 6], "trials": 2}
    results = life.finish()
    monkeypatch.delattr(Polish, "_polished")
    for choose in (min, max):
        life.export(results, choose)


def test_exact_neurons_stay_exact():
    layer = plain.random_layer(np.random.default_rng(0), 5, 3)
    keys = {"inputs": {"kind": "ball", "count": 100}, "fit": {"count": 300}, "widths": [5]}
    workflow = ridgemc.Workflow(
        measure=ridgemc.Atoms(**layer), activation="relu", method="polish", trials=1, **keys
    )
    assert ridgemc.run(workflow).sup_error.item() < 1e-12


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("way", ["gauss_newton", "quasi_newton"])
def test_steps_recover_the_network_that_made_the_data(way, is_complex):
    rng = np.random.default_rng(0)
    layer, x = plain.random_layer(rng, 3, 4, (2,), is_complex), rng.normal(size=(400, 4))
    y = plain.evaluate(layer | {"activation": "tanh", "bias": 5}, x)[0]
    projection = Projection(x, y, as_activation("tanh"), True, 0, rng.uniform(0.5, 2, 400))
    places = np.column_stack([layer["a"], layer["c"]])
    state = projection.at(places + 0.1 * rng.normal(size=places.shape))
    if way == "gauss_newton":
        *_, state = projection.gauss_newton(state)
    else:
        state = projection.quasi_newton(state, 300, lambda _: True)
    assert np.allclose(state.places, places, atol=1e-4)
    assert np.allclose(state.bias, 5, atol=1e-3)
