"""What `mocap` and `radar-pose` share as programs: --version, a quick start, and errors without tracebacks."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from mocap import __version__
from mocap.cli.terminal import complain
from mocap.errors import OUT_OF_MEMORY, InputError


def program(name: str, purpose: str) -> typer.Typer:
    app = typer.Typer(
        name=name, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )

    def print_version(wanted: bool) -> None:
        if wanted:
            print(f"{name} {__version__}")
            raise typer.Exit

    @app.callback(help=purpose)
    def options(
        version: Annotated[
            bool, typer.Option("--version", callback=print_version, help="Show the version and exit.")
        ] = False,
    ) -> None:
        pass

    return app


def launch(app: typer.Typer) -> None:
    # Start-up is most of a run. Imports make many lasting objects that the collector need not walk,
    # and BLAS threads only spin on matrices this small.
    gc.set_threshold(200_000, 50, 50)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Names may hold letters that the terminal lacks.
    try:
        app(prog_name=app.info.name)
    except (InputError, OSError, MemoryError) as error:
        complain(OUT_OF_MEMORY if isinstance(error, MemoryError) else error)
        sys.exit(1)
    finally:
        gc.freeze()
