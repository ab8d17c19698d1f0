"""`ridgemc init`."""

import shutil
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from ridgemc.errors import InputError, suggestion


def init(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list them.")] = None,
) -> None:
    """List the ready workflows, or copy one into this folder with the files that it needs.

    \b
    Example:
      ridgemc init relu && ridgemc run relu.toml
    """
    shelf = Path(next(iter(import_module("ridgemc_workflows").__path__)))
    ready = {path.stem: path for path in sorted(shelf.glob("*.toml"))}
    if name is None:
        for stem, path in ready.items():
            title = path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
            print(f"{stem:<20}{title}")
        return
    stem = name.lower().removesuffix(".toml")
    if stem not in ready:
        raise InputError(f"there is no ready workflow {name!r}; {suggestion(stem, ready)}")
    text = ready[stem].read_text(encoding="utf-8")
    needed = (path for path in sorted(shelf.glob("*/*")) if f'"{path.parent.name}/' in text)
    sources = [ready[stem], *filter(Path.is_file, needed)]
    copies = {source.relative_to(shelf): source for source in sources}
    for copy, source in copies.items():
        if copy.exists() and copy.read_bytes() != source.read_bytes():
            raise InputError(f"{copy} exists already and differs; move it, or use another folder")
    for copy, source in copies.items():
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(source, copy)
        print(f"Wrote {copy}")
    print(f"Next: ridgemc run {stem}.toml")
