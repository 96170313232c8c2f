"""Names the batch of grades that one file gives, by which a rollback finds them."""

import hashlib
import re
from pathlib import Path

from evomesh.client import Client
from evomesh.errors import Conflict, NotFound, UserError
from evomesh.inputs.documents import files_in
from evomesh.inputs.files import File, read_bytes


def batch_name(file: File, given: str | None) -> str:
    """Returns the given name, or else the file's with a digest, as Monday's is not Tuesday's."""
    if given is None:
        return f"{_file_name(file)}@{hashlib.sha256(_content(file)).hexdigest()[:8]}"
    if not re.fullmatch(r"[\w.@-]{1,200}", given):
        raise UserError("--batch takes up to 200 letters, digits and the signs . _ - @.")
    return given


async def find_batch(client: Client, wanted: str) -> str:
    """Finds a batch by its name, or by its file's if only one such batch still stands."""
    batches = await client.batches()
    if any(batch.name == wanted for batch in batches):
        return wanted
    of_file = [b for b in batches if b.name.rpartition("@")[0] == _file_name(Path(wanted))]
    names = [b.name for b in of_file if b.undone < b.grades] or [b.name for b in of_file[-1:]]
    if not names:
        raise NotFound(f"No batch is named {wanted!r:.200}; `evomesh batches` lists them.")
    if len(names) > 1:
        shown = ", ".join(names[-10:])
        raise Conflict(f"Several files had that name; give one of these, oldest first: {shown}.")
    return names[0]


def _content(file: File) -> bytes:
    if not (isinstance(file, Path) and file.is_dir()):
        return read_bytes(file)
    states = {name: one.lstat() for name, one in files_in(file).items()}
    return repr([(name, one.st_size, one.st_mtime_ns) for name, one in states.items()]).encode()


def _file_name(file: File) -> str:
    return re.sub(r"[^\w.-]", "_", file.name or "folder")[-150:]
