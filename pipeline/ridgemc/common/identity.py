"""Digests of the Python objects behind a study, which are the same in every process.

They cover arrays and settings, and the code of functions with all that it refers to. Installed
libraries count by name. Pickles would not do: they hold addresses, line numbers and file names, and
refer to a user's function by its name alone. What this cannot see is left to the fingerprints.
"""

import hashlib
import random
import site
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ridgemc.common import bytecode
from ridgemc.common.arrays import Array

_NAMED_DEPTH = 5  # parts further down count toward the digest of the one that holds them
_DATA = {".npy", ".npz", ".csv", ".tsv", ".txt", ".dat", ".json", ".toml", ".yaml", ".yml", ".mat"}
_DATA |= {".pkl", ".pickle", ".joblib", ".pt", ".pth", ".safetensors", ".h5", ".nc", ".parquet"}
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

Parts = Mapping[str, object]


class Defined(ABC):
    """An object that says what it is made of, apart from what it derives or caches."""

    @abstractmethod
    def definition(self) -> Parts: ...


class Identity:
    """`digests` has one for each part of the object, by a path such as "measure.gamma.scale".

    `files` are the data files that its code names, here or in `folder`. The code in
    `known_sources` is left out, so that it may run on another Python.
    """

    def __init__(
        self, name: str, root: object, folder: Path, known_sources: Collection[Path] = ()
    ) -> None:
        self.files: set[Path] = set()
        self._folders, self._known_sources = {Path.cwd(), folder}, known_sources
        self._seen: dict[int, tuple[object, str]] = {}  # holding each keeps its id from reuse
        self.digests = dict(self._named(name, root, _NAMED_DEPTH))

    def _named(self, name: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
        if not depth:
            yield name, self._digest(value)
            return
        content, parts = self._split(value)
        yield name, _hash(content, *parts)
        for key, part in parts.items():
            yield from self._named(f"{name}.{key}", part, (depth - 1) * (len(parts) < 100))

    def _digest(self, value: object) -> str:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            content, parts = self._split(value)
            inner = (f"{key}={self._digest(part)}" for key, part in parts.items())
            self._seen[id(value)] = value, _hash(content, *inner)
        return self._seen[id(value)][1]

    def _split(self, value: Any) -> tuple[object, Parts]:
        """What a value holds itself, and the other objects that it refers to."""
        try:
            return self._contents(value)
        except Exception:  # an object may refuse in any way to be looked into, as a lock does
            return type(value).__qualname__, {}

    def _contents(self, value: Any) -> tuple[object, Parts]:
        match value:
            case str() | PurePath():
                return self._text(value), {}
            case None | int() | bytes() | range():
                return value, {}
            case float() | complex() | np.ndarray() | np.generic():
                return self._array(np.asanyarray(value))
            case list() | tuple():
                return [self._digest(each) for each in value], {}
            case set() | frozenset():
                return sorted(map(self._digest, value)), {}
            case Mapping() if all(isinstance(key, str) for key in value):
                return "mapping", dict(sorted(value.items()))
            case Mapping():
                return sorted(self._digest(item) for item in value.items()), {}
            case Defined():
                return type(value).__name__, {**value.definition(), **_own_class(value)}
            case FunctionType():
                return self._function(value)
            case MethodType():
                return "method", {"self": value.__self__, "function": value.__func__}
            case ModuleType():
                public = {key: each for key, each in vars(value).items() if key[0] != "_"}
                return value.__name__, public if _is_own(value) else {}
            case type():
                return _class(value)
        return _instance(value)

    def _text(self, text: str | PurePath) -> str:
        path = PurePath(text)
        if path.suffix.lower() in _DATA and len(str(text)) < 256 and str(text).isprintable():
            found = [file for folder in self._folders if (file := folder / path).is_file()]
            self.files.update(found)
            if found:
                return path.name
        # A study's folder may move.
        return "a folder" if path.is_absolute() and Path(path) in self._folders else str(text)

    def _array(self, array: Array) -> tuple[object, Parts]:
        if array.dtype.kind not in "biufc" or np.ma.isMaskedArray(array):
            return (array.shape, self._digest(array.tolist())), {}
        numbers = np.ravel(array)
        if array.dtype.kind in "fc":
            # Processors differ in the last bits of what they compute, so 16 are rounded away.
            bits = numbers.astype(complex if array.dtype.kind == "c" else float).view(np.uint64)
            numbers = (bits + 2**15) >> 16
        return (array.shape, array.dtype.str, hashlib.sha256(numbers.data).digest()), {}

    def _function(self, function: FunctionType) -> tuple[object, Parts]:
        code = function.__code__
        if _is_installed(code.co_filename):
            return (function.__module__, function.__qualname__), bytecode.closure(function)
        source, codes = Path(code.co_filename), list(bytecode.nested(code))
        self._folders.add(source.parent.absolute())
        parts = bytecode.values_read(function) | vars(function)
        parts["defaults"] = function.__defaults__, function.__kwdefaults__
        constants = [[x for x in each.co_consts if not isinstance(x, CodeType)] for each in codes]
        digest = self._digest(constants)  # in any case, for the files that they name
        if source in self._known_sources:
            return code.co_qualname, parts
        return [digest, *((each.co_code, each.co_names, each.co_freevars) for each in codes)], parts


def _instance(value: Any) -> tuple[object, Parts]:
    kind, own = type(value), _own_class(value)
    name = kind.__qualname__
    if isinstance(value, _GENERATORS):  # SciPy's distributions hold an unseeded one
        return name, {}
    if isinstance(value, property | cached_property):
        return name, {"getter": value.fget if isinstance(value, property) else value.func}
    if callable(value) and hasattr(value, "__wrapped__"):  # a cache or a compiler around a function
        return name, {"function": value.__wrapped__}
    if hasattr(value, "__array__") and not own:
        values = value.tolist() if hasattr(value, "tolist") else value  # tensors may have gradients
        return name, {"values": np.asarray(values)}
    if name.endswith("KDTree"):  # which pickles with addresses inside
        return name, {"data": np.asarray(value.data)}
    if isinstance(reduced := value.__reduce_ex__(4), str):  # a built-in function
        return reduced, {}
    arguments, state = reduced[1], reduced[2] if len(reduced) > 2 else None
    parts = {"arguments": [each for each in arguments if each is not kind], **own}
    if not isinstance(state, dict):
        return name, parts | {"state": state}
    for key in sorted(state):
        # A library's private attributes may be workspace, which differs from run to run.
        if (own or key[0] != "_") and not isinstance(getattr(kind, key, None), cached_property):
            parts[key] = state[key]
    return name, parts


def _own_class(value: object) -> dict[str, Any]:
    return {"class": type(value)} if _class(type(value))[1] else {}


def _class(kind: type) -> tuple[object, Parts]:
    own = [each for each in reversed(kind.__mro__) if _is_own_module(each.__module__)]
    parts = {
        name: part
        for each in own
        for name, part in vars(each).items()
        if isinstance(part, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return kind.__qualname__, parts


def _is_own(module: object) -> bool:
    file = getattr(module, "__file__", None)
    return isinstance(module, ModuleType) and file is not None and not _is_installed(file)


def _is_own_module(name: str) -> bool:
    """A notebook's module has no file, and one that a workflow loaded is no longer listed."""
    return name == "__main__" or name not in sys.modules or _is_own(sys.modules[name])


@cache
def _is_installed(file: str) -> bool:
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    roots = [Path(__file__).parents[1], *map(Path, libraries)]
    return file.startswith("<frozen") or any(map(Path(file).is_relative_to, roots))


def _hash(*items: object) -> str:
    return hashlib.sha256(repr(items).encode()).hexdigest()[:16]
