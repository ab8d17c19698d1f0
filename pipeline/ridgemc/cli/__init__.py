"""The `ridgemc` command: argument parsing and printing only.

Commands import what they need inside their bodies, which keeps `--help` fast.
"""

import gc
import io
import sys
from typing import Annotated

import typer

from ridgemc import __version__
from ridgemc.cli import certify, export, init, narrow, plot, report, run, status, submit
from ridgemc.errors import InputError, RunError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(init.init)
app.command()(run.plan)
app.command()(run.run)
app.command()(submit.submit)
app.command()(status.status)
app.command()(report.report)
app.command()(plot.plot)
app.command()(export.export)
app.command()(narrow.narrow)
app.command()(certify.certify)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ridgemc {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Sample integral networks to finite width, and study how their error falls."""


def main() -> None:
    # Sweeping the objects of our large imports for cycles would take a fifth of a short command.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no Greek letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="ridgemc")
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()
