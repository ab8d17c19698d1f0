"""Object storage. Credentials, region and endpoint come from the usual AWS settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ridgemc.errors import InputError, require_extra


def is_url(location: object) -> bool:
    return isinstance(location, str) and "://" in location


def connect(url: str) -> Any:
    """An `s3fs.S3FileSystem` that remembers no listing, since others write there too."""
    if not url.startswith("s3://"):
        raise InputError("only paths and s3:// URLs are supported")
    require_extra("s3", "s3fs")
    import s3fs

    return s3fs.S3FileSystem(use_listings_cache=False)


@contextmanager
def os_errors() -> Iterator[None]:
    """s3fs reports the server's answers as OSError, but not absent credentials or servers."""
    from botocore.exceptions import BotoCoreError

    try:
        yield
    except BotoCoreError as error:
        raise OSError(str(error)) from error


def status_of(error: OSError) -> int | None:
    """The HTTP status behind an error of s3fs, which gives one errno to unlike answers."""
    response = getattr(error.__cause__, "response", {})
    status: int | None = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return status
