"""Refuse an output file that would cost the user another one, before any work starts."""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ridgemc.errors import InputError

_QUOTED = re.compile(r"""["']([\w./{}:% -]{1,200}\.\w+)["']""")
_FIELD = re.compile(r"(\{.*?\}|%\d*[ds])+")  # in a name that is formatted
_STORE_MARK = "records/root.json"
_ZARR_MARKS = (_STORE_MARK, "zarr.json", ".zarray", ".zgroup")


def check(
    outputs: Iterable[tuple[Path | None, Collection[str]]], read: Iterable[Path] = ()
) -> None:
    """`outputs` are one command's files, each with the suffixes that it can have, or None."""
    taken = dict.fromkeys(read, "the study reads it")
    for path, suffixes in outputs:
        if path is not None:
            if cause := _objection(path, suffixes, taken):
                raise InputError(f"cannot write {path}: {cause}")
            taken[path] = "another output goes there"


def check_store(path: Path) -> None:
    if store := _enclosing(path, [_STORE_MARK]):
        raise InputError(f"cannot write {path}: it is inside the store {store}")


def files_read(attributes: Mapping[Any, Any], store: object, *others: Path) -> list[Path]:
    """Where the files that a stored study read may be now. They often move along with the store."""
    folders = [json.loads(attributes["layout"])["folder"], Path(str(store)).parent, Path(), *others]
    names = [*json.loads(attributes["file_digests"]), *_QUOTED.findall(attributes["workflow"])]
    files = [Path(folder, Path(name).expanduser()) for folder in folders for name in names]
    # What a user's code opens is not on record, but its name is usually in the code.
    for source in {file for file in files if file.suffix == ".py" and file.is_file()}:
        names = _QUOTED.findall(source.read_text(errors="replace"))
        for name in map(Path, names):
            pattern = _FIELD.sub("*", name.name)
            files += [
                file
                for folder in (source.parent, *folders)
                for file in Path(folder, name.parent).glob(pattern)
            ]
    return [file for file in files if file.is_file()]


def _objection(path: Path, suffixes: Collection[str], taken: Mapping[Path, str]) -> str | None:
    if path.is_dir():
        return "it is a folder"
    if path.suffix.lower() not in suffixes:
        *others, last = suffixes
        return f"its name must end in {', '.join(others)}{' or ' * bool(others)}{last}"
    if not path.parent.is_dir():
        return f"the folder {path.parent} does not exist"
    for other, cause in taken.items():
        if path.resolve() == other.resolve() or (path.exists() and _is_same(path, other)):
            return f"{cause}; choose another name"
    if store := _enclosing(path, _ZARR_MARKS):
        return f"it is inside the Zarr store {store}"
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        return "it is write-protected"
    return None


def _enclosing(path: Path, marks: Collection[str]) -> Path | None:
    """The folder above a path, or above what it links to, that holds one of these files."""
    folders = [*(path.parent.resolve() / path.name).parents, *path.resolve().parents]
    return next((each for each in folders if any((each / mark).exists() for mark in marks)), None)


def _is_same(path: Path, other: Path) -> bool:
    """Also where letter case does not count."""
    return other.exists() and path.samefile(other)
