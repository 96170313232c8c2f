"""Reads and writes a command's file. The name - stands for standard input or output."""

import sys
from pathlib import Path

from evomesh.errors import UserError
from evomesh.local_files.atomic import write_atomically
from evomesh_cli.output.terminal import say


def read_whole(file: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from error


def write_whole(file: Path, content: bytes, news: str = "") -> None:
    """Tells the news only if it does not land in the file."""
    if str(file) == "-":
        sys.stdout.buffer.write(content)
        return
    try:
        write_atomically(file, content)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from error
    if news:
        say(news)
