"""The folder that a workflow's paths are relative to, and a record of what was read from it."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ridgemc.common import usercode
from ridgemc.common.disk import reading
from ridgemc.common.identity import Identity
from ridgemc.errors import InputError


class Folder:
    def __init__(self, path: Path, *, may_run_code: bool = True) -> None:
        self.path = path.absolute()
        self.digests: dict[str, str] = {}  # by path as typed
        self.object_digests: dict[str, str] = {}  # by part; empty where use changes the part
        self._may_run_code = may_run_code
        self._functions: dict[str, Any] = {}

    def locate(self, typed: str) -> Path:
        return self.path / Path(typed).expanduser()

    def read(self, typed: str) -> Path:
        """The place of a file, whose SHA-256 digest is now on record."""
        path = self.locate(typed)
        self.digests[typed] = _digest(path)
        return path

    def protect(self, typed: str) -> None:
        """Put a file on record without its contents, so that no output replaces it."""
        self.digests.setdefault(typed, "")

    @contextmanager
    def identifying(self, objects: Mapping[str, object]) -> Iterator[None]:
        """Put Python objects on record by name, and the data files that their code names.

        What changes while the block uses them, such as a counter, a cache or a log, is left out.
        """
        new = {name: each for name, each in objects.items() if name not in self.object_digests}
        parts, files = self._identify(new)
        yield
        later_parts, later_files = self._identify(new)
        for part, digest in later_parts.items():
            self.object_digests[part] = digest if parts.get(part) == digest else ""
        for file, digest in files.items() & later_files.items():
            self.digests.setdefault(os.path.relpath(file, self.path), digest)

    def _identify(self, objects: Mapping[str, object]) -> tuple[dict[str, str], dict[Path, str]]:
        sources = set(map(self.locate, self.digests))
        found = [Identity(name, each, self.path, sources) for name, each in objects.items()]
        parts = {part: digest for each in found for part, digest in each.digests.items()}
        return parts, {file: _digest(file) for each in found for file in each.files}

    def function(self, reference: str) -> Any:
        """What "file.py:name" names."""
        file, _, name = reference.rpartition(":")
        if not (file and name.isidentifier()):
            raise InputError(f"{reference!r} must have the form 'file.py:function'")
        if not self._may_run_code:
            raise InputError(
                f"this study runs your Python code, {reference!r}; pass --workflow to allow that"
            )
        if reference not in self._functions:
            with self.imports_beside(reference):
                self._functions[reference] = usercode.load(self.read(file), name)
        return self._functions[reference]

    @contextmanager
    def imports_beside(self, reference: str) -> Iterator[None]:
        """Put on record the modules beside "file.py:name" that the block imports."""
        file = reference.rpartition(":")[0]
        with usercode.importing_from(folder := self.locate(file).parent) as neighbours:
            yield
        for neighbour in neighbours:
            self.read(str(Path(file).parent / neighbour.relative_to(folder)))


def _digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
