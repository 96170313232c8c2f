"""Lists the answers that wait for a person."""

from evomesh.api.review import QueueFilter, ReviewQueue, TaskDetails
from evomesh.text import clipped
from evomesh_cli.output.terminal import aside, print_json, print_table, say
from evomesh_launcher.attach import reach_pool, settings_of_existing_pool
from evomesh_launcher.interrupts import run_until_stopped

SHOWN_CHARACTERS = 120


def review(niche: str | None, limit: int, as_json: bool) -> None:
    settings = settings_of_existing_pool()

    async def read() -> ReviewQueue:
        async with reach_pool(settings) as client:
            return await client.review_queue(QueueFilter(niche=niche, limit=limit))

    queue = run_until_stopped(read())
    if as_json:
        print_json(queue)
    elif queue.tasks:
        print_table(("id", "task", "answer", "confidence"), list(map(_row, queue.tasks)))
        waiting = sum(n for name, n in queue.waiting.items() if niche in (None, name))
        say(f"{waiting} wait. Confirm or correct one with `evomesh feedback`.", console=aside)
    else:
        say("No answer waits for review.")


def _row(task: TaskDetails) -> tuple[str, ...]:
    result = task.result
    chance = "unknown" if result.confidence is None else f"{result.confidence:.2f}"
    texts = (clipped(text, SHOWN_CHARACTERS) for text in (task.prompt, result.answer or ""))
    return result.id, *texts, chance + ("" if result.needs_review else ", an audit")
