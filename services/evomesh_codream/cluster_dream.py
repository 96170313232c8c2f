"""The default preset's dream: one call makes a lesson of like mistakes, and a trial tests it."""

from pydantic import BaseModel

from evomesh.bus import subjects
from evomesh.llm.structured import Sentence
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.dreams import Cluster, ClusterQuery
from evomesh.messages.learning import Graded, Teaching
from evomesh.messages.memory import ExamCase
from evomesh.prompts import Prompts
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.sessions.exam import Exam
from evomesh.storage.token_budget import Budget
from evomesh.text import TEXT_CHARACTERS, clipped
from evomesh_codream.trial import TRIAL_CALLS, Interrupted, is_settled, try_lesson

DREAM_CALLS = 2  # a dream's one call is about as long as two answers
LESSON_TOKENS = 40  # that a lesson adds to a prompt

prompts = Prompts("evomesh_codream")


class Dreamt(BaseModel):
    cause: Sentence
    lesson: Sentence


def expected_tokens(graded: Graded) -> int:
    """Gives about what a dream and a whole trial take, from the size of this task's calls."""
    answered = graded.answered
    sizes = [attempt.tokens.total for attempt in answered.attempts.values()]
    return (DREAM_CALLS + TRIAL_CALLS) * (max(sizes, default=answered.tokens.total) + LESSON_TOKENS)


class ClusterDream:
    """One dream, in which one agent answers every case of the trial."""

    def __init__(
        self, service: Service, dispatcher: SessionDispatcher, budget: Budget, agent: str
    ) -> None:
        self.tokens = 0
        self._bus = service.bus
        self._model = service.settings.codream.model
        self._dispatcher = dispatcher
        self._budget = budget
        self._exam = Exam(service.bus, dispatcher, budget, urgent=False)
        self._agent = agent

    async def gather(self, graded: Graded) -> Cluster | None:
        """Gives None until there are mistakes enough, and cases enough for a trial."""
        query = ClusterQuery(grade=graded.grade, agent=self._agent)
        return next(iter((await self._bus.ask(subjects.CLUSTER, query, seconds=60)).items), None)

    async def run(self, graded: Graded, cluster: Cluster) -> Teaching | None:
        """Gives the lesson with its trial, or None if the dream came to nothing new."""
        instruction = clipped(graded.answered.spec.instruction or "", TEXT_CHARACTERS)
        request = prompts.render("dream", cluster=cluster, instruction=instruction)
        reply, tokens = await self._dispatcher.consult(
            self._agent, request, Dreamt, model=self._model
        )
        await self._budget.charge(tokens)
        self.tokens += tokens.total
        if reply is None or not (text := reply.lesson) or is_settled(text, cluster.earlier):
            return None
        trial = await try_lesson(
            cluster, lambda case, shown: self._is_right(cluster, case, (text,) if shown else ())
        )
        return Teaching(
            grade=graded.grade,
            kind="principle",
            text=text,
            authors=(self._agent,),
            other_grades=tuple(m.grade for m in cluster.mistakes if m.grade != graded.grade),
            trial=trial,
        )

    async def _is_right(self, cluster: Cluster, case: ExamCase, lesson: tuple[str, ...]) -> bool:
        def amend(memory: PromptMemory) -> PromptMemory:
            return memory.replace(advice=(*lesson, *memory.advice), checks=cluster.checks)

        if not await self._budget.allows():
            raise Interrupted
        attempt = await self._exam.attempt(self._agent, case, amend=amend)
        self.tokens += attempt.tokens if attempt else 0
        if not attempt or attempt.passed is None:
            raise Interrupted
        # A garbled reply may be the lesson's doing. Any other fault leaves it untried.
        if attempt.fault and not (lesson and attempt.fault.kind == "malformed"):
            raise Interrupted
        return attempt.passed
