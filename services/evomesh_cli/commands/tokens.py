"""Carries out `token create`, `token list` and `token revoke`."""

import time
from collections.abc import Iterable, Mapping

from evomesh.api.tokens import NewToken, TokenView
from evomesh.client import Client
from evomesh.validation import validated
from evomesh_cli.output.terminal import print_json, print_outcome, print_table
from evomesh_launcher.attach import GRAPH_SERVICES, consult


def create(fields: Mapping[str, object], as_json: bool) -> None:
    wanted = validated(NewToken, fields)
    issued = consult(lambda client: client.create_token(wanted), GRAPH_SERVICES, new_home=True)
    if as_json:
        print_json(issued)
    else:
        print(issued.secret)


def list_tokens(as_json: bool) -> None:
    tokens = consult(Client.tokens)
    if as_json:
        print_json(tokens)
    else:
        print_tokens(tokens)


def print_tokens(tokens: Iterable[TokenView]) -> None:
    rows = [
        (
            *(one.name, one.role, one.tenant or "(all)", "bus" if one.bus else "HTTP"),
            time.strftime("%Y-%m-%d %H:%M", time.localtime(one.created)),
        )
        for one in tokens
    ]
    print_table(("name", "role", "tenant", "for", "made"), rows)


def revoke(name: str, as_json: bool) -> None:
    revoked = consult(lambda client: client.revoke_token(name), GRAPH_SERVICES)
    print_outcome(revoked, as_json, f"Revoked {revoked.name}.")
