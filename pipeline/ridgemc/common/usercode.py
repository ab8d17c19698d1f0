"""Load users' functions, and call them so that their failures make sense."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from ridgemc.common.disk import reading
from ridgemc.errors import InputError, RunError, suggestion


def call(role: str, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    try:
        return function(*args, **keywords)
    except (InputError, RunError, MemoryError):
        raise
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
        theirs = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at {Path(theirs[-1].filename).name}, line {theirs[-1].lineno}" if theirs else ""
        raise RunError(f"{role} failed{place}: {type(error).__name__}: {error}") from error


@contextmanager
def importing_from(folder: Path) -> Iterator[list[Path]]:
    """Lets code import the modules in a folder, whose files are in the list at the end.

    None of them stays importable, so their code is pickled by value and reaches workers that
    cannot see these files.
    """
    known, files = set(sys.modules), list[Path]()
    sys.path.insert(0, str(folder))
    try:
        yield files
    finally:
        sys.path.remove(str(folder))
        files += sorted(filter(None, (_forget(each, folder) for each in set(sys.modules) - known)))


def load(path: Path, name: str) -> Any:
    """The function `name` of a Python file."""
    with reading(path):
        source = path.read_bytes()
    namespace = call(str(path), _execute, source, path)
    if not callable(namespace.get(name)):
        functions = [key for key, value in namespace.items() if callable(value)]
        raise InputError(f"{path} defines no function {name!r}; {suggestion(name, functions)}")
    return namespace[name]


def _execute(source: bytes, path: Path) -> dict[str, Any]:
    module = ModuleType("ridgemc_user_code")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up while being defined
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]
    return vars(module)


def _forget(module: str, folder: Path) -> Path | None:
    file = getattr(sys.modules[module], "__file__", None)
    top = module.partition(".")[0]
    if top == "ridgemc" or not file or not Path(file).is_relative_to(folder):
        return None
    if Path(file).relative_to(folder).parts[0] not in (top, f"{top}.py"):
        return None  # installed in an environment that merely lives under the folder
    del sys.modules[module]
    return Path(file)
