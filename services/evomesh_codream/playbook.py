"""An edit of a job's playbook: one new line, and at most two that go."""

from collections.abc import Sequence

from pydantic import BaseModel

from evomesh.llm.structured import Sentence

MOST_LINES = 12
MOST_CHARACTERS = 1500
MOST_DROPPED = 2


class FirstLine(BaseModel):
    cause: Sentence
    lesson: Sentence


class Edit(FirstLine):
    drop: list[Sentence] = []


def edited(lines: Sequence[str], edit: FirstLine) -> tuple[str, ...] | None:
    """Gives the new playbook, with the new line last, or None. The oldest lines make room."""
    held = [_words(line) for line in lines]
    if not _words(edit.lesson) or _words(edit.lesson) in held:
        return None
    unwanted = [_words(line) for line in edit.drop[:MOST_DROPPED]] if isinstance(edit, Edit) else []
    kept = [line for line in lines if _words(line) not in unwanted]
    kept.append(" ".join(edit.lesson.split()))
    while len(kept) > MOST_LINES or len("".join(kept)) > MOST_CHARACTERS:
        del kept[0]
    return tuple(kept)


def _words(line: str) -> list[str]:
    return line.casefold().removeprefix("- ").split()
