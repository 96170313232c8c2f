"""Declares the commands that steer what the pool learns, and their options."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evomesh_cli.arguments.options import AsJson, BatchName, ExactId, by_tenant

control_app = typer.Typer()


@control_app.command()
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
    """Give a late reward or correction: for one task, or from a file."""
    from evomesh.errors import UserError
    from evomesh_cli.commands import feedback
    from evomesh_cli.inputs.feedback_file import read_feedback
    from evomesh_cli.inputs.layout import Layout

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
        feedback.for_task(task_id, fields, exact, as_json)
    elif file and not task_id and set(fields.values()) == {None}:
        rows = read_feedback(file, layout)
        feedback.from_file(file, rows, batch, skip_bad=skip_bad, exact=exact, as_json=as_json)
    else:
        raise UserError("Give either a task's id with its feedback, or --file.")


@control_app.command()
@by_tenant
def freeze(as_json: AsJson = False) -> None:
    """Go on using what the pool knows, and learn nothing."""
    from evomesh_cli.commands import control

    control.freeze(as_json)


@control_app.command()
@by_tenant
def thaw(as_json: AsJson = False) -> None:
    """Learn again, first from the feedback that came while frozen."""
    from evomesh_cli.commands import control

    control.thaw(as_json)


@control_app.command()
@by_tenant
def snapshot(
    name: Annotated[str | None, Argument(help="By default, the time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Keep what the pool knows now, to roll back to."""
    from evomesh_cli.commands import control

    control.snapshot(name, as_json)


@control_app.command()
@by_tenant
def snapshots(
    delete: Annotated[
        str | None, Option(metavar="NAME", help="Delete this snapshot. No case goes with it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the snapshots, or delete one."""
    from evomesh_cli.commands import control

    if delete is None:
        control.snapshots(as_json)
    else:
        control.delete_snapshot(delete, as_json)


@control_app.command()
@by_tenant
def batches(as_json: AsJson = False) -> None:
    """List the files of feedback and examples, each of which can be rolled back."""
    from evomesh_cli.commands import control

    control.batches(as_json)


@control_app.command()
@by_tenant
def rollback(
    name: Annotated[str | None, Argument(help="A snapshot's name.")] = None,
    batch: Annotated[
        str | None, Option(help="Undo only this file of feedback or examples, and keep the rest.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Return to what the pool knew at a snapshot, or undo one file. Either can be undone."""
    from evomesh_cli.commands import control

    if name is not None and batch is None:
        control.rollback(name, as_json)
    elif batch is not None and name is None:
        control.rollback_batch(batch, as_json)
    else:
        raise typer.BadParameter("give either a snapshot's name, or --batch.")


@control_app.command()
@by_tenant
def forget(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    tag: Annotated[list[str] | None, Option(help="Every task with this tag.")] = None,
    user: Annotated[list[str] | None, Option(help="Every task of this user.")] = None,
    exact: ExactId = False,
    as_json: AsJson = False,
) -> None:
    """Erase tasks for good, with all that was made from them."""
    from evomesh_cli.commands import control

    control.forget(ids or [], tag or [], user or [], exact, as_json)
