"""Reads a folder of PDF and text files as tasks. A file's reference is the .json of its name."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TypeGuard

from evomesh.answers.parse.json_text import parse_json
from evomesh.errors import UserError
from evomesh.inputs.cells import task_id
from evomesh.inputs.files import PARQUET, TEXT_READERS, WORKBOOKS, File, read_bytes, text_lines
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.local_files.cache_dir import announce
from evomesh.task import MAX_TASK_BYTES

PDF, TEXTS = ".pdf", (".txt", ".text", ".md")
PASSED_OVER = {*TEXT_READERS, *WORKBOOKS, *PARQUET, ".toml"} - {*TEXTS}  # references, results, jobs
MOST_MEGABYTES = 20
MOST_PAGES = 200


def holds_documents(path: File) -> TypeGuard[Path]:
    return isinstance(path, Path) and (path.is_dir() or path.suffix.lower() == PDF)


def files_in(path: Path) -> dict[str, Path]:
    """Names the files at any depth of a folder, but for hidden ones. A file stands for itself."""
    if not path.is_dir():
        return {path.name: path}
    found = (file.relative_to(path) for file in sorted(path.rglob("*")) if not file.is_dir())
    return {
        name.as_posix(): path / name
        for name in found
        if not any(part.startswith(".") for part in name.parts)
    }


def documents_in(path: Path) -> dict[str, Path]:
    return {name: f for name, f in files_in(path).items() if f.suffix.lower() not in PASSED_OVER}


def document_records(
    documents: dict[str, Path], encoding: str | None
) -> Iterator[InputRecord | BadLine]:
    for number, (name, file) in enumerate(documents.items(), start=1):
        try:
            values = {"file": name, "text": _text(file, encoding)}
            stated = {"id": task_id(name), "reference": _reference(file.with_suffix(".json"))}
            yield InputRecord(number, values, stated=stated)
        except UserError as error:
            yield BadLine(number, str(error))
        except OSError as error:
            yield BadLine(number, f"it cannot be read ({error.strerror})")


def _text(file: Path, encoding: str | None) -> str:
    if (kind := file.suffix.lower()) not in (PDF, *TEXTS):
        raise UserError("only PDF and text files are read, and no images")
    if file.stat().st_size > MOST_MEGABYTES * 1_000_000:
        raise UserError(f"it is over the limit of {MOST_MEGABYTES} MB")
    if not file.is_file():  # a pipe would never end
        raise UserError("it is no regular file")
    content = file.read_bytes()
    text = _pdf_text(content, file) if kind == PDF else "".join(text_lines(content, file, encoding))
    if not text.strip():
        raise UserError("it holds no text" + "; a scan needs OCR first" * (kind == PDF))
    if len(text.encode()) > MAX_TASK_BYTES:
        raise UserError(f"its text is over the limit of {MAX_TASK_BYTES // 1024} KiB")
    return text.strip()


def _pdf_text(content: bytes, file: Path) -> str:
    from pypdf import PdfReader  # slow to import
    from pypdf.errors import FileNotDecryptedError

    try:
        pages = PdfReader(io.BytesIO(content)).pages
        texts = [page.extract_text() for page in pages] if len(pages) <= MOST_PAGES else None
    except FileNotDecryptedError as error:
        raise UserError("it needs a password") from error
    except Exception as error:  # a damaged file can raise anything in the library
        raise UserError(f"it is no readable PDF ({error!s:.100})") from error
    if texts is None:
        raise UserError(f"it is over the limit of {MOST_PAGES} pages")
    blank = [str(number) for number, text in enumerate(texts, start=1) if not text.strip()]
    if 0 < len(blank) < len(texts):
        announce(f"{file} has pages with no text, which are not read: {', '.join(blank)}.")
    # A broken font map yields nulls and halves of characters.
    return "\n\n".join(texts).replace("\0", "").encode(errors="replace").decode()


def _reference(file: Path) -> object:
    if not file.is_file():
        return None
    try:
        return parse_json("".join(text_lines(read_bytes(file), file)))
    except ValueError as error:
        raise UserError(f"{file.name} is not valid JSON ({error!s:.100})") from error
