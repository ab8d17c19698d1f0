"""Network files: `.npz`, and `.safetensors` laid out as two of PyTorch's `Linear` layers."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ridgemc.common.disk import replacing, require_arrays, write_npz
from ridgemc.errors import InputError, require_extra
from ridgemc.networks import checkpoints
from ridgemc.networks.activations import Activation
from ridgemc.networks.checkpoints import is_safetensors as is_safetensors
from ridgemc.networks.layer import Layer

_QUADRATURE = ("input_weights", "output_weights")


def read(
    path: Path, names: Mapping[str, str] | None = None, bias: checkpoints.BiasKey = None
) -> tuple[Layer, str | None]:
    """A file's layer and the activation that it names. `names` maps fields to its own keys."""
    with checkpoints.opened(path) as file:
        # These come first, so that a scale beside them is not taken for a bias.
        fields = {
            field: file.weights(key) for field, key in _weight_keys(file, names or {}).items()
        }
        for field, key in layer_keys(file, names or {}, bias).items():
            if field not in fields:
                fields[field] = file.values(key) if field in _QUADRATURE else file.weights(key)
        if file.is_safetensors:
            fields["v"] = fields["v"].T
        return Layer.checked(**fields), file.activation


def layer_keys(
    file: checkpoints.Checkpoint, names: Mapping[str, str], bias: checkpoints.BiasKey
) -> dict[str, str]:
    """The file's key for each field of the layer that it has."""
    keys = _weight_keys(file, names)
    shape = file.shapes[keys["v"]]
    outputs = math.prod(shape[:-1] if file.is_safetensors else shape[1:])
    keys |= {field: field for field in _QUADRATURE if field in file.shapes}
    others = {key: shape for key, shape in file.shapes.items() if key not in keys.values()}
    found = checkpoints.bias_key(others, keys["v"], outputs, names.get("bias", bias))
    return keys | {"bias": found} if found else keys


def _weight_keys(file: checkpoints.Checkpoint, names: Mapping[str, str]) -> dict[str, str]:
    keys = {field: names.get(field, field) for field in ("a", "c", "v")}
    require_arrays(keys.values(), file.shapes)
    return keys


def write(
    path: Path, layer: Layer, activation: str, names: Mapping[str, str] | None = None
) -> None:
    if is_safetensors(path):
        layer = layer._replace(v=np.ascontiguousarray(layer.v.T))
    arrays = {
        (names or {}).get(field, field): array
        for field, array in layer._asdict().items()
        if array is not None
    }
    if not is_safetensors(path):
        write_npz(path, arrays | {"activation": np.array(activation)})
        return
    if any(array.dtype == np.complex128 for array in arrays.values()):
        raise InputError(f"{path}: safetensors has no double-precision complex type; use .npz")
    require_extra("safetensors", "safetensors")
    from safetensors.numpy import save

    with replacing(path) as file:
        file.write(save(arrays, metadata={"activation": activation, "format": "pt"}))


def check_activation(saved: str | None, activation: Activation) -> None:
    if saved is not None and saved.strip().lower() != activation.name.lower():
        raise InputError(f"the network was saved for {saved!r}, not for {activation.name!r}")
