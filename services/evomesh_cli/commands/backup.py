"""Carries out `backup`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evomesh.backups import read_header
from evomesh.client import Client
from evomesh.errors import UserError
from evomesh.identities import SERVICES
from evomesh_cli.commands.tokens import print_tokens
from evomesh_cli.output.terminal import say, when
from evomesh_cli.output.whole_files import read_whole, write_whole
from evomesh_launcher.attach import consult


def backup(
    file: Annotated[Path, Argument(help="The backup; - for standard output or input.")],
    restore: Annotated[bool, Option("--restore", help="Load it into an empty pool.")] = False,
) -> None:
    (_restore if restore else _back_up)(file)


def _back_up(file: Path) -> None:
    if str(file) == "-" and sys.stdout.isatty():
        raise UserError("A backup is no text for a terminal; redirect it to a file.")
    caution = "It holds no secret of the pool's, but it does hold every task's text."
    write_whole(file, consult(Client.backup), f"Wrote {file}. {caution}")


def _restore(file: Path) -> None:
    header = read_header(content := read_whole(file))  # before any process starts
    os.environ["EVOMESH_MOVING"] = "true"  # for the services that this command starts
    brought = consult(lambda client: client.restore_backup(content), SERVICES, new_home=True)
    say(f"Restored the pool as of {when(header.time)}.")
    if brought.revoked:
        say(f"These tokens stay revoked: {', '.join(one.name for one in brought.revoked)}.")
    if brought.tokens:
        say("It brought these tokens, which work now. Revoke any that should not.")
        print_tokens(brought.tokens)
