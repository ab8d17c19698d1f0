"""From a path or a URL to the storage there."""

from os import PathLike, fspath

from ridgemc.common import s3
from ridgemc.errors import located
from ridgemc.store.bucket import Bucket
from ridgemc.store.directory import Directory
from ridgemc.store.storage import Storage


def storage_at(location: str | PathLike[str]) -> Storage:
    if not s3.is_url(location):
        return Directory(fspath(location))
    with located(location):
        return Bucket(fspath(location))
