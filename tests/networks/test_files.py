import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import plain
import ridgemc
from ridgemc.common.folder import Folder
from ridgemc.common.spec import by_kind
from ridgemc.measures import KINDS
from ridgemc.networks import files


@pytest.mark.parametrize("name", ["net.npz", "net.safetensors"])
@pytest.mark.parametrize("outputs", [(), (3,)])
def test_a_saved_network_loads_as_it_was(tmp_path, name, outputs):
    layer = plain.random_layer(np.random.default_rng(0), 5, 2, outputs)
    extras = {"bias": np.ones(outputs), "input_weights": [1, 2], "output_weights": np.ones(outputs)}
    network = ridgemc.Network(**layer, activation="gelu", **extras)
    network.save(tmp_path / name)
    loaded = ridgemc.Network.load(tmp_path / name)
    assert loaded.activation.name == "gelu"
    np.testing.assert_equal(loaded.layer, network.layer)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, np.float32])
def test_tensors_are_read_as_two_linear_layers(tmp_path, dtype):
    up, down = np.arange(6).reshape(3, 2) / 4, np.arange(12).reshape(4, 3) / 8
    tensors = {"up.weight": up, "up.bias": np.ones(3), "down.weight": down, "other": np.ones(5)}
    save_file(
        {key: value.astype(dtype) for key, value in tensors.items()}, tmp_path / "m.safetensors"
    )
    names = {"a": "up.weight", "c": "up.bias", "v": "down.weight"}
    layer, activation = files.read(tmp_path / "m.safetensors", names)
    assert activation is None
    np.testing.assert_equal((layer.a, layer.v), (up, down.T))
    with pytest.raises(ridgemc.InputError, match=r"did you mean 'up\.bias'"):
        files.read(tmp_path / "m.safetensors", names | {"c": "up.bais"})


def test_another_activation_is_refused(tmp_path):
    ridgemc.Network([[1]], [0], [1], "relu").save(tmp_path / "net.npz")
    with pytest.raises(ridgemc.InputError, match=r"net\.npz.*saved for 'relu'"):
        ridgemc.Network.load(tmp_path / "net.npz", "tanh")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "net.npz", a=np.array([Trap()]), c=[0], v=[1])
    with pytest.raises(ridgemc.InputError, match=r"net\.npz"):
        ridgemc.Network.load(tmp_path / "net.npz", "relu")


