"""Neurons that Γ might gain, and their choice by the ridgelet transform of the residual."""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.lasso import Lasso
from ridgemc.optimize.least_squares import squared_lengths

_SHORTLIST = 16  # times as many as are chosen
_JITTER = 0.25


def proposed(
    lasso: Lasso, atoms: Neurons, residuals: Array, count: int, generator: np.random.Generator
) -> Array:
    """Rows (a, c). Their hyperplanes pass near inputs that have a large residual."""
    x, dim = lasso.x, lasso.x.shape[1]
    misses = np.sqrt(squared_lengths(residuals)) + 1e-300
    anchors = x[generator.choice(len(x), count, p=misses / misses.sum())]

    def noise(rows: int) -> Array:
        """With the inputs' own covariance, so that it suits functions on any grid."""
        first, second, third, fourth = x[generator.integers(len(x), size=(4, rows))]
        return np.asarray(first - second + 0.7 * (third - fourth))

    a = noise(count)
    sparse = generator.random(a[::2].shape)  # directions that use one to three inputs
    ranks = generator.integers(min(dim, 3), size=(len(sparse), 1))
    a[::2] *= sparse <= np.take_along_axis(np.sort(sparse, axis=1), ranks, 1)
    # Random directions in many dimensions miss the residual's slope and curvature, so seek these.
    mixes = residuals.real @ generator.normal(size=(residuals.shape[1], 32))
    bent = a[1:64:2]
    for _ in range(12):
        bent = (x @ bent.T * mixes).T @ x
        bent /= _spreads(bent, x)[:, None]
    a[1:64:2], a[65:97:2] = bent, mixes[:, :16].T @ x
    a /= _spreads(a, x)[:, None]
    a *= np.exp(0.5 + 1.4 * generator.standard_normal((count, 1))).clip(0.1, 100)
    # Some rise between two rows, which finds the right scale where inputs crowd together.
    some = slice(96, 96 + count // 4)
    steps = x[generator.integers(len(x), size=(3, count // 4))] - anchors[some]
    steps = steps[np.linalg.norm(steps, axis=2).argmin(axis=0), np.arange(count // 4)]
    a[some] = 2 * steps / np.maximum(squared_lengths(steps), 1e-12)[:, None]
    places = np.column_stack([a, generator.normal(0, 0.5, count) - np.sum(a * anchors, axis=1)])

    if len(atoms.c):  # half are made from the atoms, and so keep to the directions that matter
        own = np.column_stack([atoms.a, atoms.c])
        near, first, second = own[generator.integers(len(own), size=(3, count // 2))]
        shifts = first - second
        shifts[::4] = places[: len(shifts[::4])]
        shifts[:, -1] += generator.normal(size=len(near)) * _spreads(near[:, :-1], x)
        sizes = _JITTER * np.exp(generator.normal(size=(len(near), 1)))
        places[-len(near) :] = near + sizes * shifts
        places[-len(near) :: 5] *= -1
    places = _within_reach(places, x, lasso.activation)
    return np.asarray(places / lengths(lasso, places))


def lengths(lasso: Lasso, places: Array) -> Array:
    """What brings a homogeneous activation's neurons to a root mean square of 1; or else 1."""
    if not (degree := lasso.activation.degree):
        return np.ones((len(places), 1))
    squares = squared_lengths(lasso.features(places[:, :-1], places[:, -1])) / len(lasso.x)
    return np.asarray(np.where(squares > 0, squares, 1)[:, None] ** (0.5 / degree))


def chosen(lasso: Lasso, places: Array, residuals: Array, count: int) -> tuple[Array, Array, float]:
    """Places and first masses of up to `count`, and the λ below which the best would enter.

    A neuron lowers the objective if the residual's transform there exceeds λ κ. Each choice is
    taken off the residual before the next, or all would be alike.
    """
    features = lasso.features(places[:, :-1], places[:, -1])
    prices = lasso.prices(places[:, :-1], features)
    transform = features.conj() @ residuals / (len(residuals) * prices[:, None])
    scores = np.sqrt(squared_lengths(transform))
    best = np.argsort(-scores)[: _SHORTLIST * count]
    features, transform = features[best] / prices[best, None], transform[best]
    features -= features.mean(axis=1, keepdims=True)
    gram = features.conj() @ features.T / len(residuals)
    masses = np.zeros(len(best))
    for _ in range(min(count, len(best))):
        pick = np.where(masses > 0, -1, squared_lengths(transform)).argmax()
        step = transform[pick] / (gram[pick, pick].real + 1e-6)
        masses[pick] = np.linalg.norm(step)
        transform = transform - np.outer(gram[:, pick], step)
    return places[best[masses > 0]], masses[masses > 0], float(scores.max())


def _spreads(a: Array, x: Array) -> Array:
    """The standard deviation of each a · x, on some of the inputs and without their far tails."""
    x = x[:256].clip(-10, 10)
    least = 0.1 * np.sqrt(squared_lengths(a) * x.var())
    return np.asarray(np.maximum((x @ a.T).std(axis=0), least) + 1e-300)


def _within_reach(places: Array, x: Array, activation: Activation) -> Array:
    """Shrunk to where an activation such as exp stays of a moderate size."""
    if activation.built_in:
        return places
    reaches = 2.0 ** np.arange(1, 20)
    sizes = abs(activation(np.array([reaches, -reaches]))).max(axis=0)
    reach = reaches[
        np.logical_and.accumulate(~(sizes > 1e8 * (sizes[0] or 1)) & np.isfinite(sizes))
    ].max(initial=2)
    largest = abs(x @ places[:, :-1].T + places[:, -1]).max(axis=0)
    return np.asarray(places * np.minimum(1, reach / largest)[:, None])
