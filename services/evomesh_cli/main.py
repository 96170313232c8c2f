"""The `evomesh` command."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer
from typer import Option

from evomesh_cli.command_table import LazyGroup
from evomesh_cli.options import Tenant

app = typer.Typer(
    cls=LazyGroup,
    help="A pool of LLM agents on a message bus whose permissions are the agents' graph.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"evomesh {version('evomesh')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    tenant: Tenant = None,
) -> None:
    pass


def main() -> None:
    # Imports and messages make many objects but few cycles, which the default looks for too often.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or the exit would walk every module's objects several times
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's matrices are small here
    try:
        app(prog_name="evomesh")
    except Exception as error:
        from evomesh.errors import Unavailable, UserError

        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if not isinstance(error, UserError | Unavailable):
            raise
        from evomesh_cli.output.terminal import plain

        sys.exit(plain(str(error)))
