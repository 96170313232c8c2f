"""Declares `evomesh learn`, `evomesh cases` and `evomesh labels`, and their options."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from evomesh_cli.arguments.options import (
    AsJson,
    BatchName,
    by_tenant,
    layout_options,
    refuse_early_options,
    task_options,
    with_options,
)

if TYPE_CHECKING:
    from evomesh.api.cases import CaseFilter
    from evomesh_cli.inputs.layout import Layout

learn_app = typer.Typer()
cases_app = typer.Typer()
labels_app = typer.Typer(help="Rename or merge the labels of stored cases.", no_args_is_help=True)

CaseId = Annotated[str, Argument(metavar="ID", help="Its task's id, or its uid.")]
InNiche = Annotated[str | None, Option(help="Only this niche's.")]
WithLabel = Annotated[str | None, Option(help="Only those with this right answer.")]
OfBatch = Annotated[str | None, Option(help="Only those that this file or batch graded.")]
Limit = Annotated[int | None, Option(min=1, help="How many to show (20; all with --json).")]
WhichNiche = Annotated[str | None, Option(help="Needed if several niches have the label.")]


@learn_app.command()
@by_tenant
@with_options(defaults=task_options, layout=layout_options)
def learn(
    file: Annotated[Path, Argument(help="Tasks with references, in any form that run reads.")],
    *,
    defaults: dict[str, object],
    layout: "Layout",
    batch: BatchName = None,
    as_json: AsJson = False,
) -> None:
    """Store labelled examples, with no model call. Give the options that later tasks will have."""
    from evomesh_cli.commands import learn

    learn.learn(file, defaults, layout, batch, as_json)


@cases_app.callback(invoke_without_command=True)
@by_tenant
def cases(
    context: typer.Context,
    niche: InNiche = None,
    label: WithLabel = None,
    batch: OfBatch = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the graded cases, newest first; or search, relabel, delete or export them."""
    if context.invoked_subcommand is None:
        search("", niche, label, batch, limit, as_json)
    else:
        refuse_early_options(context)


@cases_app.command()
@by_tenant
def search(
    words: Annotated[str, Argument(help="Words of its prompt, or its task's id.")],
    niche: InNiche = None,
    label: WithLabel = None,
    batch: OfBatch = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the cases that hold all of these words."""
    from evomesh_cli.commands import cases

    cases.list_cases(_filter(words, niche, label, batch), limit, as_json)


@cases_app.command()
@by_tenant
def show(case_id: CaseId, as_json: AsJson = False) -> None:
    """Show one case in full."""
    from evomesh_cli.commands import cases

    cases.show_case(case_id, as_json)


@cases_app.command()
@by_tenant
def relabel(
    case_id: CaseId,
    label: Annotated[str, Argument(help="The right answer.")],
    as_json: AsJson = False,
) -> None:
    """Change a case's right answer."""
    from evomesh_cli.commands import cases

    cases.relabel(case_id, label, as_json)


@cases_app.command()
@by_tenant
def delete(
    case_ids: Annotated[list[str], Argument(metavar="ID...")], as_json: AsJson = False
) -> None:
    """Erase cases for good, with all that was made from them."""
    from evomesh_cli.commands import cases

    cases.delete(case_ids, as_json)


@cases_app.command()
@by_tenant
def export(
    file: Annotated[Path, Argument(help="A .jsonl, .csv or .tsv; - for standard output.")],
    search: Annotated[str, Option(help="Only those that hold all of these words.")] = "",
    niche: InNiche = None,
    label: WithLabel = None,
    batch: OfBatch = None,
) -> None:
    """Write the cases as a task file, which learn and run read."""
    from evomesh_cli.commands import cases

    cases.export(file, _filter(search, niche, label, batch))


@labels_app.command()
@by_tenant
def rename(old: str, new: str, niche: WhichNiche = None, as_json: AsJson = False) -> None:
    """Give a label a new name in every case that has it."""
    from evomesh_cli.commands import cases

    cases.rename_labels([old], new, niche, as_json, merge=False)


@labels_app.command()
@by_tenant
def merge(
    labels: Annotated[list[str], Argument(metavar="OLD... NEW")],
    niche: WhichNiche = None,
    as_json: AsJson = False,
) -> None:
    """Make several labels one. The last is the one that stays, and may be a new name."""
    from evomesh_cli.commands import cases

    if len(labels) < 2:
        raise typer.BadParameter("name the labels to merge, and then the one that they become.")
    cases.rename_labels(labels[:-1], labels[-1], niche, as_json, merge=True)


def _filter(words: str, niche: str | None, label: str | None, batch: str | None) -> "CaseFilter":
    from evomesh.api.cases import CaseFilter

    return CaseFilter(search=words, niche=niche, label=label, batch=batch)
