"""Carries out `cases` and `labels`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evomesh.api.cases import CaseFilter, CaseView, LabelChange
from evomesh.api.control import Forgotten
from evomesh.batch.names import find_batch
from evomesh.batch.runner import wait_for_learning
from evomesh.client import Client
from evomesh.errors import UserError
from evomesh.inputs.cells import task_id
from evomesh.local_files.cache_dir import announce
from evomesh.validation import validated
from evomesh_cli.commands.control import consult_all, erased_answers, wait_until_forgotten
from evomesh_cli.options import AsJson, InNiche, Limit, OfJob, by_tenant, refuse_early_options
from evomesh_cli.output.cases_file import check_target, write_cases
from evomesh_cli.output.terminal import (
    aside,
    one_line,
    out,
    print_json,
    print_outcome,
    print_table,
    say,
)
from evomesh_launcher.attach import consult, reach_pool, settings_of_existing_pool
from evomesh_launcher.interrupts import run_until_stopped

cases_app = typer.Typer()
labels_app = typer.Typer(no_args_is_help=True)
WithLabel = Annotated[str | None, Option(help="Only those with this right answer.")]
OfBatch = Annotated[str | None, Option(help="Only those that this file or batch graded.")]
CaseId = Annotated[str, Argument(metavar="ID", help="Its task's id, or its uid.")]
WhichJob = Annotated[str | None, Option(help="A named job, which stands for its niche.")]
WhichNiche = Annotated[str | None, Option(help="Needed if several niches have the label.")]

PAGE, SHOWN = 1000, 20


@cases_app.callback(invoke_without_command=True)
@by_tenant
def cases(
    context: typer.Context,
    job: OfJob = None,
    niche: InNiche = None,
    label: WithLabel = None,
    batch: OfBatch = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        search("", job, niche, label, batch, limit, as_json)
    else:
        refuse_early_options(context)


@labels_app.command()
@by_tenant
def rename(
    old: str, new: str, job: WhichJob = None, niche: WhichNiche = None, as_json: AsJson = False
) -> None:
    """Give a label a new name in every case that has it."""
    _rename([old], new, job, niche, as_json, merge=False)


@labels_app.command()
@by_tenant
def merge(
    labels: Annotated[list[str], Argument(metavar="OLD... NEW")],
    job: WhichJob = None,
    niche: WhichNiche = None,
    as_json: AsJson = False,
) -> None:
    """Make several labels one. The last is the one that stays, and may be a new name."""
    if len(labels) < 2:
        raise typer.BadParameter("name the labels to merge, and then the one that they become.")
    _rename(labels[:-1], labels[-1], job, niche, as_json, merge=True)


@cases_app.command()
@by_tenant
def search(
    words: Annotated[str, Argument(help="Words of its prompt, or its task's id.")],
    job: OfJob = None,
    niche: InNiche = None,
    label: WithLabel = None,
    batch: OfBatch = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the cases that hold all of these words."""
    wanted = CaseFilter(search=words, job=job, niche=niche, label=label, batch=batch)
    _list(wanted, limit, as_json)


