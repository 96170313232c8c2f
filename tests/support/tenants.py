"""Talks to a pool with a token of its own, as one of its tenants does."""

import copy
import re

import httpx2

from tests.support.scripts import filled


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


def markers_in(text):
    """Gives the names in all words such as `MARKacme`."""
    return set(re.findall(r"MARK([a-z]+)", text))


def parrot(request):
    """Repeats every marker that it reads wherever it may write, so that any leak spreads."""
    words = " ".join(f"MARK{name}" for name in sorted(markers_in(request.text)))
    if not request.fields:
        return f"I read {words} there.\nAnswer: 5"
    reply = filled(request.schema, f"You are to mind {words} always.")
    return reply | ({"holds_for": "every kind of task"} if "holds_for" in reply else {})
