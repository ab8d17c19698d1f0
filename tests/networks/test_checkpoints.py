"""Blocks in the layouts that models are published in, and networks for other runtimes."""

import json

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from safetensors.numpy import load_file, save_file

import plain
import ridgemc

RNG = np.random.default_rng(0)
UP, DOWN, INNER, OUTER = (RNG.normal(size=s) for s in [(24, 4), (4, 24), 24, 4])
X, FIT = RNG.normal(0.5, size=(2, 400, 4))
REAL = [name for name in plain.BETA if name != "cexp"]
NAMES = {"a": "h.0.mlp.up.weight", "v": "h.0.mlp.down.weight"}


def tensors(layout="linear", has_biases=True, dtype=np.float32):
    found = dict(
        zip(NAMES.values(), (UP, DOWN) if layout == "linear" else (UP.T, DOWN.T), strict=True)
    )
    found |= {"h.0.mlp.up.bias": INNER, "h.0.mlp.down.bias": OUTER} if has_biases else {}
    found |= {"h.0.norm.weight": OUTER, "h.0.norm.bias": OUTER}
    return {key: each.astype(dtype, order="C") for key, each in found.items()}


def forward(block, layout):
    """As the model itself would compute it."""
    a, v = (block[key].astype(float) for key in NAMES.values())
    a, v = (a.T, v.T) if layout == "linear" else (a, v)
    c, bias = (np.asarray(block.get(f"h.0.mlp.{each}.bias", 0), float) for each in ("up", "down"))
    return plain.BETA["silu"](X @ a + c) @ v + bias


def workflow(folder, path="m.safetensors", method="greedy", **keys):
    measure = {"kind": "atoms", "path": path} | NAMES | keys
    return ridgemc.Workflow(
        folder,
        measure=measure,
        activation="Swish",
        inputs=X,
        fit=FIT,
        method=method,
        trials=1,
        widths=[8],
    )


@pytest.mark.parametrize(
    ("layout", "has_biases", "dtype", "method"),
    [
        ("linear", True, np.float32, "greedy"),
        ("conv1d", True, np.float16, "sample"),
        ("linear", False, ml_dtypes.bfloat16, "polish"),
    ],
)
def test_an_export_goes_back_into_its_model(tmp_path, caplog, layout, has_biases, dtype, method):
    save_file(block := tensors(layout, has_biases, dtype), tmp_path / "m.safetensors")
    study, path = workflow(tmp_path, method=method, layout=layout), tmp_path / "n.safetensors"
    stored = ridgemc.run(study, tmp_path / "s").l2_error.item()
    for precision in (None, "source"):
        with caplog.at_level("INFO", "ridgemc"):
            network = ridgemc.export(
                tmp_path / "s", 8, workflow=study, output=path, precision=precision
            )
        narrow = load_file(path)
        assert narrow.keys() == {key for key in block if "mlp" in key}
        assert not precision or {each.dtype for each in narrow.values()} == {np.dtype(dtype)}
        values = forward(narrow, layout)
        error = np.sqrt(np.mean(plain.norms(values - forward(block, layout)) ** 2))
        assert (
            f"l2_error {error:.3e}" in caplog.text
            if precision
            else np.isclose(error, stored, 1e-12)
        )
        for each in (network, ridgemc.Network.load(path)):
            np.testing.assert_allclose(each(X), values, atol=1e-11)


def test_shards_are_read_and_watched_for_changes(tmp_path):
    save_file(block := tensors(), tmp_path / "m.safetensors")
    places = {key: f"part-{('up' in key) + ('mlp' in key)}.safetensors" for key in block}
    (tmp_path / "m.index.json").write_text(json.dumps({"weight_map": places}))

    def write(factor):
        for name in set(places.values()):
            save_file(
                {k: v * factor for k, v in block.items() if places[k] == name}, tmp_path / name
            )

    write(1)
    sharded = workflow(tmp_path, "m.index.json")
    assert ridgemc.run(sharded, tmp_path / "s").l2_error == ridgemc.run(workflow(tmp_path)).l2_error
    with pytest.raises(ridgemc.InputError, match="the study reads it"):
        ridgemc.export(tmp_path / "s", 8, workflow=sharded, output=tmp_path / "part-0.safetensors")
    write(2)
    with pytest.raises(ridgemc.InputError, match=r"part-\d.safetensors have changed"):
        ridgemc.run(sharded, tmp_path / "s")


