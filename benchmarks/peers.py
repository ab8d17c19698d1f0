"""Other ways to evaluate Σ v_j β(a_j · x + c_j).

Each peer yields one ready call for each tile size worth trying. Data are already in the peer's
own arrays, so neither conversion nor compilation is timed.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import special
from threadpoolctl import ThreadpoolController

POOL = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
BLAS = ThreadpoolController().select(user_api="blas")


def activations(xp, relu, sigmoid, gelu):
    return {
        "relu": relu,
        "gaussian": lambda u: xp.exp(u * u * -0.5),
        "tanh": xp.tanh,
        "sigmoid": sigmoid,
        "gelu": gelu,
        "cos": xp.cos,
        "he4": lambda u: (((s := u * u) - 6) * s + 3) * xp.exp(s * -0.5),
    }


def layer(xp, table, name):
    """Complex weights come as real columns in pairs, and for cexp with a second set for sin."""

    def evaluate(x, a, c, *weights):
        u = x @ a.T + c
        if name == "cexp":
            return xp.cos(u) @ weights[0] + xp.sin(u) @ weights[1]
        return table[name](u) @ weights[0]

    return evaluate


def _numpy_layer(name):
    def gaussian(u):
        u *= u
        u *= -0.5
        return np.exp(u, out=u)

    table = activations(
        np, lambda u: np.maximum(u, 0, out=u), special.expit, lambda u: u * special.ndtr(u)
    )
    return layer(np, table | {"gaussian": gaussian, "tanh": lambda u: np.tanh(u, out=u)}, name)


def tiled_numpy(name, x, a, c, *weights):
    evaluate = _numpy_layer(name)

    def run(rows, columns):
        def block(top):
            runs = (slice(left, left + columns) for left in range(0, len(a), columns))
            some = x[top : top + rows]
            return sum(evaluate(some, a[j], c[j], *(v[j] for v in weights)) for j in runs)

        with BLAS.limit(limits=1):
            return np.concatenate(list(POOL.map(block, range(0, len(x), rows))))

    yield partial(evaluate, x, a, c, *weights)
    for tile in ((16, 4096), (128, 512), (256, 1024), (1024, 512)):
        yield partial(run, *tile)


def dask_array(name, x, a, c, *weights):
    import dask.array as da

    evaluate = _numpy_layer(name)

    def run(graph):
        with BLAS.limit(limits=1):
            return graph.compute(scheduler="threads")

    for rows in (128, 512):
        blocks = da.from_array(x, chunks=(rows, -1))
        shape = (
            {"drop_axis": 1}
            if weights[0].ndim == 1
            else {"chunks": (blocks.chunks[0], weights[0].shape[1])}
        )
        yield partial(
            run, blocks.map_blocks(lambda b: evaluate(b, a, c, *weights), dtype=x.dtype, **shape)
        )


def _torch(compiled, name, x, a, c, *weights):
    import torch

    table = activations(torch, torch.relu_, torch.sigmoid_, torch.nn.functional.gelu)
    evaluate = layer(torch, table, name)
    if compiled:
        torch.compiler.reset()
        evaluate = torch.compile(evaluate, dynamic=False)
    x, *rest = map(torch.from_numpy, (x, a, c, *weights))

    @torch.inference_mode()
    def run(rows):
        return torch.cat([evaluate(block, *rest) for block in x.split(rows)]).numpy()

    for rows in (64, 256) if compiled else (32, 128, 512):
        yield partial(run, rows)


def with_jax(name, x, a, c, *weights):
    import jax

    jax.config.update("jax_enable_x64", True)
    gelu = partial(jax.nn.gelu, approximate=False)
    evaluate = layer(jax.numpy, activations(jax.numpy, jax.nn.relu, jax.nn.sigmoid, gelu), name)
    arrays = jax.device_put((x, a, c, *weights))

    @partial(jax.jit, static_argnums=0)
    def run(rows, x, *rest):
        return jax.lax.map(lambda row: evaluate(row, *rest), x, batch_size=rows)

    for rows in (32, 128, 256, 1024):
        yield lambda rows=rows: run(rows, *arrays).block_until_ready()


def pykeops(name, x, a, c, *weights):
    os.environ.setdefault("KEOPS_VERBOSE", "0")
    os.environ.setdefault("PYKEOPS_VERBOSE", "0")
    from pykeops.numpy import LazyTensor

    formulas = {
        "relu": lambda u: u.relu(),
        "gaussian": lambda u: (-(u**2) / 2).exp(),
        "tanh": lambda u: 1 - 2 / ((2 * u).exp() + 1),
        "sigmoid": lambda u: 1 / (1 + (-u).exp()),
        "cos": lambda u: u.cos(),
    }
    if name in formulas and len(x) > 1:
        u = (LazyTensor(x[:, None]) * LazyTensor(a[None])).sum(-1) + LazyTensor(c[None, :, None])
        terms = formulas[name](u) * LazyTensor(weights[0].reshape(1, len(a), -1))
        yield partial(terms.sum, axis=1, backend="CPU")


# By name: the package that a peer needs, and the peer.
PEERS = {
    "NumPy": ("numpy", tiled_numpy),
    "dask.array": ("dask", dask_array),
    "PyTorch": ("torch", partial(_torch, False)),
    "torch.compile": ("torch", partial(_torch, True)),
    "JAX": ("jax", with_jax),
    "PyKeOps": ("pykeops", pykeops),
}
