"""Reads a folder of PDF and text files as tasks. A file's reference is the .json of its name."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import TypeGuard
from zipfile import ZipFile

from evomesh.answers.parse.json_text import parse_json
from evomesh.errors import UserError
from evomesh.inputs.cells import task_id
from evomesh.inputs.files import (
    PARQUET,
    TEXT_READERS,
    WORKBOOKS,
    File,
    Upload,
    read_bytes,
    text_lines,
)
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.local_files.cache_dir import announce
from evomesh.task import MAX_TASK_BYTES

PDF, TEXTS = ".pdf", (".txt", ".text", ".md")
PASSED_OVER = {*TEXT_READERS, *WORKBOOKS, *PARQUET, ".toml"} - {*TEXTS}  # references, results, jobs
MOST_MEGABYTES = 20
MOST_PAGES = 200
MOST_UNPACKED_MEGABYTES = 100


def holds_documents(path: File) -> TypeGuard[Path]:
    return isinstance(path, Path) and (path.is_dir() or path.suffix.lower() == PDF)


def files_in(path: Path) -> dict[str, Path]:
    """Names the visible files at any depth of a folder, or one file and its reference."""
    if not path.is_dir():
        beside = path.with_suffix(".json")
        return {path.name: path} | ({beside.name: beside} if beside.is_file() else {})
    found = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*"))}
    return {name: file for name, file in found.items() if not (_is_hidden(name) or file.is_dir())}


def document_records(
    files: Mapping[str, File], encoding: str | None
) -> Iterator[InputRecord | BadLine]:
    """Numbers each record by its file's place among them."""
    for number, (name, file) in enumerate(files.items(), start=1):
        if file.suffix.lower() in PASSED_OVER:
            continue
        try:
            values = {"file": name, "text": _text(file, encoding)}
            reference = _reference(files.get(str(PurePosixPath(name).with_suffix(".json"))))
            yield InputRecord(number, values, stated={"id": task_id(name), "reference": reference})
        except UserError as error:
            yield BadLine(number, str(error))
        except OSError as error:
            yield BadLine(number, f"it cannot be read ({error.strerror})")


def uploaded_records(upload: Upload, encoding: str | None) -> Iterator[InputRecord]:
    """Reads a PDF, or a zipped folder, as a table. Each refusal is announced."""
    files = {upload.name: upload} if upload.suffix.lower() == PDF else _unzipped(upload)
    refusals, read = [], 0
    for entry in document_records(files, encoding):
        if isinstance(entry, BadLine):
            refusals.append(refusal([*files][entry.line - 1], entry.problem))
            announce(refusals[-1])
        else:
            read += 1
            # The page offers the reference as a column. As one, the id might pass for a field.
            reference = entry.stated["reference"]
            values = {**entry.values} | ({} if reference is None else {"reference": reference})
            yield InputRecord(entry.line, values, stated={"id": entry.stated["id"]})
    if refusals and not read:
        raise UserError(" ".join(refusals[:5]))


def refusal(file: object, problem: str) -> str:
    return f"{file} is refused: {problem.rstrip('.')}."


def _unzipped(upload: Upload) -> dict[str, Upload]:
    try:
        with ZipFile(io.BytesIO(upload.content)) as folder:
            if sum(one.file_size for one in folder.infolist()) > MOST_UNPACKED_MEGABYTES * 10**6:
                raise ValueError(f"it holds over {MOST_UNPACKED_MEGABYTES} MB")
            names = (n for n in folder.namelist() if not (n.endswith("/") or _is_hidden(n)))
            files = (Upload(str(PurePosixPath(name)), folder.read(name)) for name in sorted(names))
            return {file.name: file for file in files}
    except Exception as error:  # each method of compression has errors of its own
        raise UserError(f"Cannot unpack {upload} ({error!s:.100}).") from error


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") for part in PurePosixPath(name).parts)


def _text(file: File, encoding: str | None) -> str:
    if (kind := file.suffix.lower()) not in (PDF, *TEXTS):
        raise UserError("only PDF and text files are read, and no images")
    size = file.stat().st_size if isinstance(file, Path) else len(file.content)
    if size > MOST_MEGABYTES * 1_000_000:
        raise UserError(f"it is over the limit of {MOST_MEGABYTES} MB")
    if isinstance(file, Path) and not file.is_file():  # a pipe would never end
        raise UserError("it is no regular file")
    content = file.read_bytes()
    text = _pdf_text(content, file) if kind == PDF else "".join(text_lines(content, file, encoding))
    if not text.strip():
        raise UserError("it holds no text" + "; a scan needs OCR first" * (kind == PDF))
    if len(text.encode()) > MAX_TASK_BYTES:
        raise UserError(f"its text is over the limit of {MAX_TASK_BYTES // 1024} KiB")
    return text.strip()


def _pdf_text(content: bytes, file: File) -> str:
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


def _reference(file: File | None) -> object:
    if file is None:
        return None
    try:
        return parse_json("".join(text_lines(read_bytes(file), file)))
    except ValueError as error:
        raise UserError(f"{file.name} is not valid JSON ({error!s:.100})") from error
