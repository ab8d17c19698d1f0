"""Load users' functions, and call them so that their failures make sense."""

import sys
import traceback
from collections.abc import Callable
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


def load(path: Path, name: str) -> tuple[Any, list[Path]]:
    """The object `name` of a Python file, and the modules beside the file that it imported.

    None of them stays importable, so their code is pickled by value and reaches workers that
    cannot see these files.
    """
    with reading(path):
        source = path.read_bytes()
    folder, known = path.parent.absolute(), set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        namespace = call(str(path), _execute, source, path)
    finally:
        sys.path.remove(str(folder))
        neighbours = [_forget(module, folder) for module in set(sys.modules) - known]
    if not callable(namespace.get(name)):
        functions = [key for key, value in namespace.items() if callable(value)]
        raise InputError(f"{path} defines no function {name!r}; {suggestion(name, functions)}")
    return namespace[name], sorted(file for file in neighbours if file)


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
