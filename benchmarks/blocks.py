"""Greedy on transformer blocks, beside pruning that sees the same data.

`python benchmarks/blocks.py` downloads the models, and needs torch and transformers.
"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import linalg
from transformers import AutoModel, AutoTokenizer, T5EncoderModel

import ridgemc
from timing import print_header, print_row

sys.path.append(str(Path(__file__).parents[1] / "examples" / "minilm"))
from model import sentences


class Block(NamedTuple):
    model: str
    up: str
    down: str
    activation: object
    widths: list
    tokens: int | None = 8192  # to fit on
    loader: type = AutoModel


def gelu_tanh(u):
    return u * (1 + np.tanh(np.sqrt(2 / np.pi) * (u + 0.044715 * u * u * u))) / 2


BLOCKS = {
    "MiniLM": Block(
        "sentence-transformers/all-MiniLM-L6-v2",
        "encoder.layer.2.intermediate.dense",
        "encoder.layer.2.output.dense",
        "gelu",
        [384, 768],
        None,
    ),
    "distilgpt2": Block(
        "distilbert/distilgpt2", "h.2.mlp.c_fc", "h.2.mlp.c_proj", gelu_tanh, [1536]
    ),
    "t5-small": Block(
        "google-t5/t5-small",
        "encoder.block.2.layer.1.DenseReluDense.wi",
        "encoder.block.2.layer.1.DenseReluDense.wo",
        "relu",
        [1024],
        loader=T5EncoderModel,
    ),
}


class Enough(Exception):
    """The tokens have reached the block, and later layers do not affect them."""


@torch.inference_mode()
def extracted(block):
    """The block as a network, and the tokens that enter it: to fit on, and to measure on."""
    model = block.loader.from_pretrained(block.model).eval()
    tokenizer = AutoTokenizer.from_pretrained(block.model)
    up, down = model.get_submodule(block.up), model.get_submodule(block.down)
    seen, samples = [], []

    def keep(_, inputs):
        seen.extend(inputs[0][0].numpy())
        raise Enough

    up.register_forward_pre_hook(keep)
    for texts, most in zip(sentences(), (block.tokens, None), strict=True):
        seen.clear()
        for text in texts:
            with suppress(Enough):
                model(**tokenizer(text, return_tensors="pt"))
            if most and len(seen) >= most:
                break
        samples.append(np.array(seen[:most], float))
    a, v = (layer.weight.double().numpy() for layer in (up, down))
    a, v = (a, v.T) if isinstance(up, torch.nn.Linear) else (a.T, v)
    c, bias = (None if layer.bias is None else layer.bias.double().numpy() for layer in (up, down))
    c = np.zeros(len(a)) if c is None else c
    return ridgemc.Network(a, c, v, block.activation, bias=bias), *samples


def refitted_error(network, kept, fit, x):
    """Of the kept neurons, with the ridge that does best on the measured tokens themselves."""
    features, targets = network.features(fit)[:, kept], network(fit)
    means = [each.mean(axis=0) * (network.bias is not None) for each in (features, targets)]
    left, sizes, right = linalg.svd(features - means[0], full_matrices=False)
    cross, exact = left.T @ (targets - means[1]), network(x)
    measured = (network.features(x)[:, kept] - means[0]) @ right.T
    errors = [
        np.linalg.norm(measured * (sizes / (sizes**2 + ridge)) @ cross + means[1] - exact)
        for ridge in np.median(sizes) ** 2 * np.logspace(-6, 1, 15)
    ]
    return min(errors) / np.linalg.norm(exact)


def compare(name, network, fit, x, widths):
    measure = ridgemc.Atoms(network.a, network.c, network.v, bias=network.bias)
    keys = {"activation": network.activation, "method": "greedy", "trials": 1, "widths": widths}
    results = ridgemc.run(ridgemc.Workflow(measure=measure, inputs=x, fit=fit, **keys))
    terms = network.features(fit) * np.linalg.norm(network.v, axis=1)
    largest = np.argsort(-np.linalg.norm(terms, axis=0))
    pivots = linalg.qr(terms, mode="r", pivoting=True)[1]
    for width in widths:
        peers = [refitted_error(network, order[:width], fit, x) for order in (largest, pivots)]
        ours = (results.l2_error.sel(width=width) / results.reference_l2).item()
        errors = (f"{error:.3g}" for error in (*peers, ours))
        print_row(f"{name}, {width} of {network.width}", *errors, f"{min(peers) / ours:.2f}")


if __name__ == "__main__":
    print_header("block, neurons kept", "largest terms", "pivoted QR", "greedy", "× best peer")
    for name, block in BLOCKS.items():
        compare(name, *extracted(block), block.widths)
