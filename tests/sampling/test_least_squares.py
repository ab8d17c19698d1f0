import numpy as np
import pytest

from ridgemc.optimize.least_squares import NormalEquations, Points, penalties, with_zeros
from ridgemc.optimize.regression import Regression
from ridgemc.optimize.selection import select
from ridgemc.optimize.triangular import cholesky, forward, padded

both_fields = pytest.mark.parametrize("is_complex", [False, True])
both_biases = pytest.mark.parametrize("intercept", [False, True])


def data(is_complex, neurons=300, points=500):
    rng = np.random.default_rng(0)
    features, targets = rng.normal(1, size=(neurons, points)), rng.normal(2, size=(points, 3))
    if is_complex:
        features = features + 1j * rng.normal(size=features.shape)
        targets = targets + 1j * rng.normal(size=targets.shape)
    return features, targets


def equations_of(features, targets):
    halves = [Points(features[:, part], targets[part]) for part in np.s_[:23, 23:]]
    return NormalEquations.of(halves[0]) + NormalEquations.of(halves[1])


def regression_of(features, targets, chosen, intercept, own=None, validation=slice(40), repeats=1):
    size = padded(len(chosen))
    equations = equations_of(features, targets).take(chosen, size)
    points = Points(with_zeros(features[chosen], size)[:, validation], targets[validation], repeats)
    own = np.zeros((size, targets.shape[1])) if own is None else with_zeros(own, size)
    return Regression(equations, points, own, len(targets), intercept)


def least_squares(features, targets, intercept, penalty=0.0, centre=0.0):
    """Weights with the bias last, and the residuals."""
    design = np.vstack([features, np.full(len(targets), float(intercept))]).T
    pulls = penalty**0.5 * np.eye(len(features), len(features) + 1)
    goals = np.broadcast_to(penalty**0.5 * centre, (len(features), targets.shape[1]))
    solution = np.linalg.lstsq(np.vstack([design, pulls]), np.vstack([targets, goals]))[0]
    return solution, design @ solution - targets


@both_fields
@both_biases
@pytest.mark.parametrize("by_qr", [False, True])
def test_weights_are_numpys_least_squares(is_complex, intercept, by_qr):
    features, targets = data(is_complex)
    chosen = np.random.default_rng(1).permutation(300)[:270]
    widths = dict.fromkeys([1, 64, 65, 270], 0)
    regression = regression_of(features, targets, chosen, intercept)
    if by_qr:
        halves = [Points(features[chosen][:, part], targets[part]) for part in np.s_[:23, 23:]]
        regression = regression.by_qr(512, halves)
    for width, fit in regression.fits(1e-20, widths):
        expected, _ = least_squares(features[chosen[:width]], targets, intercept)
        np.testing.assert_allclose(np.vstack([fit.weights, fit.bias]), expected, atol=1e-8)


@both_fields
@both_biases
def test_misses_are_those_of_fitting_again_without_each_point(is_complex, intercept):
    features, targets = data(is_complex, 70, 60)
    own = np.random.default_rng(1).normal(size=(70, 3))
    targets = features.T @ (2 * own) + targets  # so that α stops at its limit
    features, targets = np.hstack([features, features[:, :1]]), np.vstack([targets, targets[:1]])
    regression = regression_of(
        features, targets, np.arange(70), intercept, own, slice(3), np.array([2, 1, 1])
    )
    [(_, fit)] = regression.fits(0.1, {70: 0.5})
    for point, copies in enumerate([[0, 60], [1], [2]]):
        rest = np.delete(features, copies, axis=1), np.delete(targets, copies, axis=0)
        solution, _ = least_squares(*rest, intercept, 0.1 * 61, own / 2)
        miss = np.append(features[:, point], intercept) @ solution - targets[point]
        assert fit.misses[point] == pytest.approx(np.linalg.norm(miss) ** 2)


@both_fields
@both_biases
def test_greedy_takes_the_neuron_that_trying_all_would(is_complex, intercept):
    features, targets = data(is_complex, 30)
    chosen = []

    def residual(neuron):
        return np.linalg.norm(least_squares(features[[*chosen, neuron]], targets, intercept)[1])

    for _ in range(8):
        chosen.append(min(set(range(30)) - set(chosen), key=residual))
    arguments = equations_of(features, targets), 8, np.full(30, 1e-9), np.zeros((30, 3)), intercept
    assert select(*arguments).tolist() == chosen
    assert select(*arguments, begun=[5, 4])[:2].tolist() == [5, 4]


@pytest.mark.parametrize("size", [0, 1])
def test_singular_systems_still_fit(size):
    few = np.random.default_rng(2).normal(size=(4, 50))
    features, targets = size * np.vstack([few, few, 0 * few, few[:1] + few[1:2]] * 30), few.T[:, :1]
    equations, count = equations_of(features, targets), len(features)
    lambdas = penalties(0, equations.energies, 50)
    chosen = select(equations, count, lambdas, np.zeros((count, 1)), False)
    assert sorted(chosen) == list(range(count))
    [(_, fit)] = regression_of(features, targets, chosen, False).fits(0, {count: 0})
    np.testing.assert_allclose(features[chosen].T @ fit.weights, size * targets, atol=1e-7)


def test_a_pivot_that_rounding_made_negative_spares_the_rows_above_it():
    gram = np.eye(64)
    gram[10:12, 10:12] = [[1, 1], [1, 1 - 1e-9]]
    solution = forward(cholesky(gram, np.full(64, 1e-12)), np.ones((64, 1)))
    assert np.isfinite(solution).all()
    np.testing.assert_allclose(solution[:11], 1)
