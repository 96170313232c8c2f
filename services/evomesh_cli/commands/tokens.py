"""Carries out `token create`, `token list` and `token revoke`."""

from collections.abc import Sequence
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from evomesh.api.tokens import NewToken, TokenView
from evomesh.client import Client
from evomesh.validation import validated
from evomesh_cli.options import AsJson, by_tenant
from evomesh_cli.output.terminal import print_json, print_listing, print_outcome, when
from evomesh_launcher.attach import GRAPH_SERVICES, consult

token_app = typer.Typer(no_args_is_help=True)
Name = Annotated[str, Argument(help="Who or what uses it. Feedback is recorded under this name.")]


@token_app.command()
@by_tenant
def create(
    name: Name,
    role: Annotated[
        Literal["app", "review", "admin"],
        Option(help="app sends tasks and feedback; review also reads and corrects cases."),
    ],
    bus: Annotated[bool, Option("--bus", help="Make a key for the bus instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make a token, and print its secret this once. An admin with no tenant may act for all."""
    fields = {"name": name, "role": role, "bus": bus}
    wanted = validated(NewToken, fields)
    issued = consult(lambda client: client.create_token(wanted), GRAPH_SERVICES, new_home=True)
    if as_json:
        print_json(issued)
    else:
        print(issued.secret)


@token_app.command("list")
@by_tenant
def list_(as_json: AsJson = False) -> None:
    """List the tokens and bus keys, without their secrets."""
    print_tokens(consult(Client.tokens), as_json)


def print_tokens(tokens: Sequence[TokenView], as_json: bool = False) -> None:
    def row(one: TokenView) -> tuple[str, ...]:
        way = "bus" if one.bus else "HTTP"
        return one.name, one.role, one.tenant or "(all)", way, when(one.created)

    print_listing(tokens, as_json, ("name", "role", "tenant", "for", "made"), row)


@token_app.command()
def revoke(name: Name, as_json: AsJson = False) -> None:
    """Revoke a token or a bus key, at once."""
    revoked = consult(lambda client: client.revoke_token(name), GRAPH_SERVICES)
    print_outcome(revoked, as_json, f"Revoked {revoked.name}.")
