"""Lists the answers that wait for a person."""

from typing import Annotated

from typer import Option

from evomesh.api.review import QueueFilter, TaskDetails
from evomesh.text import clipped
from evomesh_cli.options import AsJson, InNiche, OfJob, by_tenant
from evomesh_cli.output.terminal import aside, print_json, print_table, say
from evomesh_launcher.attach import consult

SHOWN_CHARACTERS = 120


@by_tenant
def review(
    job: OfJob = None,
    niche: InNiche = None,
    limit: Annotated[int, Option(min=1, max=100, help="The most to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    queue = consult(
        lambda client: client.review_queue(QueueFilter(job=job, niche=niche, limit=limit))
    )
    if as_json:
        print_json(queue)
    elif queue.tasks:
        print_table(("id", "task", "answer", "confidence"), list(map(_row, queue.tasks)))
        niche = queue.tasks[0].result.niche if job else niche
        waiting = sum(n for name, n in queue.waiting.items() if niche in (None, name))
        say(
            f"Waiting: {waiting}. Confirm or correct an answer with `evomesh feedback`.",
            console=aside,
        )
    else:
        say("No answer waits for review.")


def _row(task: TaskDetails) -> tuple[str, ...]:
    result = task.result
    chance = "unknown" if result.confidence is None else f"{result.confidence:.2f}"
    texts = (clipped(text, SHOWN_CHARACTERS) for text in (task.prompt, result.answer or ""))
    return result.id, *texts, chance + ("" if result.needs_review else ", an audit")
