"""Asks a model to grade an answer."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

from pydantic import BaseModel

from evomesh.answers.spec.grade import Grade
from evomesh.errors import UserError
from evomesh.llm.client import ModelClient
from evomesh.llm.structured import reader_of, schema_of
from evomesh.llm.types import Call, Message, ModelError
from evomesh.prompts import Prompts

prompts = Prompts("evomesh_grader")

_REWARDS = {"correct": 1.0, "partly_correct": 0.5, "incorrect": 0.0}


class Judgement(BaseModel):
    reason: str
    verdict: Literal["correct", "partly_correct", "incorrect"]


async def ask_judge(
    answer: str, references: Sequence[str], question: str, judge: ModelClient | None
) -> Grade:
    if judge is None:
        raise UserError("The judge grader needs a model: name one in the settings.")
    # An answer cannot hold its own hash, so it cannot close the tag that quotes it.
    tag = f"answer-{sha256(answer.encode()).hexdigest()[:16]}"
    case = prompts.render("case", question=question, references=references, answer=answer, tag=tag)
    messages = [
        Message(role="system", content=prompts.render("judge")),
        Message(role="user", content=case),
    ]
    calls: list[Call] = []
    try:
        judgement = await judge.ask(
            messages, reader_of(Judgement), schema=schema_of(Judgement), calls=calls
        )
    except ModelError as error:
        raise UserError(f"The judge gave no grade: {error}") from error
    return Grade(
        reward=_REWARDS[judgement.verdict],
        detail=judgement.reason[:1000],
        tokens=judge.endpoint.billed([call.tokens for call in calls]),
    )
