"""Network files: `.npz`, and `.safetensors` laid out as two of PyTorch's `Linear` layers."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ridgemc.arrays import Array
from ridgemc.disk import read_npz, reading, replacing, require_arrays, write_npz
from ridgemc.errors import InputError, located, require_extra
from ridgemc.networks.activations import Activation
from ridgemc.networks.layer import Layer

_REQUIRED = ("a", "c", "v")


def read(path: Path, names: Mapping[str, str] | None = None) -> tuple[Layer, str | None]:
    """A file's layer and the activation that it names. `names` maps fields to its own keys."""
    keys = {field: field for field in Layer._fields} | dict(names or {})
    needed = [*(keys[field] for field in _REQUIRED), *(names or {}).values()]
    if is_safetensors(path):
        arrays, activation = _read_safetensors(path, needed, set(keys.values()))
    else:
        arrays = read_npz(path, needed)
        activation = str(arrays["activation"].astype(str)) if "activation" in arrays else None
    with located(path):
        fields = {field: arrays[key] for field, key in keys.items() if key in arrays}
        if is_safetensors(path):
            fields["v"] = fields["v"].T
        return Layer.checked(**fields), activation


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


def is_safetensors(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"


def _read_safetensors(
    path: Path, needed: list[str], wanted: set[str]
) -> tuple[dict[str, Array], str | None]:
    require_extra("safetensors", "safetensors", "ml_dtypes")  # the latter teaches NumPy bfloat16
    from safetensors import SafetensorError, safe_open

    with reading(path, SafetensorError), safe_open(path, framework="numpy") as file:
        require_arrays(needed, file.keys())
        tensors = {key: file.get_tensor(key) for key in wanted.intersection(file.keys())}
        activation = (file.metadata() or {}).get("activation")
    widened = {
        key: tensor.astype(np.float32) if tensor.itemsize <= 2 else tensor
        for key, tensor in tensors.items()
    }
    return widened, activation
