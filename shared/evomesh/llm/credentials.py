"""Finds the key and the headers that an endpoint's settings point to, and no others."""

import os
from base64 import b64encode
from string import Template
from urllib.parse import parse_qsl, unquote, urlsplit

from evomesh.config.endpoint import Endpoint
from evomesh.llm.types import EndpointError


def credentials(endpoint: Endpoint) -> dict[str, str]:
    """Gives the headers of a call, with their names in lower case."""
    url, headers = urlsplit(endpoint.base_url), {}
    if url.username or url.password:
        login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    elif key := read_key(endpoint):
        headers["authorization"] = f"Bearer {key}"
    variables = _header_variables(endpoint)
    for name, value in endpoint.headers.items():
        headers[name.lower()] = Template(value).substitute(variables)
    return headers


def secrets_of(endpoint: Endpoint) -> list[str]:
    """Gives whatever a server might echo and no message may show, longest first."""
    url = urlsplit(endpoint.base_url)
    in_url = [url.username or "", url.password or "", *(value for _, value in parse_qsl(url.query))]
    headers = credentials(endpoint).values()
    bare = [value.partition(" ")[2] for value in headers]  # without a word such as Bearer
    found = {*in_url, *map(unquote, in_url), *headers, *bare, *_header_variables(endpoint).values()}
    return sorted(found - {""}, key=len, reverse=True)


def read_key(endpoint: Endpoint) -> str | None:
    """Reads the key. It does so for each call, so a key file can be replaced while evomesh runs."""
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


def _header_variables(endpoint: Endpoint) -> dict[str, str]:
    variables = {}
    for header, value in endpoint.headers.items():
        for name in Template(value).get_identifiers():
            variables[name] = found = os.environ.get(name, "").strip()
            if not (found and found.isascii() and found.isprintable()):
                problem = "holds characters that no header has" if found else "is not set"
                raise EndpointError(
                    f"Model '{endpoint.name}' needs {name} for its header {header}, "
                    f"but it {problem}."
                )
    return variables


def _unusable(endpoint: Endpoint, problem: str) -> EndpointError:
    return EndpointError(
        f"Model '{endpoint.name}' needs an API key, but {key_source(endpoint)} {problem}: "
        "put the key there."
    )
