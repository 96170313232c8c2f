"""Talks to a pool with a token of its own, as one of its tenants does."""

import copy

import httpx2


def make_token(pool, name, role, tenant=None, *, bus=False):
    return pool.post("/v1/tokens", {"name": name, "role": role, "tenant": tenant, "bus": bus})[
        "secret"
    ]


def with_token(pool, secret):
    """Gives the same pool, with every request made under this token."""
    view = copy.copy(pool)
    view.http = httpx2.Client(
        base_url=pool.http.base_url,
        headers={"Authorization": f"Bearer {secret}", "Connection": "close"},
        timeout=90,
        trust_env=False,
        verify=False,  # it speaks plain HTTP, and loading certificates takes long
    )
    return view


def as_tenant(pool, tenant, role="admin"):
    return with_token(pool, make_token(pool, f"{tenant}-{role}", role, tenant))
