"""A dream about like mistakes: one call edits the job's playbook, and a trial tests that."""

from collections.abc import Sequence

from evomesh.answers.spec.checks import FieldCheck
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.dreams import Cluster
from evomesh.messages.learning import Graded, Teaching
from evomesh.messages.memory import ExamCase
from evomesh.sessions.exam import ExamAttempt
from evomesh.text import TEXT_CHARACTERS, clipped
from evomesh_codream.dreamer import Dreamer, prompts
from evomesh_codream.playbook import Edit, FirstLine, edited
from evomesh_codream.trial import TRIAL_CALLS, Interrupted, is_settled, try_lesson

DREAM_CALLS = 2  # a dream's one call is about as long as two answers
LESSON_TOKENS = 40  # that a lesson adds to a prompt


def expected_tokens(graded: Graded) -> int:
    """Gives about what a dream and a whole trial take, from the size of this task's calls."""
    answered = graded.answered
    sizes = [attempt.tokens.total for attempt in answered.attempts.values()]
    return (DREAM_CALLS + TRIAL_CALLS) * (max(sizes, default=answered.tokens.total) + LESSON_TOKENS)


class ClusterDream:
    """Dreams in which one agent answers every case of the trial."""

    def __init__(self, dreamer: Dreamer, agent: str) -> None:
        self._dreamer, self._agent = dreamer, agent
        self._longest = 0  # of its answers, in tokens

    async def run(self, cluster: Cluster) -> Teaching | None:
        """Gives the edited playbook with its trial, or None if the dream came to nothing new."""
        dreamer, old = self._dreamer, cluster.playbook
        instruction = clipped(cluster.failures[0].spec.instruction or "", TEXT_CHARACTERS)
        request = prompts.render("dream", cluster=cluster, instruction=instruction)
        if not await dreamer.affords_dream(request):
            return None
        edit = await dreamer.ask(request, Edit if old.lines else FirstLine)
        if not (lines := edit and edited(old.lines, edit)) or is_settled(lines[-1], old.earlier):
            return None

        async def is_right(case: ExamCase, is_edited: bool) -> bool:
            shown = lines if is_edited else old.lines
            attempt = await self.attempt(case, shown, cluster.checks)
            if attempt.fault and not is_edited:  # with the edit, a garbled reply may be its doing
                raise Interrupted
            return bool(attempt.passed)

        first, *others = (mistake.grade for mistake in cluster.mistakes)
        return Teaching(
            grade=first,
            kind="playbook",
            text="\n".join(lines),
            authors=tuple(dict.fromkeys((dreamer.agent, *old.authors))),
            other_grades=tuple(sorted({*others, *old.grades, *old.failed_grades} - {first})),
            trial=await try_lesson(cluster, is_right),
        )

    async def attempt(
        self, case: ExamCase, lines: Sequence[str], checks: tuple[FieldCheck, ...]
    ) -> ExamAttempt:
        """Answers a case under this playbook, or raises Interrupted."""

        def amend(memory: PromptMemory) -> PromptMemory:
            return memory.replace(advice=(*lines, *memory.advice), checks=checks)

        if not await self._dreamer.affords(2 * self._longest or len(case.spec.prompt)):
            raise Interrupted
        attempt = await self._dreamer.exam.attempt(self._agent, case, amend=amend)
        if attempt:
            self._dreamer.tokens += attempt.tokens
            self._longest = max(self._longest, attempt.tokens)
        if attempt and attempt.fault and attempt.fault.kind != "malformed":
            raise Interrupted(attempt.error)
        if not attempt or attempt.passed is None:
            raise Interrupted("A case could not be asked or graded.")
        return attempt
