"""Digests of the Python objects behind a study, which are the same in every process.

They cover arrays and settings, and the code of functions with all that it refers to. Installed
libraries count by name. Pickles would not do: they hold addresses, line numbers and file names, and
refer to a user's function by its name alone.
"""

import hashlib
import random
import site
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array

_NAMED_DEPTH = 4  # parts further down count toward the digest of the one that holds them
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
        if not depth or id(value) in self._seen or isinstance(value, list | tuple | dict | set):
            yield name, self._digest(value)
            return
        content, parts = self._split(value)
        if not parts:
            yield name, self._digest(value)
            return
        yield name, _hash(content, *parts)
        for key, part in parts.items():
            yield from self._named(f"{name}.{key}", part, depth - 1)

    def _digest(self, value: object) -> str:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            content, parts = self._split(value)
            inner = (f"{key}={self._digest(part)}" for key, part in parts.items())
            self._seen[id(value)] = value, _hash(content, *inner)
        return self._seen[id(value)][1]

    def _split(self, value: Any) -> tuple[object, Parts]:
        """What a value holds itself, and the other objects that it refers to."""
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
            case dict():
                return sorted(self._digest(item) for item in value.items()), {}
            case Defined():
                return type(value).__name__, {**value.definition(), **_own_class(value)}
            case FunctionType():
                return self._function(value)
            case MethodType():
                return "method", {"self": value.__self__, "function": value.__func__}
            case ModuleType():
                return value.__name__, {}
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
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        parts = {name: cell.cell_contents for name, cell in cells if _is_filled(cell)}
        if _is_installed(code.co_filename):
            return (function.__module__, function.__qualname__), parts
        source, codes = Path(code.co_filename), list(_nested(code))
        self._folders.add(source.parent.absolute())
        names = sorted({name for each in codes for name in each.co_names})
        imported = {name: sys.modules[name] for name in names if _is_own(sys.modules.get(name))}
        parts |= _used(imported | function.__globals__, names)
        for name, part in list(parts.items()):
            parts |= {f"{name}.{key}": each for key, each in _used_of_module(part, names).items()}
        parts |= vars(function) | {"defaults": (function.__defaults__, function.__kwdefaults__)}
        constants = [[x for x in each.co_consts if not isinstance(x, CodeType)] for each in codes]
        digest = self._digest(constants)  # in any case, for the files that they name
        if source in self._known_sources:
            return code.co_qualname, parts
        return [digest, *((each.co_code, each.co_names, each.co_freevars) for each in codes)], parts


def _instance(value: Any) -> tuple[object, Parts]:
    kind = type(value)
    name = kind.__qualname__
    if isinstance(value, _GENERATORS):  # SciPy's distributions hold an unseeded one
        return name, {}
    if isinstance(value, property | cached_property):
        return name, {"getter": value.fget if isinstance(value, property) else value.func}
    if callable(value) and hasattr(value, "__wrapped__"):  # a cache or a compiler around a function
        return name, {"function": value.__wrapped__}
    # These two pickle with addresses inside.
    if kind.__module__.startswith("torch") and hasattr(value, "tolist"):
        return name, {"values": np.array(value.tolist())}
    if name.endswith("KDTree"):
        return name, {"data": np.asarray(value.data)}
    try:
        reduced: Any = value.__reduce_ex__(4)
    except Exception:  # what cannot be pickled, such as a lock, may raise anything
        reduced = (None, (), getattr(value, "__dict__", None))
    if isinstance(reduced, str):  # a built-in function
        return reduced, {}
    _, arguments, state, *items = list(reduced) + [None] * (5 - len(reduced))
    parts = {"arguments": [each for each in arguments if each is not kind]}
    parts |= {"items": [list(each) for each in items[:2] if each]} | _own_class(value)
    if not isinstance(state, dict):
        return name, parts | {"state": state}
    cached = {key for key in state if isinstance(getattr(kind, str(key), None), cached_property)}
    return name, parts | {str(key): state[key] for key in sorted(state.keys() - cached, key=str)}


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


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _used(namespace: Parts, names: Iterable[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace and name[:2] != "__"}


def _used_of_module(module: object, names: list[str], depth: int = 3) -> dict[str, Any]:
    """What code with these names can reach in a module of the user's, and in its submodules."""
    found = _used(vars(module), names) if depth and _is_own(module) else {}
    for name, part in list(found.items()):
        found |= {f"{name}.{k}": v for k, v in _used_of_module(part, names, depth - 1).items()}
    return found


def _is_filled(cell: Any) -> bool:
    return not repr(cell).endswith("empty>")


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
