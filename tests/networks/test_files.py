import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import plain
import ridgemc
from ridgemc.networks import files


@pytest.mark.parametrize("name", ["net.npz", "net.safetensors", "no suffix"])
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
    tensors = {"up.weight": up, "up.bias": np.ones(3), "down.weight": down, "other": np.ones(1)}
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
