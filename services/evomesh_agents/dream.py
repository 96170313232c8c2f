"""CoDream's five phases, from one member's seat. The first member leads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from evomesh.llm.structured import Sentence
from evomesh.messages.agent import Dreaming, DreamResult, Note
from evomesh.messages.work import Team
from evomesh.structures.seat import Reply, Seat
from evomesh.text import CASE_CHARACTERS, clipped
from evomesh_agents.prompting import prompts

EVERYWHERE = "every kind of task"
PHASES = ("reflect", "contrast", "imagine", "debate", "crystallize")


class Reflection(BaseModel):
    reflection: Sentence


class Differences(BaseModel):
    differences: Annotated[list[Sentence], Field(json_schema_extra={"maxItems": 3})]


class Principle(BaseModel):
    principle: Sentence
    holds_for: Literal["this kind of task", "every kind of task"]


class Attack(BaseModel):
    attack: Sentence
    survives: bool


class Lesson(BaseModel):
    lesson: Sentence


@dataclass(frozen=True)
class Dream:
    seat: Seat
    team: Team
    work: Dreaming

    async def run(self) -> DreamResult | None:
        await self.reflect()
        if self.seat.me == self.seat.anchor:
            await self.contrast()
        await self.imagine()
        principles = await self.debate()
        return await self.crystallize(principles) if self.seat.me == self.seat.anchor else None

    async def reflect(self) -> None:
        graded, me = self.work.graded, self.seat.me
        own = graded.answered.attempts.get(me)
        said = own.reply if own else clipped(graded.answered.answer or "", CASE_CHARACTERS)
        attempt = prompts.render("dream/attempt", attempt=said, reward=graded.rewards[me])
        reply = await self._ask("reflect", [attempt], Reflection)
        text = f"{attempt}\nIts author says: {reply.reflection}" if reply else attempt
        await self.seat.send(Note(text=text), self.seat.anchor)

    async def contrast(self) -> None:
        worst_first = sorted(self.team, key=self.work.graded.rewards.__getitem__)
        attempts = [(await self.seat.receive(member)).text for member in worst_first]
        reply = await self._ask("contrast", attempts, Differences)
        found = list(dict.fromkeys(filter(None, reply.differences))) if reply else []
        dealt = found[: min(self.work.principles, len(self.team))]
        for member, difference in zip_longest(reversed(worst_first), dealt, fillvalue=""):
            await self.seat.send(Note(text=difference), member)

    async def imagine(self) -> None:
        difference, note = await self.seat.receive(self.seat.anchor), Note()
        shown = [f"What made the difference: {difference.text}"]
        if difference.text and (reply := await self._ask("imagine", shown, Principle)):
            note = Note(text=reply.principle, answer=reply.holds_for)
        await self.seat.send(note, *self.team)

    async def debate(self) -> dict[str, Note]:
        """Attacks the others' principles. The anchor gets a verdict on each, even an empty one."""
        principles = {author: await self.seat.receive(author) for author in self.team}
        for author, principle in principles.items():
            verdict, shown = Note(), [f"A principle: {principle.text}"]
            mine_to_attack = principle.text and (author != self.seat.me or len(self.team) == 1)
            if mine_to_attack and (reply := await self._ask("debate", shown, Attack)):
                verdict = Note(text=reply.attack or "No objection.", accepts=reply.survives)
            await self.seat.send(verdict, self.seat.anchor)
        return principles

    async def crystallize(self, principles: dict[str, Note]) -> DreamResult | None:
        survivors = {}
        for author, principle in principles.items():
            verdicts = [await self.seat.receive(critic) for critic in self.team]
            if principle.text and survives(verdicts):
                survivors[author] = principle
        shown = [f"A principle that survived: {principle.text}" for principle in survivors.values()]
        reply = await self._ask("crystallize", shown, Lesson) if survivors else None
        if reply is None or is_echo(reply.lesson, self.seat.form.choices):
            return None
        everywhere = all(principle.answer == EVERYWHERE for principle in survivors.values())
        return DreamResult(
            lesson=reply.lesson, everywhere=everywhere, authors=(self.seat.me, *survivors)
        )

    async def _ask(self, phase: str, shown: Sequence[str], reply: type[Reply]) -> Reply | None:
        outcome = prompts.render("dream/outcome", graded=self.work.graded)
        request = prompts.render(f"dream/{phase}", count=self.work.principles)
        return await self.seat.ask(request, [outcome, *shown], reply)


def survives(verdicts: Sequence[Note]) -> bool:
    """Tells whether at least half of those who attacked a principle let it stand."""
    given = [verdict for verdict in verdicts if verdict.text]
    return bool(given) and 2 * sum(verdict.accepts for verdict in given) >= len(given)


def is_echo(lesson: str, choices: Sequence[str]) -> bool:
    """Tells whether a lesson only repeats a choice or the requests, as a small model's may."""
    requests = (prompts.render(f"dream/{phase}", count="") for phase in PHASES)
    return _words(lesson) <= _words(" ".join((*requests, *choices, "a principle that survived")))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))
