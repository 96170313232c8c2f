"""Gives each task of format 1 one case, whichever lessons, snapshots and records tell of it."""

from collections.abc import Iterable

from evomesh.format1.archive import OldLesson
from evomesh.text import clipped, sha256_hex

ORIGIN_DIGITS = 12
BANK_CHARACTERS = 600  # as much of a prompt as LeadLearn kept


def origin_of(lesson_id: str) -> str:
    """Gives the digest of the task, with which the ids of all its lessons began."""
    return lesson_id[1 : 1 + ORIGIN_DIGITS]


def origin_of_task(task_id: str, instruction: str | None, prompt: str) -> str:
    return sha256_hex(f"{task_id}\n{instruction}\n{prompt}")[:ORIGIN_DIGITS]


class CaseUids:
    def __init__(self) -> None:
        self._by_origin: dict[str, str] = {}
        self._by_text: dict[tuple[str | None, str], str] = {}

    def note_lessons(self, lessons: Iterable[OldLesson]) -> None:
        """A case keeps the id under which it was listed."""
        for lesson in sorted(lessons, key=lambda lesson: lesson.id):
            origin = origin_of(lesson.id)
            if lesson.is_bare_case:
                self._by_origin.setdefault(origin, lesson.id[1:])
            if lesson.case:
                self.note_task(lesson.source.task, lesson.case.prompt, origin)

    def note_task(self, task_id: str | None, prompt: str, origin: str) -> None:
        self._by_text.setdefault((task_id, clipped(prompt, BANK_CHARACTERS)), origin)

    def of_origin(self, origin: str) -> str:
        return self._by_origin.setdefault(origin, f"{origin}0000")

    def of_precedent(self, task_id: str | None, prompt: str) -> str:
        """LeadLearn kept no instruction, so its records are matched by the id and the prompt."""
        guess = origin_of_task(task_id or "", None, prompt)
        return self.of_origin(self._by_text.get((task_id, prompt), guess))