@cases_app.command()
@by_tenant
def suspects(
    job: OfJob = None,
    niche: InNiche = None,
    label: WithLabel = None,
    batch: OfBatch = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the loaded cases whose labels are likely wrong, the likeliest first."""
    _list(CaseFilter(suspect=True, job=job, niche=niche, label=label, batch=batch), limit, as_json)


def _list(wanted: CaseFilter, limit: int | None, as_json: bool) -> None:
    found, total = consult(lambda c: _matching(c, wanted, limit or (None if as_json else SHOWN)))
    if as_json:
        print_json(found)
        return
    last, first = ("likelier", "likeliest") if wanted.suspect else ("source", "newest")
    rows = [
        (name, one.niche, *map(one_line, (one.task.prompt, one.label, getattr(one, last))))
        for name, one in zip(_names(found), found, strict=True)
    ]
    if rows:
        print_table(("id", "niche", "prompt", "label", last), rows)
    more = f"; these are the {first} {len(found):,}" if len(found) < total else ""
    say(f"Cases: {total:,}{more}.", "dim")
    if wanted.suspect and found:
        say("To keep or change a label: evomesh cases relabel ID LABEL", "dim")


@cases_app.command()
@by_tenant
def show(case_id: CaseId, as_json: AsJson = False) -> None:
    """Show one case in full."""
    case = consult(lambda client: client.case(task_id(case_id)))
    if as_json:
        print_json(case)
        return
    facts = case.model_dump(exclude={"task", "time"})
    for name, value in (facts | case.task.model_dump(include={"instruction", "prompt"})).items():
        if value is not None:
            say(f"{name:13}{value}")


@cases_app.command()
@by_tenant
def relabel(
    case_id: CaseId,
    label: Annotated[str, Argument(help="The right answer.")],
    as_json: AsJson = False,
) -> None:
    """Change a case's right answer."""

    async def change(client: Client) -> CaseView | None:
        case, status = await client.case(task_id(case_id)), await client.status()
        if status.dormant and case.answer is not None:
            return None  # the pool's answer is graded again, which needs all of the pool
        await client.relabel(case.uid, label)
        if not status.dormant:
            await wait_for_learning(client)
        if status.frozen:
            announce("The pool is frozen: it keeps the new label, and uses it after a thaw.")
        return await client.case(case.uid)

    async def in_full() -> CaseView | None:
        async with reach_pool(settings_of_existing_pool()) as client:
            return await change(client)

    if case := consult(change) or run_until_stopped(in_full()):
        print_outcome(case, as_json, f"The case {case.id} has the label {case.label}.")


@cases_app.command()
@by_tenant
def delete(
    case_ids: Annotated[list[str], Argument(metavar="ID...")], as_json: AsJson = False
) -> None:
    """Erase cases for good, with all that was made from them."""

    async def request(client: Client) -> tuple[list[str], Forgotten]:
        uids = dict.fromkeys([(await client.case(task_id(one))).uid for one in case_ids])
        return list(uids), await wait_until_forgotten(client, await client.forget(uids))

    deleted, forgotten = consult_all(request)
    print_outcome(deleted, as_json, f"Cases deleted: {len(deleted)}.{erased_answers(forgotten)}")


@cases_app.command()
@by_tenant
def export(
    file: Annotated[Path, Argument(help="A .jsonl, .csv or .tsv; - for standard output.")],
    search: Annotated[str, Option(help="Only those that hold all of these words.")] = "",
    job: OfJob = None,
    niche: InNiche = None,
    label: WithLabel = None,
    batch: OfBatch = None,
) -> None:
    """Write the cases as a task file, which learn and run read."""
    wanted = CaseFilter(search=search, job=job, niche=niche, label=label, batch=batch)
    check_target(file)
    found = consult(lambda client: _matching(client, wanted, None))[0][::-1]
    if not found:
        raise UserError("No case matches, so nothing was written.")
    write_cases(file, list(zip(_names(found), found, strict=True)))
    say(f"Cases written: {len(found):,}.", console=aside if str(file) == "-" else out)


def _rename(
    old: Sequence[str], new: str, job: str | None, niche: str | None, as_json: bool, *, merge: bool
) -> None:
    change = validated(
        LabelChange, {"old": old, "new": new, "job": job, "niche": niche, "merge": merge}
    )
    done = consult(lambda client: client.rename_labels(change))
    news = f"Cases in {done.niche} that now have the label {new}: {done.cases:,}."
    print_outcome(done, as_json, f"{news} To undo that: evomesh rollback {done.undo.name}")


async def _matching(
    client: Client, wanted: CaseFilter, limit: int | None
) -> tuple[list[CaseView], int]:
    """Returns the first cases that match, and how many match in all."""
    if wanted.batch is not None:
        wanted = wanted.replace(batch=await find_batch(client, wanted.batch))
    page = await client.cases(wanted := wanted.replace(limit=min(limit or PAGE, PAGE)))
    found = list(page.cases)
    while page.next is not None and (limit is None or len(found) < limit):
        page = await client.cases(wanted.replace(before=page.next))
        found += page.cases
    return found[:limit], page.total


def _names(cases: Sequence[CaseView]) -> list[str]:
    """Names each case by its id or, where cases share that, by its uid."""
    counts = Counter(case.id for case in cases)
    return [case.id if counts[case.id] == 1 else case.uid for case in cases]
