"""The files of the default embedder, downloaded once into the user's cache."""

from pathlib import Path

from evomesh.local_files.cache_dir import announce, cache_folder, sole_writer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
FILES = (
    "config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "onnx/model.onnx",
)


def embedder_folder() -> Path:
    folder = cache_folder() / "models" / f"{Path(REPOSITORY).name}-{REVISION[:8]}"
    if not all((folder / name).exists() for name in FILES):
        from evomesh.local_files.hub import from_hub  # slow to import

        with sole_writer(folder):
            announce(f"Downloading the embedder {REPOSITORY} (90 MB, first start only)")
            remedy = "name an [embedding] endpoint in evomesh.toml, or set EVOMESH_LEARNING=false"
            from_hub(REPOSITORY, REVISION, FILES, folder, remedy)
    return folder
