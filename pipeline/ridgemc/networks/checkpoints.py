"""Named arrays in an `.npz` or `.safetensors` file, read with an eye on the arrays beside them."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from ridgemc.common.arrays import Array, quantised, weight_array
from ridgemc.common.disk import read_npz, reading, require_arrays
from ridgemc.errors import InputError, located, require_extra

Shapes = Mapping[str, tuple[int, ...]]

# Shorter floats and integers are codes, and int32 is what several codes are packed into.
_PLAIN_TYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}
_PLAIN_TYPES |= {"C64": "complex64", "I64": "int64", "BOOL": "bool"}
_WEIGHT_ENDING = re.compile(r"(weight|kernel)(_orig|_v)?$")
_SCALE_WORD = re.compile(
    r"scal(e|ing)|absmax|quant|codebook|mask|(?<![a-z])(q?zeros?|zp|scb|step|offset|g)(?![a-z])"
)
_ANY_SCALE = re.compile(r"(?<!length_)(?<!length)scale|zero_?point|quant")
_LONE_SCALE = re.compile(r"(q|quant_?|weights?_)?(scales?(_factor)?|zero_?points?)|add_offset")
_LAYER_WEIGHT = re.compile(r"((weight|kernel|gamma)(_orig|_v)?|[./](scale|embedding|g|w))(:0)?$")
_NEVER_A_BIAS = ("activation", "centres", "length_scale")  # our own formats explain these


def _name_or_false(value: Any) -> Any:
    if not (value is None or value is False or (isinstance(value, str) and value)):
        raise ValueError(f"must be the name of an array, or false for no bias, not {value!r:.60}")
    return value


BiasKey = Annotated[str | Literal[False] | None, BeforeValidator(_name_or_false)]


@dataclass(frozen=True)
class Checkpoint:
    shapes: Shapes
    load: Callable[[str], Array]
    metadata: Mapping[str, str]
    is_safetensors: bool
    type_of: Callable[[str], str]  # as NumPy names it

    @property
    def activation(self) -> str | None:
        return self.metadata.get("activation")

    def values(self, key: str) -> Array:
        require_arrays([key], self.shapes)
        array = self.load(key)
        self.check_scales(key)
        return array

    def check_scales(self, key: str) -> None:
        is_whole = "int" in self.type_of(key)
        for other in self.shapes:
            scales_integers = is_whole and _ANY_SCALE.search(other.lower())
            if other != key and (scales_integers or _modifies(other.lower(), key.lower())):
                raise quantised(repr(key), f"the scale or mask {other!r} lies beside it")

    def weights(self, key: str) -> Array:
        return weight_array(self.values(key), repr(key), allow_complex=True)


def is_safetensors(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"


def shards_of(path: Path) -> dict[str, str]:
    """For the index of a sharded checkpoint: the name of the file beside it that has each key."""
    if path.suffix.lower() != ".json":
        return {}
    with reading(path, KeyError, TypeError, AttributeError):
        shards = json.loads(path.read_bytes())["weight_map"]
        if not all(name.endswith(".safetensors") for name in shards.values()):
            raise InputError("the shards must be .safetensors files")
        return {key: Path(name).name for key, name in shards.items()}


@contextmanager
def opened(path: Path) -> Iterator[Checkpoint]:
    """Errors that are raised while the file is open name it."""
    if path.suffix.lower() in (".bin", ".pt", ".pth", ".ckpt"):
        raise InputError(f"{path}: pickles are never loaded; take the model's .safetensors file")
    shards = shards_of(path)
    if not (shards or is_safetensors(path)):
        arrays = read_npz(path)
        shapes = {key: array.shape for key, array in arrays.items()}
        named = {key: str(arrays[key].astype(str)) for key in arrays.keys() & {"activation"}}
        with located(path):
            yield Checkpoint(
                shapes, arrays.__getitem__, named, False, lambda k: arrays[k].dtype.name
            )
        return
    require_extra("safetensors", "safetensors", "ml_dtypes")  # the latter teaches NumPy bfloat16
    from safetensors import SafetensorError, safe_open

    with ExitStack() as stack:
        holders: dict[str, Any] = {}
        for each in [path.with_name(name) for name in sorted({*shards.values()})] or [path]:
            with reading(each, SafetensorError):
                file = stack.enter_context(safe_open(each, framework="numpy"))
            holders |= dict.fromkeys(file.keys(), file)

        def type_of(key: str) -> str:
            if (kind := holders[key].get_slice(key).get_dtype()) not in _PLAIN_TYPES:
                raise quantised(repr(key), f"it has the type {kind}")
            return _PLAIN_TYPES[kind]

        def load(key: str) -> Array:
            is_short = type_of(key) in ("float16", "bfloat16", "bool")
            tensor: Array = holders[key].get_tensor(key)
            return tensor.astype(np.float32) if is_short else tensor

        shapes = {key: tuple(each.get_slice(key).get_shape()) for key, each in holders.items()}
        with reading(path, SafetensorError):
            yield Checkpoint(shapes, load, file.metadata() or {}, True, type_of)


def inner_bias_key(shapes: Shapes, weight: str, width: int, named: BiasKey) -> str | None:
    """Which of `shapes` is c, for the directions `weight`. No likely one is passed over."""
    if named is not None:
        return named or None
    for key in (_WEIGHT_ENDING.sub("bias", weight), "c"):
        if key in shapes:
            return key
    if strays := [key for key in stray_biases(shapes, width, weight) if key != "bias"]:
        raise InputError(
            f"there is no array 'c', but {strays[0]!r} may be the bias of {weight!r}; "
            f'in [measure], say c = "{strays[0]}" or c = false'
        )
    return None


def bias_key(shapes: Shapes, weight: str, outputs: int, named: BiasKey) -> str | None:
    """Which of `shapes` is the bias of the array `weight`. No likely one is passed over."""
    if named is not None:
        return named or None
    sibling = _WEIGHT_ENDING.sub("bias", weight)
    if sibling == weight or sibling not in shapes:
        sibling = "bias"
    found = {sibling, "bias"} & shapes.keys()
    if sibling == "bias":
        found |= set(stray_biases(shapes, outputs, weight))
    if found - {sibling}:
        raise InputError(
            f"{' or '.join(map(repr, sorted(found)))} may be the bias of {weight!r}; in [measure], "
            f'say bias = "{max(found - {"bias"} or found)}" or bias = false, or else save the file '
            "with no bias but one that is called 'bias'"
        )
    return sibling if found else None


def stray_biases(shapes: Shapes, outputs: int, weight: str = "") -> list[str]:
    """The arrays that are sized like a bias of `weight`, and belong to no other layer."""
    layers = {layer for key in shapes if _LAYER_WEIGHT.search(key) for layer in _layers(key)}
    other_layers = layers - _layers(weight)
    # One number may serve all outputs, but in a whole model it is a step count or the like.
    sizes = (outputs,) if other_layers else (outputs, 1)
    return [
        key
        for key, shape in shapes.items()
        if math.prod(shape) in sizes
        and key not in (weight, *_NEVER_A_BIAS)
        and not _layers(key) & other_layers
    ]


def _layers(key: str) -> set[str]:
    """Those that hold this array: h, h.0 and h.0.norm for h.0.norm.bias."""
    return {key[: mark.start()] for mark in re.finditer("[._/]", key)}


def _modifies(other: str, key: str) -> bool:
    """Whether `other` is named like a scale of `key`, as a_scale or up.scales (of up.weight)."""
    if _LONE_SCALE.fullmatch(other) and "." not in key:
        return True
    layer = _WEIGHT_ENDING.sub("", key).rstrip("._/")
    stem = re.escape(layer or key)
    rest = re.fullmatch(rf"{stem}(?:[._/-]|(?=scale))(.+)|(.+)_{stem}", other)
    return rest is not None and bool(_SCALE_WORD.search(rest[1] or rest[2]))
