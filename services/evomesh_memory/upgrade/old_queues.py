"""Reads what still waited in the queues of format 1, and deletes them."""

import contextlib
from dataclasses import dataclass
from typing import TypeVar

from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from evomesh.data import Data
from evomesh.format1.leftovers import FORMAT_1_STREAMS
from evomesh.messages.learning import FaultyAgent
from evomesh_memory.upgrade.records import (
    OldAnswered,
    OldFeedback,
    OldFinished,
    OldGraded,
    OldTeaching,
)

D = TypeVar("D", bound=Data)


@dataclass(frozen=True)
class Waiting:
    """The other queues held nothing that the tasks' records lack."""

    results: list[OldFinished]
    feedback: list[OldFeedback]
    faulty: list[FaultyAgent]
    unlearned: set[str]  # the keys of tasks whose grades were on their way


async def read_waiting(jetstream: JetStreamContext) -> Waiting:
    graded = [
        *await _read(jetstream, "learn_graded", OldGraded),
        *await _read(jetstream, "learn_credited", OldGraded),
        *(one.graded for one in await _read(jetstream, "learn_teach", OldTeaching)),
    ]
    answered = await _read(jetstream, "work_answered", OldAnswered)
    answered += [one.answered for one in graded if not one.frozen]
    return Waiting(
        results=await _read(jetstream, "work_finished", OldFinished),
        feedback=await _read(jetstream, "learn_verdict", OldFeedback),
        faulty=await _read(jetstream, "watch_recall", FaultyAgent),
        unlearned={one.brief.key for one in answered},
    )


async def delete_queues(jetstream: JetStreamContext) -> None:
    for stream in FORMAT_1_STREAMS:
        with contextlib.suppress(NotFoundError):
            await jetstream.delete_stream(stream)


async def _read(jetstream: JetStreamContext, stream: str, kind: type[D]) -> list[D]:
    found, after = list[D](), 0
    with contextlib.suppress(NotFoundError):  # there is no such stream, or no further message
        while True:
            message = await jetstream.get_msg(stream, after + 1, ">", next=True)
            found.append(kind.model_validate_json(message.data or b""))
            after = message.seq or 0
    return found
