"""Carries out `backup`."""

import sys
import time
from pathlib import Path

from evomesh.backups import read_header
from evomesh.client import Client
from evomesh.errors import UserError
from evomesh.identities import SERVICES
from evomesh_cli.output.terminal import say
from evomesh_cli.output.whole_files import read_whole, write_whole
from evomesh_launcher.attach import consult


def back_up(file: Path) -> None:
    if str(file) == "-" and sys.stdout.isatty():
        raise UserError("A backup is no text for a terminal; redirect it to a file.")
    caution = "It holds no secret of the pool's, but it does hold every task's text."
    write_whole(file, consult(Client.backup), caution)


def restore(file: Path) -> None:
    header = read_header(content := read_whole(file))  # before any process starts
    consult(lambda client: client.restore_backup(content), SERVICES, new_home=True)
    say(f"Restored the pool as of {time.strftime('%Y-%m-%d %H:%M', time.localtime(header.time))}.")
