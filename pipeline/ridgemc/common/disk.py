"""Read users' files with errors that name them, and write files whole or not at all."""

import errno
import os
import time
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError, located, suggestion

_MALFORMED = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)
_READER_PAUSES = (0.01, 0.03, 0.1, 0.3, 1)  # seconds


@contextmanager
def reading(path: object, *malformed: type[Exception]) -> Iterator[None]:
    """Turn a failure to open or decode `path` into an InputError that names it."""
    undecodable: tuple[type[Exception], ...] = (*_MALFORMED, *malformed)
    with located(path):
        try:
            yield
        except InputError:
            raise
        except FileNotFoundError as error:
            raise InputError("there is no such file") from error
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from error
        except UnicodeDecodeError as error:
            raise InputError(f"cannot be read: {error}; save it as UTF-8") from error
        except undecodable as error:
            raise InputError(f"cannot be read: {error}") from error


def read_npz(path: Path, needed: Iterable[str] = ()) -> dict[str, Array]:
    with (
        reading(path),
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
    ):
        require_arrays(needed, archive.files)
        return {name: np.asarray(archive[name]) for name in archive.files}


def require_arrays(needed: Iterable[str], present: Collection[str]) -> None:
    for key in needed:
        if key not in present:
            raise InputError(f"there is no array {key!r}; {suggestion(key, present)}")


def write_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _despite_readers(lambda: draft.replace(path))
        _sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def remove(path: Path) -> None:
    _despite_readers(lambda: path.unlink(missing_ok=True))


def _despite_readers(change: Callable[[], object]) -> None:
    """Windows refuses to replace or remove a file while another process has it open."""
    for pause in _READER_PAUSES:
        with suppress(PermissionError):
            change()
            return
        time.sleep(pause)
    change()


def _sync_folder(folder: Path) -> None:
    """Until then, a power cut may undo a rename, and keep a later one."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # Windows cannot open a folder
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # not every file system can do it
            raise
    finally:
        os.close(descriptor)
