"""Sends feedback, for one task or from a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evomesh.batch.ids import ambiguity, resolve_id, tasks_sharing
from evomesh.batch.names import batch_name
from evomesh.batch.runner import wait_for_learning
from evomesh.client import Client
from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import report_bad_rows
from evomesh.local_files.cache_dir import announce
from evomesh.task import Feedback, Result
from evomesh.validation import validated
from evomesh_cli.inputs.feedback_file import FeedbackFile, read_feedback
from evomesh_cli.options import AsJson, BatchName, ExactId, by_tenant
from evomesh_cli.output.terminal import aside, print_json, say
from evomesh_launcher.attach import reach_pool, settings_of_existing_pool
from evomesh_launcher.interrupts import run_until_stopped


@by_tenant
def feedback(
    task_id: Annotated[str | None, Argument(metavar="[ID]")] = None,
    reward: Annotated[float | None, Option(help="How good the answer was, from 0 to 1.")] = None,
    reference: Annotated[str | None, Option(help="The right answer.")] = None,
    comment: Annotated[str | None, Option(help="Why; the agents get to read it.")] = None,
    file: Annotated[
        Path | None,
        Option(help="For many tasks: columns id, and reference or reward; comment is optional."),
    ] = None,
    reference_column: Annotated[
        str | None, Option(help="The file's column of right answers.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(help="A column of the file that is not what its name suggests.")
    ] = None,
    sheet: Annotated[
        str | None, Option(help="Which sheet of a workbook, or list in a JSON file.")
    ] = None,
    decimal_mark: Annotated[str | None, Option(help="In the file's numbers: , or .")] = None,
    encoding: Annotated[
        str | None, Option(help="Of the file, such as cp1252. Detected otherwise.")
    ] = None,
    accounting: Annotated[
        bool, Option("--accounting", help="In the file's references, (40) and 40- are -40.")
    ] = False,
    skip_bad: Annotated[bool, Option("--skip-bad", help="Send the file's other rows.")] = False,
    batch: BatchName = None,
    exact: ExactId = False,
    as_json: AsJson = False,
) -> None:
    fields = {"reward": reward, "reference": reference, "comment": comment}
    layout = Layout(
        reference_column=reference_column,
        ignored=tuple(ignore or ()),
        sheet=sheet,
        decimal_mark=decimal_mark,
        encoding=encoding,
        accounting=accounting,
    )
    if task_id and not file:
        if skip_bad or batch or layout != Layout():
            raise UserError(
                "With a task's id, give only --reward, --reference and --comment; "
                "the options for reading a file need --file."
            )
        for_task(task_id, fields, exact, as_json)
    elif file and not task_id and set(fields.values()) == {None}:
        rows = read_feedback(file, layout)
        from_file(file, rows, batch, skip_bad=skip_bad, exact=exact, as_json=as_json)
    else:
        raise UserError("Give either a task's id with its feedback, or --file.")


def for_task(own_id: str, fields: Mapping[str, object], exact: bool, as_json: bool) -> None:
    given = validated(Feedback, fields)

    async def give() -> Result:
        async with reach_pool(settings_of_existing_pool()) as client:
            task_id = await resolve_id(client, own_id, exact=exact)
            await client.feedback(task_id, given)
            await _see_it_learned(client)
            return await client.result(task_id)

    result = run_until_stopped(give())
    if as_json:
        print_json(result)
    elif result.reward is not None:
        say(f"Task {result.id} has the reward {result.reward:g}.")
    if result.error:
        raise UserError(result.error)


def from_file(
    path: Path, file: FeedbackFile, batch: str | None, *, skip_bad: bool, exact: bool, as_json: bool
) -> None:
    """Checks a file's rows, and sends them in order: of two on one task, the later stands."""
    problems, name = dict(file.problems), batch_name(path, batch)

    def refuse_if_bad() -> None:
        if problems and not skip_bad:
            advice = "Nothing was sent; mend these rows, or pass --skip-bad."
            raise UserError(f"{report_bad_rows(path, problems)}\n{advice}")

    async def give() -> int:
        async with reach_pool(settings_of_existing_pool()) as client:
            sound = []
            for line, given in file.rows.items():
                try:
                    task_id = await _task_of_row(client, file, line, exact=exact or file.is_results)
                    await client.check_feedback(task_id, given.replace(id=task_id))
                    sound.append(given.replace(id=task_id, batch=name))
                except UserError as error:
                    problems[line] = str(error)
            refuse_if_bad()
            for feedback in sound:
                await client.feedback(str(feedback.id), feedback)
            await _see_it_learned(client)
            return len(sound)

    refuse_if_bad()  # before any process starts
    sent = run_until_stopped(give())
    if as_json:
        print_json({"sent": sent, "blank": file.blank, "bad": problems, "batch": name})
        return
    if problems:
        say(report_bad_rows(path, problems))
    say(f"Rows: {sent} sent, {file.blank} blank, {len(problems)} bad.")
    if sent:
        say(f"To undo that: evomesh rollback --batch {name}", "dim", aside)


async def _task_of_row(client: Client, file: FeedbackFile, line: int, *, exact: bool) -> str:
    """Finds the task that a row means. Its prompt, if it has one, tells tasks of one id apart."""
    wanted = str(file.rows[line].id)
    if not exact and (candidates := await tasks_sharing(client, wanted)):
        meant = [one for one, prompt in candidates.items() if file.has_prompt(line, prompt)]
        if len(meant) != 1:
            raise ambiguity(wanted, candidates)
        return meant[0]
    if file.prompts[line]:
        for stored in (await client.prompts([wanted])).values():
            file.check_prompt(line, stored.prompt)
    return wanted


async def _see_it_learned(client: Client) -> None:
    await wait_for_learning(client)
    if (await client.status()).frozen:
        announce("The pool is frozen: it keeps this feedback, and learns from it after a thaw.")
