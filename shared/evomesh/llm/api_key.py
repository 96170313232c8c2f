"""Find the key that an endpoint's settings point to, and no other."""

import os

from evomesh.config.endpoint import Endpoint
from evomesh.llm.types import EndpointError


def read_key(endpoint: Endpoint) -> str | None:
    """Read for each call, so a key file can be replaced while evomesh runs."""
    if endpoint.api_key_env:
        key = os.environ.get(endpoint.api_key_env, "").strip()
    elif endpoint.api_key_file:
        try:
            key = endpoint.api_key_file.expanduser().read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise _unusable(endpoint, f"cannot be read ({error.strerror})") from None
    else:
        return None
    if not key:
        raise _unusable(endpoint, "is not set" if endpoint.api_key_env else "is empty")
    if not (key.isascii() and key.isprintable()):
        raise _unusable(endpoint, "holds characters that no key has")
    return key


def key_source(endpoint: Endpoint) -> str | None:
    if name := endpoint.api_key_env:
        # A long name in mixed case is likely the key itself, pasted into the wrong field.
        plain = name.isupper() or len(name) < 24
        return name if plain else "the variable that api_key_env names"
    return f"the file {endpoint.api_key_file}" if endpoint.api_key_file else None


def _unusable(endpoint: Endpoint, problem: str) -> EndpointError:
    return EndpointError(
        f"Model '{endpoint.name}' needs an API key, but {key_source(endpoint)} {problem}: "
        "put the key there."
    )