@pytest.mark.parametrize(
    ("block", "keys", "message"),
    [
        (tensors("conv1d"), {}, 'transposed.*layout = "conv1d"'),
        (tensors(), {"layout": "conv1d"}, 'transposed.*layout = "linear"'),
        (tensors() | {"h.0.mlp.gate_proj.weight": UP}, {}, "gate_proj.*a gated block"),
        (tensors() | {"h.0.mlp.fc11.weight": UP}, {}, "fc11.*a gated block"),
        (tensors(has_biases=False) | {"b1": INNER}, {}, 'say c = "b1" or c = false'),
        (tensors(), {"path": "pytorch_model.bin"}, "pickles are never loaded"),
    ],
)
def test_messages_lead_to_the_fix(tmp_path, block, keys, message):
    save_file(block, tmp_path / keys.get("path", "m.safetensors"))
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.plan(workflow(tmp_path, **keys))


def test_a_namesake_of_a_built_in_activation_is_not_loaded_as_that(tmp_path):
    def tanh(u):
        return 1.7 * np.tanh(u)

    ridgemc.Network(UP, INNER, DOWN.T, tanh).save(path := tmp_path / "n.npz")
    with pytest.raises(ridgemc.InputError, match="pass yours"):
        ridgemc.Network.load(path)
    assert ridgemc.Network.load(path, tanh).activation.function is tanh
    ridgemc.Network(UP, INNER, DOWN.T, np.tanh).save(path)
    assert ridgemc.Network.load(path).activation.built_in == "tanh"


def networks_and_values(name):
    for dtype, v, bias in ((np.float64, DOWN.T, OUTER), (np.float32, DOWN[0], None)):
        arrays = {"a": UP.astype(dtype), "c": INNER.astype(dtype), "v": v.astype(dtype)}
        x = np.vstack([X, 0 * X[:1], 20 * X[:9]]).astype(dtype)
        values, scale = plain.evaluate(arrays | {"activation": name}, x.astype(float))
        network = ridgemc.Network(**arrays, activation=name, bias=bias)
        yield network, x, values + (0 if bias is None else bias), 1000 * np.finfo(dtype).eps * scale


@pytest.mark.parametrize("name", REAL)
def test_onnxruntime_gives_the_same_values(tmp_path, name):
    for network, x, expected, rounding in networks_and_values(name):
        network.save(tmp_path / "n.onnx")
        onnx.checker.check_model(tmp_path / "n.onnx", full_check=True)
        [values] = onnxruntime.InferenceSession(tmp_path / "n.onnx").run(["y"], {"x": x})
        np.testing.assert_allclose(values, expected.astype(x.dtype), 0, rounding, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_torch_gives_the_same_values_and_its_tensors_are_taken(name):
    torch = pytest.importorskip("torch")
    for network, x, expected, rounding in networks_and_values(name):
        module, tensor = network.to_torch(), torch.tensor(x, requires_grad=True)
        (values := module(tensor)).sum().backward()
        np.testing.assert_allclose(values.detach(), expected, 0, rounding)
        assert all(each.grad.isfinite().all() for each in module.parameters())
        assert np.array_equal(network(tensor), network(x))
        assert np.array_equal(network(tensor.bfloat16()), network(tensor.bfloat16().float()))


@pytest.mark.parametrize(("activation", "message"), [("cexp", "real network"), (np.sinc, "own")])
def test_what_other_runtimes_cannot_run_is_refused(tmp_path, activation, message):
    network = ridgemc.Network(UP, INNER, DOWN.T, activation)
    for convert in (network.to_torch, lambda: network.save(tmp_path / "n.onnx")):
        with pytest.raises(ridgemc.InputError, match=message):
            convert()
