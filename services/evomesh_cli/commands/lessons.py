"""Carries out `lessons`, `export` and `import`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evomesh.api.lessons import LessonView
from evomesh.api.review import FoundTask, TaskFilter
from evomesh.client import Client
from evomesh.export_formats import read_export
from evomesh.identities import SERVICES
from evomesh.local_files.cache_dir import announce
from evomesh.text import clipped
from evomesh_cli.options import AsJson, InNiche, Limit, OfJob, by_tenant, refuse_early_options
from evomesh_cli.output.terminal import print_json, print_listing, print_outcome, say, when
from evomesh_cli.output.whole_files import read_whole, write_whole
from evomesh_launcher.attach import consult

lessons_app = typer.Typer()
Holder = Annotated[str | None, Option(help="Only what this agent holds.")]
Experiences = Annotated[bool, Option("--experiences", help="Also the agents' own graded cases.")]
Rejected = Annotated[bool, Option("--rejected", help="Also those that did not pass their trials.")]
LessonId = Annotated[str, Argument(metavar="ID")]


@lessons_app.callback(invoke_without_command=True)
@by_tenant
def lessons(
    context: typer.Context,
    agent: Holder = None,
    job: OfJob = None,
    niche: InNiche = None,
    experiences: Experiences = False,
    rejected: Rejected = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        search("", agent, job, niche, experiences, rejected, limit, as_json)
    else:
        refuse_early_options(context)


@lessons_app.command()
@by_tenant
def search(
    words: Annotated[str, Argument(help="Words of its text or its case, or its task's id.")],
    agent: Holder = None,
    job: OfJob = None,
    niche: InNiche = None,
    experiences: Experiences = False,
    rejected: Rejected = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the lessons that hold all of these words."""
    stored = consult(
        lambda client: client.lessons(
            words, agent, niche, experiences=experiences, rejected=True, job=job
        )
    )
    found = [one for one in stored if rejected or one.trial is None or one.trial.passed]
    if as_json:
        print_json(found[:limit])
        return
    shown = found[: limit or 20]
    for lesson in shown:
        _print_lesson(lesson, 200)
    more = "" if len(shown) == len(found) else f"; these are the {len(shown)} most used"
    say(f"{len(found)} lessons{more}.", "dim")
    if hidden := len(stored) - len(found):
        say(f"--rejected adds the {hidden} that failed a trial.", "dim")


@lessons_app.command()
@by_tenant
def show(lesson_id: LessonId, as_json: AsJson = False) -> None:
    """Show one lesson in full, and who holds it."""
    lesson = consult(lambda client: client.lesson(lesson_id))
    if as_json:
        print_json(lesson)
    else:
        _print_lesson(lesson, 10_000)
        say(f"  holders {', '.join(lesson.holders)}")


@lessons_app.command()
@by_tenant
def add(
    text: str,
    niche: Annotated[str | None, Option(help="Where it holds; else in every niche.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give every agent a lesson of your own."""

    async def add(client: Client) -> LessonView:
        if niche and not any(niche in agent.competence for agent in await client.agents()):
            announce(f"No graded task has been in the niche {niche!r} yet.")
        return await client.add_lesson(text, niche)

    lesson = consult(add)
    print_outcome(
        lesson, as_json, f"Added {lesson.id} to the memories of {len(lesson.holders)} agents."
    )


@lessons_app.command()
@by_tenant
def delete(lesson_id: LessonId, as_json: AsJson = False) -> None:
    """Delete a lesson from every agent, and send the answers that drew on it to review."""
    gone = consult(lambda client: client.delete_lesson(lesson_id))
    readers = f"`evomesh lessons answers {lesson_id}` lists the answers that drew on it."
    print_outcome(gone, as_json, f"Deleted from every agent: {', '.join(gone)}.\n{readers}")


@lessons_app.command()
@by_tenant
def answers(lesson_id: LessonId, as_json: AsJson = False) -> None:
    """List the answers that drew on a lesson, even a deleted one."""

    async def read(client: Client) -> list[FoundTask]:
        wanted = TaskFilter(lesson=lesson_id, limit=200)
        pages = [await client.search(wanted)]
        while pages[-1].next:
            pages.append(await client.search(wanted.replace(before=pages[-1].next)))
        return [task for page in pages for task in page.tasks]

    def row(task: FoundTask) -> tuple[str, ...]:
        result = task.result
        standing = "needs review" if result.needs_review else "trusted"
        standing = standing if result.reward is None else f"reward {result.reward:.2g}"
        return result.id, clipped(task.prompt, 60), clipped(result.answer or "", 60), standing

    print_listing(consult(read), as_json, ("task", "prompt", "answer", "standing"), row)


@by_tenant
def export(
    file: Annotated[Path, Argument(help="Where to write it; - for standard output.")],
) -> None:
    caution = "It holds no key, but it does hold prompts and answers of graded tasks."
    write_whole(file, consult(Client.export), f"Wrote {file}. {caution}")


@by_tenant
def import_(file: Annotated[Path, Argument(help="An export; - for standard input.")]) -> None:
    read_export(content := read_whole(file))  # before any process starts
    agents = consult(lambda client: client.import_pool(content), SERVICES, new_home=True)
    say(f"Imported {sum(agent.state != 'retired' for agent in agents)} agents.")


def _print_lesson(lesson: LessonView, width: int) -> None:
    say(f"{lesson.id}  {lesson.kind} in {lesson.niche or 'every niche'}", "bold")
    if lesson.kind in ("program", "playbook"):
        for place, line in enumerate(clipped(lesson.text, 10 * width).splitlines()):
            say(f"  {'' if place else 'code' if lesson.kind == 'program' else 'says':8}{line}")
    elif lesson.text:
        say(f"  says    {clipped(lesson.text, width)}")
    if case := lesson.case:
        say(f"  case    {clipped(case.prompt, width)}")
        if case.steps:
            say(f"  steps   {clipped(case.steps, width)}")
        say(f"  {'answer' if case.right else 'wrong '}  {clipped(case.answer, width)}")
    if lesson.trial:
        say(f"  trial   {lesson.trial}")
    source, record = lesson.source, lesson.record
    authors = source.given_by if source.comment else ", ".join(source.agents)
    origin = f"{'a comment on ' if source.comment else ''}task {source.task}"
    origin = ", by ".join(filter(None, (origin, authors))) if source.task else "the operator"
    say(f"  source  {origin}, {when(source.time)}")
    earned = f", mean reward {record.earned / record.uses:.2f}" if record.uses else ""
    say(f"  record  held by {len(lesson.holders)}, used in {record.uses} tasks{earned}")
