import numpy as np
import pytest

from ridgemc.sampling.least_squares import NormalEquations


def data(is_complex, neurons=300):
    rng = np.random.default_rng(0)
    features, targets = rng.normal(1, size=(neurons, 500)), rng.normal(2, size=(500, 3))
    if is_complex:
        features = features + 1j * rng.normal(size=features.shape)
        targets = targets + 1j * rng.normal(size=targets.shape)
    halves = (NormalEquations.of(features[:, part], targets[part]) for part in np.s_[:123, 123:])
    return features, targets, next(halves) + next(halves)


def least_squares(features, targets, intercept):
    design = np.vstack([features, np.full(len(targets), float(intercept))]).T
    solution = np.linalg.lstsq(design, targets)[0]
    return solution, design @ solution - targets


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_weights_are_numpys_least_squares(is_complex, intercept):
    features, targets, equations = data(is_complex)
    chosen = np.random.default_rng(1).permutation(300)[:270]
    weights, bias = Regression(equations, 0, intercept).solve(chosen)
    expected, _ = least_squares(features[chosen], targets, intercept)
    np.testing.assert_allclose(np.vstack([weights, bias]), expected, atol=1e-8)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_greedy_takes_the_neuron_that_trying_all_would(is_complex, intercept):
    features, targets, equations = data(is_complex, 30)
    output_weights, chosen = np.array([1, 10, 0.1]), []

    def residual(neuron):
        _, left = least_squares(features[[*chosen, neuron]], targets, intercept)
        return (abs(left) ** 2 * output_weights).sum()

    for _ in range(8):
        chosen.append(min(set(range(30)) - set(chosen), key=residual))
    regression = Regression(equations, 0, intercept)
    assert regression.select(8, output_weights).tolist() == chosen
    assert regression.select(8, output_weights, begun=[5, 4])[:2].tolist() == [5, 4]


@pytest.mark.parametrize("ridge", [0, 1e-10])
def test_singular_systems_still_fit(ridge):
    rng = np.random.default_rng(2)
    few = rng.normal(size=(4, 50))
    features, targets = np.vstack([few, few, 0 * few, few[:1] + few[1:2]] * 30), few.T[:, :1]
    regression = Regression(NormalEquations.of(features, targets), ridge, False)
    chosen = regression.select(len(features), None)
    assert sorted(chosen) == list(range(len(features)))
    weights, _ = regression.solve(chosen)
    np.testing.assert_allclose(features[chosen].T @ weights, targets, atol=1e-7)
    dead = Regression(NormalEquations.of(0 * features, targets), ridge, False)
    assert not dead.solve(dead.select(5, None))[0].any()
