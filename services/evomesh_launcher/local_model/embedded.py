"""The model that evomesh serves itself when none is named."""

import os
import shutil
from pathlib import Path

from evomesh.config.paths import MODEL_KEY
from evomesh.config.settings import EMBEDDED, Settings
from evomesh.errors import UserError
from evomesh.local_files.cache_dir import announce, cache_folder, sole_writer
from evomesh_launcher.home_setup import MODEL
from evomesh_launcher.install import programs
from evomesh_launcher.local_model.cpus import cpu_allowance

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"  # the conversion is written for these files
CONTEXT_TOKENS = 8192
PROMPT_CACHE_MIB = 512
PHYSICAL_CORES = -1  # llama.cpp counts them itself, but ignores any limit on the process
FIRST_LOOK = (
    "No model is named, so a very small embedded one answers. It is for a first look: it can sort "
    "short texts and little else.\nName a real model with EVOMESH_MODEL and OPENAI_BASE_URL, or "
    "another GGUF file with EVOMESH_GGUF."
)


def server_command(settings: Settings, host: str) -> list[str]:
    if settings.gguf is None:
        announce(FIRST_LOOK)
    port = settings.address("model").rpartition(":")[2]
    key_file = str(settings.folder.secret_file(MODEL, MODEL_KEY))
    return [*prepare(settings.gguf), "--host", host, "--port", port, "--api-key-file", key_file]


def prepare(gguf: Path | None) -> list[str]:
    """Gives the command that serves the model, lacking only its address and key."""
    model = _default_model() if gguf is None else own_model(gguf)
    return [
        str(programs.llama_server()),
        *("--model", str(model)),
        *("--alias", EMBEDDED),
        *("--ctx-size", str(CONTEXT_TOKENS)),
        *("--threads", str(cpu_allowance() or PHYSICAL_CORES)),
        # On a CPU more slots are no faster, and each would read the shared prefix again.
        *("--parallel", "1"),
        *("--cache-ram", str(PROMPT_CACHE_MIB)),
        "--jinja",
        "--no-webui",
        "--no-slots",
    ]


def default_model_path() -> Path:
    return cache_folder() / "models" / f"{Path(REPOSITORY).name}-{REVISION[:8]}-Q8_0.gguf"


def own_model(path: Path) -> Path:
    path = path.expanduser().absolute()
    remedy = "set EVOMESH_GGUF to a .gguf file, or unset it"
    try:
        with path.open("rb") as model:
            magic = model.read(4)
    except OSError as error:
        raise UserError(f"Cannot read the model {path} ({error.strerror}); {remedy}.") from error
    if magic != b"GGUF":
        raise UserError(f"{path} is not a GGUF model; {remedy}.")
    return path


def _default_model() -> Path:
    model = default_model_path()
    if not model.exists():
        with sole_writer(model):
            if not model.exists():
                _build(model)
    return model


def _build(model: Path) -> None:
    # These take most of a second to import, and only the first start needs them.
    from evomesh.local_files import hub
    from evomesh_launcher.local_model import conversion

    # After a failure the folder stays, so that finished downloads are not repeated.
    workshop = model.with_suffix(".parts")
    announce(f"Downloading {REPOSITORY} (730 MB, first start only)")
    remedy = "name a model with EVOMESH_MODEL or a GGUF file with EVOMESH_GGUF"
    hub.from_hub(REPOSITORY, REVISION, conversion.SOURCE_FILES, workshop, remedy)
    announce(f"Converting it into {model}")
    unfinished = workshop / model.name
    try:
        conversion.convert(workshop, unfinished)
        with unfinished.open("rb+") as written:
            os.fsync(written.fileno())  # or a power cut could leave half a model under its name
        unfinished.replace(model)
    finally:
        unfinished.unlink(missing_ok=True)
    shutil.rmtree(workshop)
