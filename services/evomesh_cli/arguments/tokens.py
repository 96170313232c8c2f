"""Declares `evomesh token` and its subcommands."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from evomesh_cli.arguments.options import AsJson, by_tenant

token_app = typer.Typer(help="Make, list and revoke tokens.", no_args_is_help=True)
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
    from evomesh_cli.commands import tokens

    tokens.create({"name": name, "role": role, "bus": bus}, as_json)


@token_app.command("list")
@by_tenant
def list_(as_json: AsJson = False) -> None:
    """List the tokens and bus keys, without their secrets."""
    from evomesh_cli.commands import tokens

    tokens.list_tokens(as_json)


@token_app.command()
def revoke(name: Name, as_json: AsJson = False) -> None:
    """Revoke a token or a bus key, at once."""
    from evomesh_cli.commands import tokens

    tokens.revoke(name, as_json)
