"""A store on object storage."""

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from http import HTTPStatus
from typing import Any

from ridgemc.common import s3
from ridgemc.errors import InputError
from ridgemc.store.lease import Lease
from ridgemc.store.storage import LOCK, Storage

_CONFLICT_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6)  # seconds
_LISTED = 3  # keys: one more than a vacant place can hold


class Bucket(Storage):
    """The objects under one prefix."""

    def __init__(self, url: str) -> None:
        super().__init__(url.rstrip("/"))
        self._files = s3.connect(url)
        self._bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._lease: Lease | None = None
        try:
            self._listing()
        except (OSError, ValueError) as error:
            raise InputError(f"cannot be reached: {error}") from error

    def read_all(self, keys: Iterable[str]) -> dict[str, bytes]:
        keys = list(keys)
        paths = [f"{self._bucket}/{self._prefix}{key}" for key in keys]
        contents = {}
        with s3.os_errors():
            for key, found in zip(keys, self._files.cat_ranges(paths, None, None), strict=True):
                if isinstance(found, bytes):
                    contents[key] = found
                elif not isinstance(found, FileNotFoundError):
                    raise found
        return contents

    def write(self, key: str, content: bytes) -> None:
        self._change("put_object", key, Body=content)

    def delete(self, key: str) -> None:
        self._change("delete_object", key)

    def is_vacant(self) -> bool:
        # A console's "create folder" leaves an empty object with the prefix as its name.
        return self._listing() <= {"", LOCK}

    def lock(self) -> AbstractContextManager[object]:
        self._lease = Lease(lambda method, **options: self._request(method, LOCK, **options))
        return self._lease

    def sweep(self) -> None:
        """An unfinished upload leaves nothing."""

    def _change(self, method: str, key: str, **options: Any) -> None:
        assert self._lease is not None
        self._lease.confirm()
        self._request(method, key, **options)

    def _request(self, method: str, key: str, **options: Any) -> Any:
        """S3 answers "conflict" during another write of the key, and expects a retry."""
        options["Key"] = self._prefix + key
        for pause in _CONFLICT_PAUSES:
            try:
                return self._call(method, **options)
            except OSError as error:
                if s3.status_of(error) != HTTPStatus.CONFLICT:
                    raise
            time.sleep(pause)
        return self._call(method, **options)

    def _listing(self) -> set[str]:
        """The first few keys. A page may be short or empty, as where many keys were deleted."""
        keys: set[str] = set()
        options = {"Prefix": self._prefix}
        while True:
            page = self._call("list_objects_v2", MaxKeys=_LISTED, **options)
            keys |= {each["Key"].removeprefix(self._prefix) for each in page.get("Contents", [])}
            if len(keys) >= _LISTED or not page.get("IsTruncated"):
                return keys
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _call(self, method: str, **options: Any) -> Any:
        with s3.os_errors():
            return self._files.call_s3(method, Bucket=self._bucket, **options)
