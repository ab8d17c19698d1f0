"""Transformer blocks, narrowed from their published files, beside pruning that sees the same data.

`python benchmarks/blocks.py [MODEL]` downloads the models, and needs torch and transformers.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from scipy import linalg
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

import ridgemc
from timing import print_header, print_row

sys.path.append(str(Path(__file__).parents[1] / "examples" / "minilm"))
from model import sentences


class Block(NamedTuple):
    model: str
    loader: type
    up: str
    down: str
    activation: str
    widths: list
    tokens: int | None = 8192  # to fit on
    layout: str = "linear"


T5 = "encoder.block.2.layer.1.DenseReluDense"
BLOCKS = {
    "MiniLM": Block(
        "sentence-transformers/all-MiniLM-L6-v2",
        AutoModel,
        "encoder.layer.2.intermediate.dense",
        "encoder.layer.2.output.dense",
        "gelu",
        [384, 768],
        None,
    ),
    "distilgpt2": Block(
        "distilbert/distilgpt2",
        AutoModelForCausalLM,
        "transformer.h.2.mlp.c_fc",
        "transformer.h.2.mlp.c_proj",
        "gelu_new",
        [1536],
        layout="conv1d",
    ),
    "t5-small": Block(
        "google-t5/t5-small", AutoModelForSeq2SeqLM, f"{T5}.wi", f"{T5}.wo", "relu", [1024]
    ),
}


class Enough(Exception):
    """The tokens have reached the block, and later layers do not affect them."""


@torch.no_grad()
def entering(block, model, tokenizer):
    """The tokens that enter the block: to fit on, and to measure on."""
    seen, samples = [], []

    def keep(_, inputs):
        seen.extend(inputs[0][0].numpy())
        raise Enough

    with model.get_submodule(block.up).register_forward_pre_hook(keep):
        for texts, most in zip(sentences(), (block.tokens, None), strict=True):
            seen.clear()
            for text in texts:
                with suppress(Enough):
                    model(**tokenizer(text, return_tensors="pt"))
                if most and len(seen) >= most:
                    break
            samples.append(np.array(seen[:most], float))
    return samples


@torch.no_grad()
def loss(model, tokenizer):
    """On the held-out sentences: of each next token, or for T5 of three words that are left out."""
    losses = []
    for text in sentences()[1]:
        answer, words = text, text.split()
        if model.config.is_encoder_decoder:
            gap = slice(len(words) // 2, len(words) // 2 + 3)
            answer, words[gap] = f"<extra_id_0> {' '.join(words[gap])}", ["<extra_id_0>"]
        given, labels = (tokenizer(each, return_tensors="pt") for each in (" ".join(words), answer))
        losses.append(model(**given, labels=labels.input_ids).loss.item())
    return np.mean(losses)


def put_back(model, path):
    for key, tensor in load_file(path).items():
        owner, _, name = key.rpartition(".")
        layer = model.get_submodule(owner)
        assert getattr(layer, name).dtype == tensor.dtype
        setattr(layer, name, torch.nn.Parameter(tensor))
        if hasattr(layer, "nf"):  # Conv1D keeps its own count of outputs
            layer.nf = layer.weight.shape[1]


def refitted(network, kept, fit, x):
    """The kept neurons, with the ridge that does best on the measured tokens themselves."""
    features, targets = network.features(fit)[:, kept], network(fit)
    means = [each.mean(axis=0) * (network.bias is not None) for each in (features, targets)]
    left, sizes, right = linalg.svd(features - means[0], full_matrices=False)
    cross, exact, candidates = left.T @ (targets - means[1]), network(x), []
    for ridge in np.median(sizes) ** 2 * np.logspace(-6, 1, 15):
        v = right.T * (sizes / (sizes**2 + ridge)) @ cross
        bias = None if network.bias is None else means[1] - means[0] @ v
        candidates.append(
            ridgemc.Network(network.a[kept], network.c[kept], v, network.activation, bias=bias)
        )
    return min(candidates, key=lambda each: np.linalg.norm(each(x) - exact))


def adam(start, fit, targets, rate):
    """300 steps on batches of 1024 tokens, at a rate that falls to zero."""
    torch.manual_seed(0)
    module, (x, y) = (
        start.to_torch().float(),
        (torch.tensor(each).float() for each in (fit, targets)),
    )
    groups = [{"params": [p], "lr": rate * p.std().item()} for p in module.parameters()]
    optimizer = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 300)
    for rows in torch.randint(len(x), (300, 1024)):
        optimizer.zero_grad()
        (module(x[rows]) - y[rows]).square().mean().backward()
        optimizer.step()
        schedule.step()
    return lambda z: module(torch.tensor(z).float()).detach().numpy()


def compare(name, block, folder):
    model = block.loader.from_pretrained(block.model).eval()
    tokenizer = AutoTokenizer.from_pretrained(block.model)
    fit, x = entering(block, model, tokenizer)
    measure = {"kind": "atoms", "path": hf_hub_download(block.model, "model.safetensors")}
    measure |= {"a": f"{block.up}.weight", "v": f"{block.down}.weight", "layout": block.layout}
    keys = {
        "measure": measure,
        "activation": block.activation,
        "inputs": x,
        "fit": fit,
        "trials": 1,
    }
    errors, seconds, full = {}, {}, max(model.get_submodule(block.up).weight.shape)
    for method, widths in (("greedy", [*block.widths, full]), ("polish", block.widths)):
        workflow = ridgemc.Workflow(**keys, method=method, widths=widths)
        started = time.perf_counter()
        results = ridgemc.run(workflow, folder / method)
        errors[method] = (results.l2_error / results.reference_l2).sel(trial=0)
        seconds[method] = time.perf_counter() - started
        if method == "greedy":  # which keeps all weights at the full width
            network = ridgemc.export(folder / method, full, workflow=workflow)

    terms, exact = network.features(fit) * np.linalg.norm(network.v, axis=1), network(x)
    largest = np.argsort(-np.linalg.norm(terms, axis=0))
    pivots = linalg.qr(terms, mode="r", pivoting=True)[1]
    for width in block.widths:
        peers = [refitted(network, order[:width], fit, x) for order in (largest, pivots)]
        peers += [adam(peers[0], fit, network(fit), rate) for rate in (0.003, 0.01, 0.03)]
        theirs = [np.linalg.norm(each(x) - exact) / np.linalg.norm(exact) for each in peers]
        ours = [each.sel(width=width).item() for each in errors.values()]
        change = ""
        if block.loader is not AutoModel:
            before, path = loss(model, tokenizer), folder / "narrow.safetensors"
            ridgemc.export(
                folder / "polish", width, workflow=workflow, output=path, precision="source"
            )
            put_back(model, path)
            change = f"{before:.3f} → {loss(model, tokenizer):.3f}"
        cells = (f"{error:.3g}" for error in (*theirs[:2], min(theirs[2:]), *ours))
        print_row(f"{name}, {width} of {full}", *cells, f"{seconds['polish']:.0f}", change)


if __name__ == "__main__":
    peers = "largest terms", "pivoted QR", "the first, and Adam"
    print_header("block, neurons kept", *peers, "`greedy`", "`polish`", "seconds", "model's loss")
    for name in sys.argv[1:] or BLOCKS:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, BLOCKS[name], Path(folder))
