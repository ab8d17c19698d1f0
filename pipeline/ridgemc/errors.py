"""The two ways ridgemc fails, and helpers that make their messages precise."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module


class InputError(ValueError):
    """Something the user supplied is wrong, and no work has started. The command exits 2."""


class RunError(RuntimeError):
    """Work could not finish, or a store is damaged. The command exits 1."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Prefix any InputError raised inside with the file or key that it concerns."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest known word as a question, or else the whole list."""
    choices = list(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    if nearest:
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(choices[:20]) or 'nothing'}{', …' * (len(choices) > 20)}"


def require_extra(extra: str, *modules: str) -> None:
    """Import optional packages, or say how to install them."""
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(
                f"this needs the package {module}; install ridgemc again with [{extra}] after its "
                f"wheel or folder, as in: pip install '.[{extra}]'"
            ) from error
