"""Chooses the proxy for an address, from the usual variables."""

import ipaddress
import os
import urllib.request
from urllib.parse import urlsplit

_LOCAL_SUFFIXES = (".localhost", ".docker.internal", ".containers.internal")


def proxy_for(address: str) -> str | None:
    url = urlsplit(address)
    if _is_local(url.hostname or "") or urllib.request.proxy_bypass(url.hostname or ""):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def bypass_proxy_if_local(address: str) -> None:
    """Adds a local host to `no_proxy`, for a library that reads the variables itself."""
    host, proxies = urlsplit(address).hostname, urllib.request.getproxies_environment()
    if host and proxies and _is_local(host) and proxies.get("no") != "*":
        os.environ["no_proxy"] = ",".join(filter(None, [proxies.get("no"), host]))


def _is_local(host: str) -> bool:
    """Tells whether the host is this machine or a compose service, which no proxy can reach."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_SUFFIXES)
    return address.is_loopback or address.is_unspecified
