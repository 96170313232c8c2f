"""Declares the options that several commands share."""

import os
from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Context, Option

if TYPE_CHECKING:
    from evomesh.inputs.layout import Layout

Command = Callable[..., None]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
AgentId = Annotated[str, Argument(help="An agent's id, such as a07.")]
OfJob = Annotated[str | None, Option(help="Only this named job's.")]
InNiche = Annotated[str | None, Option(help="Only this niche's.")]
Limit = Annotated[int | None, Option(min=1, help="How many to show (20; all with --json).")]
ExactId = Annotated[
    bool, Option("--exact", help="An id is the one in the results, though other rows had it too.")
]
BatchName = Annotated[
    str | None, Option(help="A name to roll this file back by. By default, the file's own.")
]
_layout = partial(Option, rich_help_panel="Reading the file")


def task_options(
    job: Annotated[
        str | None, Option(help="A named job, in place of the instruction and form of answer.")
    ] = None,
    grader: Annotated[
        str | None, Option(help="exact, choice, math, f1, code, json, judge, or yours.")
    ] = None,
    check: Annotated[
        str | None, Option(help="A grader of yours, to judge each answer before it is final.")
    ] = None,
    structure: Annotated[
        str | None, Option(help="cascade, voting, debate, generator-critic or decompose.")
    ] = None,
    instruction: Annotated[str | None, Option(help="What to do with the prompt.")] = None,
    choices: Annotated[
        str | None, Option(help="The possible answers: 'a|b|c', JSON, or a file.")
    ] = None,
    schema: Annotated[
        Path | None, Option(help="A file with the JSON schema of the answer.")
    ] = None,
    niche: Annotated[
        str | None, Option(help="The kind of task. Competence is kept by niche.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(min=1, help="The limit on each reply of the model.")
    ] = None,
) -> dict[str, object]:
    """Returns the fields of a task that were given."""
    from evomesh.inputs.schema import read_schema
    from evomesh_cli.inputs.choices import read_choices

    fields = {
        "job": job,
        "grader": grader,
        "check": check,
        "structure": structure,
        "instruction": instruction,
        "niche": niche,
        "max_tokens": max_tokens,
        "choices": None if choices is None else read_choices(choices),
        "schema": None if schema is None else read_schema(schema),
    }
    return {name: value for name, value in fields.items() if value is not None}


def layout_options(
    template: Annotated[
        str | None, _layout(help=r"The prompt, as in '{context}\n{question}'.")
    ] = None,
    prompt_column: Annotated[
        str | None, _layout(help="The prompt's column, or a path such as data.title.")
    ] = None,
    reference_column: Annotated[
        str | None, _layout(help="The column that holds the right answer.")
    ] = None,
    reference_separator: Annotated[
        str | None, _layout(help="What separates several right answers in one cell.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _layout(help="A column that only looks like a task's field.")
    ] = None,
    sheet: Annotated[
        str | None, _layout(help="Which sheet of a workbook, or list in a JSON file.")
    ] = None,
    decimal_mark: Annotated[str | None, _layout(help="In the references: ',' or '.'.")] = None,
    encoding: Annotated[
        str | None, _layout(help="Of the text, such as cp1252. Detected otherwise.")
    ] = None,
    accounting: Annotated[
        bool, _layout("--accounting", help="In the references, (40) and 40- are -40.")
    ] = False,
    date_order: Annotated[str | None, _layout(help="In the references' dates: dmy or mdy.")] = None,
    metadata_column: Annotated[
        str | None, _layout(help="A column to send as each task's metadata.")
    ] = None,
) -> "Layout":
    from evomesh.inputs.layout import Layout

    return Layout(
        template=template,
        prompt_column=prompt_column,
        reference_column=reference_column,
        reference_separator=reference_separator,
        ignored=tuple(ignore or ()),
        sheet=sheet,
        decimal_mark=decimal_mark,
        encoding=encoding,
        accounting=accounting,
        date_order=date_order,
        metadata_column=metadata_column,
    )


def _act_for(tenant: str | None) -> None:
    if tenant is not None:
        if not tenant:  # an empty variable counts as unset, which would mean the default tenant
            raise BadParameter("it must not be empty")
        os.environ["EVOMESH_TENANT"] = tenant


Tenant = Annotated[
    str | None, Option(callback=_act_for, help="The tenant to act for. Also EVOMESH_TENANT.")
]


def by_tenant(command: Command) -> Command:
    """Adds `--tenant` to a command. It takes effect through the settings."""

    def call(*passed: object, tenant: str | None = None, **given: object) -> None:
        command(*passed, **given)

    option = Parameter("tenant", Parameter.KEYWORD_ONLY, default=None, annotation=Tenant)
    return _shown_as(call, command, [*signature(command).parameters.values(), option])


def refuse_early_options(context: Context) -> None:
    """Refuses a listing's options before its subcommand, where they would be ignored."""
    if any(value for name, value in context.params.items() if name != "tenant"):
        raise BadParameter(f"put the options after `{context.invoked_subcommand}`.")


def with_options(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Adds groups of options to a command.

    Typer sees each group's options in place of the named parameter, which gets its result.
    """
    options = {name: signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        def call(**given: object) -> None:
            for name, group in groups.items():
                given[name] = group(**{option: given.pop(option) for option in options[name]})
            command(**given)

        shown = [
            option.replace(kind=Parameter.KEYWORD_ONLY)
            for name, own in signature(command).parameters.items()
            for option in (options[name].values() if name in options else [own])
        ]
        return _shown_as(call, command, shown)

    return decorate


def _shown_as(call: Command, command: Command, options: list[Parameter]) -> Command:
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    call.__annotations__ = {option.name: option.annotation for option in options}
    call.__signature__ = Signature(options)  # type: ignore[attr-defined]
    return call
