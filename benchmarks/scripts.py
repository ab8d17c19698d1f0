"""The ready workflows as the vectorised NumPy scripts that one would write without ridgemc.

Widths are nested, BLAS has all cores, and nothing loops over neurons or inputs. Each function
yields the sup errors (trials, widths) of its workflow's cases in turn.
"""

from pathlib import Path

import numpy as np
from scipy import linalg, special
from scipy.spatial.distance import cdist

WORKFLOWS = Path(__file__).parents[1] / "workflows"
rng = np.random.default_rng(0)


def doubling(low, high):
    return low * 2 ** np.arange((high // low).bit_length())


def curve(features, w, reference, widths, weights=1):
    """From features (inputs, neurons) and weights (neurons) or (neurons, m)."""
    pieces = [features[:, i:j] @ w[i:j] for i, j in zip([0, *widths], widths, strict=False)]
    sums = np.cumsum(pieces, axis=0).reshape(len(widths), len(features), -1)
    errors = abs(sums / widths[:, None, None] - reference.reshape(len(features), -1))
    return np.sqrt((errors**2 * weights).sum(axis=2).max(axis=1))


def box(count, dim):
    return rng.uniform(-1, 1, (count, dim)) / np.arange(1, dim + 1)


def sines(modes, nodes):
    return np.sqrt(2) * np.sin(
        np.pi * np.outer(np.arange(1, modes + 1), np.arange(nodes) + 0.5) / nodes
    )


def inverse_cdf(grid, density):
    cumulative = np.cumsum(density)
    return lambda count: np.interp(rng.random(count) * cumulative[-1], cumulative, grid)


def relu():
    widths = doubling(4, 4096)
    for dim in (10, 100, 1000, 10000):
        x = box(200, dim) / np.arange(1, dim + 1)  # Q^½ goes into the inputs
        f = np.linalg.norm(x, axis=1) / np.sqrt(2 * np.pi)
        yield [
            curve(np.maximum(x @ rng.standard_normal((dim, 4096)), 0), np.ones(4096), f, widths)
            for _ in range(20)
        ]


def ridgelet():
    def he4(u):
        square = u * u
        return ((square - 6) * square + 3) * np.exp(square * -0.5)

    widths, z = doubling(4, 4096), np.linspace(-10, 10, 20001)
    draw_z, log_s = inverse_cdf(z, abs(he4(z))), np.linspace(-40, 20, 601)
    for dim in (10, 100, 1000):
        q, x, s = np.arange(1.0, dim + 1) ** -2, box(100, dim), np.exp(log_s)[:, None]
        sigma = q / (1 + q)
        damping = 1 + 2 * s * q * sigma
        mass = 0.1 * np.exp(log_s / 2 - np.log(damping).sum(axis=1) / 2) / np.sqrt(np.prod(1 + q))
        f = 6 * np.exp(-(x * x) @ (s * q / damping).T) @ mass
        variation = np.sqrt(np.pi) * 2.8006003 * special.gamma(1.5) * mass.sum()
        stds, errors = np.sqrt(s * q / damping), []
        for _ in range(10):
            a = rng.standard_normal((4096, dim))
            a *= stds[rng.choice(len(mass), 4096, p=mass / mass.sum())]
            a /= np.sqrt(rng.gamma(1.5, size=(4096, 1)))
            offsets = draw_z(4096)
            c = offsets * np.sqrt(1 + (a * a) @ sigma)
            errors.append(curve(he4(x @ a.T + c), variation * np.sign(he4(offsets)), f, widths))
        yield errors


def _dirichlet(all_nodes, is_mean):
    widths, grid = doubling(4, 4096), (np.arange(4096) + 0.5) / 4096
    for nodes in all_nodes:
        t, x = (np.arange(nodes) + 0.5) / nodes, box(100, 30) @ sines(30, nodes)

        def neurons(y, t=t, x=x):
            left, right = np.outer(np.sinh(1 - y), np.sinh(t)), np.outer(np.sinh(y), np.sinh(1 - t))
            green = np.minimum(left, right) / np.sinh(1)
            outer = (1 - np.cosh(y - 0.5) / np.cosh(0.5))[:, None] if is_mean else green
            masses = np.linalg.norm(outer, axis=1) / np.sqrt(outer.shape[1])
            return np.exp(-((x @ green.T / len(t)) ** 2) / 2), outer, masses

        features, outer, masses = neurons(grid)
        f, variation, draw = features @ outer / len(grid), masses.mean(), inverse_cdf(grid, masses)
        errors = []
        for _ in range(20):
            features, outer, masses = neurons(draw(4096))
            errors.append(
                curve(features * (variation / masses), outer, f, widths, 1 / outer.shape[1])
            )
        yield errors


def dirichlet():
    return _dirichlet((64, 512, 4096), is_mean=True)


def dirichlet_function():
    return _dirichlet((64, 512), is_mean=False)


def convolution():
    widths = doubling(4, 4096)
    for axes in (1, 2):
        shape, modes, scales = (32,) * axes, sines(8, 32), 1 / np.arange(1, 9)
        if axes == 2:
            modes, scales = np.kron(modes, modes), np.kron(scales, scales)

        def convolved(values, width, shape=shape, axes=axes):
            bump = np.exp((np.cos(np.arange(32) * np.pi / 16) - 1) / (2 * np.pi * width) ** 2)
            kernel = bump / bump.sum() if axes == 1 else np.outer(bump, bump) / bump.sum() ** 2
            on_grid = {"s": shape, "axes": range(-axes, 0)}
            spectrum = np.fft.rfftn(values.reshape(*values.shape[:-1], *shape), **on_grid)
            return np.fft.irfftn(spectrum * np.fft.rfftn(kernel), **on_grid).reshape(values.shape)

        features = np.tanh(convolved(rng.uniform(-1, 1, (100, len(scales))) * scales @ modes, 0.05))
        nodes, errors = 32**axes, []
        for _ in range(20):
            drawn = rng.integers(nodes, size=4096)
            excess = np.array(
                [np.bincount(drawn[:n], minlength=nodes) * nodes / n - 1 for n in widths]
            )
            errors.append(np.sqrt((convolved(excess[:, None] * features, 0.1) ** 2).mean(2).max(1)))
        yield errors


def digits():
    net, x = np.load(WORKFLOWS / "digits/network.npz"), np.load(WORKFLOWS / "digits/held_out.npy")
    features, v = np.maximum(x.astype(float) @ net["a"].T + net["c"], 0), net["v"].astype(float)
    masses, widths, f = np.linalg.norm(v, axis=1), doubling(16, 16384), features @ v
    w, by_atom = v * (masses.sum() / masses[:, None]), features.T.copy()
    draws = (rng.choice(len(v), 16384, p=masses / masses.sum()) for _ in range(100))
    yield [curve(by_atom[drawn].T, w[drawn], f, widths) for drawn in draws]


# What a script does in place of its workflow's keys.
CHANGES = {
    "kernel_ridge": {
        "activation": "cexp",
        "trials": 20,
        "widths": {"min": 16, "max": 16384},
        "fit": None,
        "sweep": {},
    }
}


def kernel_ridge():
    centres, alphas = np.load(WORKFLOWS / "kernel_ridge/model.npz").values()
    x = np.loadtxt(WORKFLOWS / "kernel_ridge/held_out.csv", delimiter=",", skiprows=1)
    f, widths = np.exp(-cdist(x, centres, "sqeuclidean") / 32) @ alphas, doubling(16, 16384)
    draws = (rng.standard_normal((10, 16384)) / 4 for _ in range(20))
    yield [
        curve(np.exp(1j * (x @ a)), alphas @ np.exp(-1j * (centres @ a)), f, widths) for a in draws
    ]


def own_measure():
    sphere, widths = rng.standard_normal((200, 5)), doubling(16, 16384)
    x = 2 * sphere[:, :3] / np.linalg.norm(sphere, axis=1, keepdims=True)
    for shift in (0.5, 1.0):
        f = np.exp(-cdist(x, [[1, shift, 0], [-1, shift, 0]], "sqeuclidean") / 2).mean(axis=1)
        variation, errors = abs(np.cos(rng.standard_normal(2**18))).mean(), []
        for _ in range(20):
            a = rng.standard_normal((28_000, 3))
            a = a[rng.random(len(a)) < abs(np.cos(a[:, 0]))][:16384]
            w = variation * np.sign(np.cos(a[:, 0])) * np.exp(-1j * shift * a[:, 1])
            errors.append(curve(np.exp(1j * (x @ a.T)), w, f, widths))
        yield errors


def samplers():
    from scipy.stats import qmc

    widths, scales = doubling(4, 256), 1 / np.arange(1, 101)
    x, points = box(200, 100) * scales, box(8192, 100) * scales
    f, targets = (np.linalg.norm(each, axis=1) / np.sqrt(2 * np.pi) for each in (x, points))

    def greedy_order(gram, cross):
        factor, left, chosen = np.zeros((256, len(gram))), gram.diagonal().copy(), []
        for step in range(256):
            gains = cross**2 / np.maximum(left, 1e-12)
            gains[chosen] = -1
            chosen.append(best := gains.argmax())
            factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / np.sqrt(left[best])
            cross = cross - factor[step] * cross[best] / np.sqrt(left[best])
            left -= factor[step] ** 2
        return chosen

    def trial(sampler, method):
        count = 1024 if method == "greedy" else 256
        uniforms = qmc.Sobol(100, rng=rng).random(count) if sampler == "sobol" else None
        a = rng.standard_normal((count, 100)) if uniforms is None else special.ndtri(uniforms)
        features = np.maximum(x @ a.T, 0)
        if method == "sample":
            return curve(features, np.ones(256), f, widths)
        design = np.maximum(points @ a.T, 0)
        gram, cross = design.T @ design, design.T @ targets
        order = np.array(greedy_order(gram, cross) if method == "greedy" else range(256))
        weights = (
            linalg.cho_solve(
                linalg.cho_factor(gram[np.ix_(order[:n], order[:n])]), cross[order[:n]]
            )
            for n in widths
        )
        return [abs(features[:, order[: len(v)]] @ v - f).max() for v in weights]

    for sampler in ("iid", "sobol"):
        for method in ("greedy", "refit", "sample"):
            yield [trial(sampler, method) for _ in range(4)]
