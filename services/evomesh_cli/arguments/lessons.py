"""Declares the subcommands of `evomesh lessons`, and their options."""

from typing import Annotated

import typer
from typer import Argument, Option

from evomesh_cli.arguments.options import AsJson, by_tenant, refuse_early_options

lessons_app = typer.Typer()

LessonId = Annotated[str, Argument(metavar="ID")]
Holder = Annotated[str | None, Option(help="Only what this agent holds.")]
InNiche = Annotated[str | None, Option(help="Only this niche's.")]
Experiences = Annotated[bool, Option("--experiences", help="Also the agents' own graded cases.")]
Rejected = Annotated[bool, Option("--rejected", help="Also those that did not pass their trials.")]
Limit = Annotated[int | None, Option(min=1, help="How many to show (20; all with --json).")]


@lessons_app.callback(invoke_without_command=True)
@by_tenant
def lessons(
    context: typer.Context,
    agent: Holder = None,
    niche: InNiche = None,
    experiences: Experiences = False,
    rejected: Rejected = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List what the pool has learned, with the source and record of each lesson."""
    if context.invoked_subcommand is None:
        search("", agent, niche, experiences, rejected, limit, as_json)
    else:
        refuse_early_options(context)


@lessons_app.command()
@by_tenant
def search(
    words: Annotated[str, Argument(help="Words of its text or its case, or its task's id.")],
    agent: Holder = None,
    niche: InNiche = None,
    experiences: Experiences = False,
    rejected: Rejected = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the lessons that hold all of these words."""
    from evomesh_cli.commands import lessons

    lessons.list_lessons(words, agent, niche, experiences, rejected, limit, as_json)


@lessons_app.command()
@by_tenant
def show(lesson_id: LessonId, as_json: AsJson = False) -> None:
    """Show one lesson in full, and who holds it."""
    from evomesh_cli.commands import lessons

    lessons.show_lesson(lesson_id, as_json)


@lessons_app.command()
@by_tenant
def add(
    text: str,
    niche: Annotated[str | None, Option(help="Where it holds; else in every niche.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give every agent a lesson of your own."""
    from evomesh_cli.commands import lessons

    lessons.add_lesson(text, niche, as_json)


@lessons_app.command()
@by_tenant
def delete(lesson_id: LessonId, as_json: AsJson = False) -> None:
    """Delete a lesson from every agent, and send the answers that drew on it to review."""
    from evomesh_cli.commands import lessons

    lessons.delete_lesson(lesson_id, as_json)


@lessons_app.command()
@by_tenant
def answers(lesson_id: LessonId, as_json: AsJson = False) -> None:
    """List the answers that drew on a lesson, even a deleted one."""
    from evomesh_cli.commands import lessons

    lessons.list_answers(lesson_id, as_json)
