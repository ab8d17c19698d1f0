"""The folder that a workflow's paths are relative to, and a record of what was read from it."""

import hashlib
from pathlib import Path
from typing import Any

from ridgemc import usercode
from ridgemc.disk import reading
from ridgemc.errors import InputError


class Folder:
    def __init__(self, path: Path, *, may_run_code: bool = True) -> None:
        self.path = path.absolute()
        self.digests: dict[str, str] = {}  # by path as typed
        self._may_run_code = may_run_code
        self._functions: dict[str, Any] = {}

    def locate(self, typed: str) -> Path:
        return self.path / Path(typed).expanduser()

    def read(self, typed: str) -> Path:
        """The place of a file, whose SHA-256 digest is now on record."""
        path = self.locate(typed)
        if typed not in self.digests:
            with reading(path), path.open("rb") as file:
                self.digests[typed] = hashlib.file_digest(file, "sha256").hexdigest()
        return path

    def function(self, reference: str) -> Any:
        """What "file.py:name" names."""
        file, _, name = reference.rpartition(":")
        if not (file and name.isidentifier()):
            raise InputError(f"{reference!r} must have the form 'file.py:function'")
        if not self._may_run_code:
            raise InputError(
                f"this study uses {reference!r}, and code is never run on a store's word; "
                "name the workflow file with --workflow"
            )
        if reference not in self._functions:
            path = self.read(file)
            self._functions[reference], neighbours = usercode.load(path, name)
            for neighbour in neighbours:
                self.read(str(Path(file).parent / neighbour.relative_to(path.parent)))
        return self._functions[reference]
