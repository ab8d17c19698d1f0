"""Network files: `.npz`, `.safetensors` laid out as two of PyTorch's layers, and `.onnx`."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.disk import replacing, require_arrays, write_npz
from ridgemc.errors import InputError, located, require_extra
from ridgemc.networks import checkpoints
from ridgemc.networks.activations import GATED, Activation, usual_name
from ridgemc.networks.checkpoints import is_safetensors as is_safetensors
from ridgemc.networks.layer import Layer

SUFFIXES = (".npz", ".safetensors", ".onnx")
_QUADRATURE = ("input_weights", "output_weights")
_GATE = re.compile(r"gate|wi_[01]|linear_v|\.w[13]\.")

Layout = Literal["linear", "conv1d"]


class Arrangement(NamedTuple):
    """How a file holds a layer. With no layout, a is (n, d) and v is (n, m)."""

    keys: Mapping[str, str]  # of each field that it has
    layout: Layout | None

    def turned(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """From the file's axes to ours, or back."""
        turned = {"linear": "v", "conv1d": "a", None: ""}[self.layout]
        return {field: each.T if field == turned else each for field, each in arrays.items()}


def arrangement(file: checkpoints.Checkpoint, given: Mapping[str, Any]) -> Arrangement:
    """From the keys of `[measure]` that are `given`, and else from what the file says or holds."""
    given = json.loads(file.metadata.get("ridgemc", "{}")) | dict(given)
    keys = {field: given.get(field, field) for field in ("a", "v")}
    require_arrays(keys.values(), file.shapes)
    layout = given.get("layout", "linear" if file.is_safetensors else None)
    a, v = (file.shapes[keys[field]] for field in ("a", "v"))
    _refuse_gate(file.shapes, keys)
    for key in keys.values():  # first, so that a scale beside it is not taken for a bias
        file.check_scales(key)
    keys |= {field: field for field in _QUADRATURE if field in file.shapes}
    width = a[-1 if layout == "conv1d" else 0] if a else 0
    unused = {key: shape for key, shape in file.shapes.items() if key not in keys.values()}
    if inner := checkpoints.inner_bias_key(unused, keys["a"], width, given.get("c")):
        require_arrays([inner], file.shapes)
        keys["c"] = inner
        unused.pop(inner, None)
    _check_layout(a, file.shapes[inner] if inner else None, v, layout)
    outputs = math.prod(v[:-1] if layout == "linear" else v[1:])
    found = checkpoints.bias_key(unused, keys["v"], outputs, given.get("bias"))
    return Arrangement(keys | {"bias": found} if found else keys, layout)


def _refuse_gate(shapes: checkpoints.Shapes, keys: Mapping[str, str]) -> None:
    block = keys["a"].removesuffix(".weight").rpartition(".")[0]
    own = [key for key in shapes if key.removesuffix(".weight").rpartition(".")[0] == block]
    twins, seconds = ([key for key in own if shapes[key] == shapes[keys[f]]] for f in "av")
    is_lopsided = block and len(twins) == 2 * len(seconds) == 2  # two ways in, and one way out
    twins = [key for key in twins if key != keys["v"]]
    is_named = len(twins) > 1 and any(_GATE.search(key.removeprefix(block)) for key in twins)
    if is_lopsided or is_named or "gate_up" in keys["a"]:
        raise InputError(f"{' and '.join(map(repr, twins))}: {GATED}")


def _check_layout(a: Any, c: Any, v: Any, layout: Layout | None) -> None:
    def suits(each: Layout | None) -> bool:
        width = a[each == "conv1d"]
        return bool(v[-1 if each == "linear" else 0] == width and c in (None, (width,)))

    if len(a) == 2 and v and not suits(layout):
        others: tuple[Layout, ...] = ("linear", "conv1d")
        for other in filter(suits, others):
            raise InputError(
                f"a has shape {a} and v {v}, so a weight is transposed; in [measure], "
                f'say layout = "{other}"'
            )


def read(path: Path, given: Mapping[str, Any] | None = None) -> tuple[Layer, str | None]:
    """A file's layer and the activation that it names."""
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path}: ONNX files are only written; read the .npz or .safetensors")
    with checkpoints.opened(path) as file:
        return layer_in(file, arrangement(file, given or {})), file.activation


def layer_in(file: checkpoints.Checkpoint, found: Arrangement) -> Layer:
    fields = found.turned(
        {
            field: file.values(key) if field in _QUADRATURE else file.weights(key)
            for field, key in found.keys.items()
        }
    )
    return Layer.checked(**{"c": np.zeros(fields["a"].shape[:1], fields["a"].dtype)} | fields)


def check_writable(path: Path, activation: Activation, is_complex: bool) -> None:
    with located(path):
        if path.suffix.lower() == ".onnx":
            require_extra("onnx", "onnx")
            check_portable(activation, is_complex)
        elif is_safetensors(path):
            require_extra("safetensors", "safetensors")


def check_portable(activation: Activation, is_complex: bool) -> None:
    if not activation.built_in:
        raise InputError(f"your own activation, {activation.name}, runs only on NumPy; use .npz")
    if is_complex or activation.is_complex:
        raise InputError("this needs a real network; under cos, a real kernel model gives one")


def write(
    path: Path,
    layer: Layer,
    activation: Activation,
    like: Arrangement | None = None,
    precision: str | None = None,
) -> None:
    """Only `.safetensors` follows `like`, and stores weights that fit a shorter `precision` so."""
    check_writable(path, activation, layer.dtype.kind == "c")
    arrays = {field: array for field, array in layer._asdict().items() if array is not None}
    if path.suffix.lower() == ".npz":
        write_npz(path, arrays | {"activation": np.array(activation.saved_name)})
        return
    if is_safetensors(path):
        if layer.dtype == np.complex128:
            raise InputError(f"{path}: safetensors has no double-precision complex type; use .npz")
        contents = _as_safetensors(arrays, activation.saved_name, like, precision)
    else:
        from ridgemc.networks import onnx_files

        assert activation.formula is not None
        contents = onnx_files.serialized(layer, activation.formula)
    with replacing(path) as file:
        file.write(contents)


def _as_safetensors(
    arrays: dict[str, Array], activation: str, like: Arrangement | None, precision: str | None
) -> bytes:
    from safetensors.numpy import save

    if like and "c" not in like.keys and not arrays["c"].any():
        del arrays["c"]
    like = Arrangement(like.keys if like else {}, (like and like.layout) or "linear")
    keys = {field: like.keys.get(field, field) for field in arrays}
    if precision in ("float16", "bfloat16") and arrays["v"].dtype.kind != "c":
        arrays |= {k: v.astype(precision) for k, v in arrays.items() if k not in _QUADRATURE}
    tensors = {keys[field]: each.copy(order="C") for field, each in like.turned(arrays).items()}
    ours = json.dumps({"c": False, "bias": False, "layout": like.layout} | keys)
    return save(tensors, metadata={"activation": activation, "format": "pt", "ridgemc": ours})


def check_activation(saved: str | None, activation: Activation) -> None:
    if saved is not None and usual_name(saved) not in map(
        usual_name, (activation.name, activation.saved_name)
    ):
        raise InputError(f"the network was saved for {saved!r}, not for {activation.name!r}")
