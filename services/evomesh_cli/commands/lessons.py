"""Carries out `lessons`, `export` and `import`."""

import time
from pathlib import Path

from evomesh.api.lessons import LessonView
from evomesh.api.review import FoundTask, TaskFilter
from evomesh.client import Client
from evomesh.export_formats import read_export
from evomesh.identities import SERVICES
from evomesh.local_files.cache_dir import announce
from evomesh.text import clipped
from evomesh_cli.output.terminal import print_json, print_outcome, print_table, say
from evomesh_cli.output.whole_files import read_whole, write_whole
from evomesh_launcher.attach import consult


def list_lessons(
    search: str,
    agent: str | None,
    niche: str | None,
    experiences: bool,
    rejected: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    stored = consult(
        lambda client: client.lessons(search, agent, niche, experiences=experiences, rejected=True)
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


def show_lesson(lesson_id: str, as_json: bool) -> None:
    lesson = consult(lambda client: client.lesson(lesson_id))
    if as_json:
        print_json(lesson)
    else:
        _print_lesson(lesson, 10_000)
        say(f"  holders {', '.join(lesson.holders)}")


def add_lesson(text: str, niche: str | None, as_json: bool) -> None:
    async def add(client: Client) -> LessonView:
        if niche and not any(niche in agent.competence for agent in await client.agents()):
            announce(f"No graded task has been in the niche {niche!r} yet.")
        return await client.add_lesson(text, niche)

    lesson = consult(add)
    print_outcome(
        lesson, as_json, f"Added {lesson.id} to the memories of {len(lesson.holders)} agents."
    )


def delete_lesson(lesson_id: str, as_json: bool) -> None:
    gone = consult(lambda client: client.delete_lesson(lesson_id))
    readers = f"`evomesh lessons answers {lesson_id}` lists the answers that drew on it."
    print_outcome(gone, as_json, f"Deleted from every agent: {', '.join(gone)}.\n{readers}")


def list_answers(lesson_id: str, as_json: bool) -> None:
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

    found = consult(read)
    if as_json:
        print_json(found)
    else:
        print_table(("task", "prompt", "answer", "standing"), map(row, found))


def export(file: Path) -> None:
    content = consult(Client.export)
    write_whole(
        file, content, "It holds no key, but it does hold prompts and answers of graded tasks."
    )


def import_(file: Path) -> None:
    read_export(content := read_whole(file))  # before any process starts
    agents = consult(lambda client: client.import_pool(content), SERVICES, new_home=True)
    say(f"Imported {sum(agent.state != 'retired' for agent in agents)} agents.")


def _print_lesson(lesson: LessonView, width: int) -> None:
    say(f"{lesson.id}  {lesson.kind} in {lesson.niche or 'every niche'}", "bold")
    if lesson.text:
        say(f"  says    {clipped(lesson.text, width)}")
    if case := lesson.case:
        say(f"  case    {clipped(case.prompt, width)}")
        say(f"  {'answer' if case.right else 'wrong '}  {clipped(case.answer, width)}")
    if lesson.trial:
        say(f"  trial   {lesson.trial}")
    source, record = lesson.source, lesson.record
    authors = source.given_by if source.comment else ", ".join(source.agents)
    origin = f"{'a comment on ' if source.comment else ''}task {source.task}"
    origin = ", by ".join(filter(None, (origin, authors))) if source.task else "the operator"
    say(f"  source  {origin}, {time.strftime('%Y-%m-%d %H:%M', time.localtime(source.time))}")
    earned = f", mean reward {record.earned / record.uses:.2f}" if record.uses else ""
    say(f"  record  held by {len(lesson.holders)}, used in {record.uses} tasks{earned}")