@pytest.mark.parametrize("name", ["net.npz", "net.safetensors"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    ridgemc.Network([[1]], [0], [1], "relu").save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ridgemc.InputError, match=f"{name}: cannot be read"):
        ridgemc.Network.load(path)


BLOCK = {"up.weight": np.eye(2), "up.bias": np.ones(2), "down.weight": np.eye(2)}
NAMES = {"kind": "atoms", "a": "up.weight", "c": "up.bias", "v": "down.weight"}
FLAT = {"a": np.eye(2), "c": np.ones(2), "v": np.eye(2)}
MODEL = {"centres": np.eye(2), "coefficients": np.ones(2)}
KERNELS = {"kernel": np.ones(2), "output_kernel": np.ones(2)}
FOURIER = {"kind": "fourier", "length_scale": 1}
BIAS = np.array([3.0, 4.0])
OTHER_LAYERS = dict.fromkeys(
    ["h.1.down.weight", "h.1.down.bias", "h.1.skip", "ln/scale", "ln/bias", "n_gamma", "n_beta"],
    BIAS,
)


@pytest.fixture(params=["m.npz", "m.safetensors"])
def saved(request, tmp_path):
    """Write the arrays, and return the measure's table with the folder."""

    def save(arrays, **keys):
        path = tmp_path / request.param
        np.savez(path, **arrays) if path.suffix == ".npz" else save_file(arrays, path)
        return by_kind(KINDS, {"kind": "atoms", "path": path.name} | keys), Folder(tmp_path)

    return save


@pytest.mark.parametrize(
    ("arrays", "keys"),
    [
        (FLAT | {"a": np.eye(2, dtype="i1")}, {}),
        (FLAT | {"v": np.eye(2, dtype="u2")}, {}),
        (FLAT | {"a_scale": np.ones(1)}, {}),
        (FLAT | {"scale_v": np.ones(1)}, {}),
        (FLAT | {"scale": np.ones(1)}, {}),
        (FLAT | {"a": np.eye(2, dtype=int), "row_scales": np.ones(2)}, {}),
        (FLAT | {"v_mask": np.eye(2)}, {}),
        (BLOCK | {"up.weight_scale_inv": np.ones(1)}, NAMES),
        (BLOCK | {"down.SCB": np.ones(2)}, NAMES),
        (BLOCK | {"down.weight.absmax": np.ones(2)}, NAMES),
        (MODEL | {"centres_scale": np.ones(1)}, FOURIER),
        (KERNELS | {"kernel": np.ones(2, "i1")}, {"kind": "convolution"}),
    ],
)
def test_quantised_weights_are_refused(saved, arrays, keys):
    spec, folder = saved(arrays, **keys)
    with pytest.raises(ridgemc.InputError, match=f"{spec.path}: .* looks quantised"):
        spec.build(folder)


@pytest.mark.parametrize("name", ["m.npz", "m.safetensors"])
@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_short_floats_are_refused(tmp_path, name, dtype):
    arrays, path = FLAT | {"a": np.eye(2).astype(dtype)}, tmp_path / name
    np.savez(path, **arrays) if name == "m.npz" else save_file(arrays, path)
    with pytest.raises(ridgemc.InputError, match=name):
        ridgemc.Network.load(path, "relu")


@pytest.mark.parametrize(
    ("arrays", "keys", "bias", "is_inferred"),
    [
        (FLAT | {"v": np.eye(2, dtype=int), "length_scale": np.ones(1)}, {}, None, False),
        (FLAT | {"bias": BIAS}, {}, BIAS, False),
        (FLAT | {"b2": BIAS}, {"bias": "b2"}, BIAS, False),
        (BLOCK | {"down.bias": BIAS, "next.weight_scale": BIAS}, NAMES, BIAS, True),
        (BLOCK | {"down.bias": BIAS}, NAMES | {"bias": "down.bias"}, BIAS, False),
        (BLOCK | {"down.bias": BIAS}, NAMES | {"bias": False}, None, False),
        (BLOCK | {"norm.weight": BIAS, "norm.bias": BIAS}, NAMES, None, False),
        (BLOCK | OTHER_LAYERS | {"step": np.ones(1)}, NAMES, None, False),
        (FLAT | {"d": BIAS}, {"bias": False}, None, False),
        (FLAT | {"losses": np.ones(9)}, {}, None, False),
    ],
)
def test_the_bias_is_found(saved, arrays, keys, bias, is_inferred):
    spec, folder = saved(arrays, **keys)
    np.testing.assert_equal(spec.build(folder).bias, bias)
    assert spec.infers_bias(folder) == is_inferred
    assert arrays.get(spec.arrangement(folder)[0].keys.get("bias")) is bias


@pytest.mark.parametrize(
    ("arrays", "keys"),
    [
        *(
            (FLAT | {key: BIAS}, {})
            for key in ("b2", "by", "arr_3", "d", "v0", "intercept_", "output.bias")
        ),
        (FLAT | {"bias": BIAS, "offset": BIAS}, {}),
        (BLOCK | {"down.bias": BIAS, "bias": BIAS}, NAMES),
        (BLOCK | {"down_bias": BIAS}, NAMES),
        (BLOCK | OTHER_LAYERS | {"down.d": BIAS}, NAMES),
        (FLAT | {"biases.1": BIAS, "biases.2": BIAS}, {}),
        (FLAT | {"d": np.ones(1)}, {}),
        (MODEL | {"intercept": np.ones(1)}, FOURIER),
        (KERNELS | {"output_bias": np.ones(2)}, {"kind": "convolution"}),
        (KERNELS | {"bias": np.ones(1)}, {"kind": "convolution"}),
    ],
)
def test_a_likely_bias_is_not_passed_over(saved, arrays, keys):
    spec, folder = saved(arrays, **keys)
    with pytest.raises(ridgemc.InputError, match=f"{spec.path}: .*{list(arrays)[-1]}.* bias"):
        spec.build(folder)


def test_a_kernel_model_may_name_its_bias(saved):
    spec, folder = saved(MODEL | {"intercept": np.full(1, 7.0)}, **FOURIER, bias="intercept")
    assert spec.build(folder).bias == 7


def test_a_kernel_model_of_one_centre_has_no_bias(saved):
    spec, folder = saved({"centres": np.ones((1, 1)), "coefficients": np.ones(1)}, **FOURIER)
    assert spec.build(folder).bias is None


def test_loading_a_network_drops_no_bias(tmp_path):
    np.savez(tmp_path / "net.npz", **FLAT, b=BIAS)
    with pytest.raises(ridgemc.InputError, match="'b' may be the bias"):
        ridgemc.Network.load(tmp_path / "net.npz", "relu")
