"""Fetches a model's files from Hugging Face."""

from collections.abc import Sequence
from pathlib import Path

import httpx2
from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

from evomesh.errors import UserError

HUB_FAILURES = (
    httpx2.HTTPError,
    errors.FileMetadataError,
    errors.LocalEntryNotFoundError,
    errors.OfflineModeIsEnabled,
    errors.XetDownloadError,
)


def from_hub(
    repository: str, revision: str, names: Sequence[str], folder: Path, remedy: str
) -> None:
    """Downloads the files one at a time and in this thread, so that Ctrl-C stops it at once."""
    try:
        # With no network this fails at once, where a download would retry for half a minute.
        get_hf_file_metadata(hf_hub_url(repository, names[0], revision=revision))
        for name in names:
            hf_hub_download(repository, name, revision=revision, local_dir=folder)
    except HUB_FAILURES as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UserError(
            f"Could not download {repository} from Hugging Face ({cause}); check the network, "
            f"or {remedy}."
        ) from error
