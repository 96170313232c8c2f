"""Turns several members' answers into one, by the notion of sameness that grading uses."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, create_model

from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.spec.form import AnswerForm
from evomesh.kinds.answers import same_answer
from evomesh.kinds.registry import kind_of
from evomesh.messages.agent import Note
from evomesh.structures.seat import Seat, prompts


async def vote_groups(notes: Sequence[Note], form: AnswerForm) -> list[list[Note]]:
    """Groups the notes that have an answer by it: the largest group first, then as given."""
    found: dict[str, list[Note]] = {}
    for note in notes:
        if note.answer is not None:
            like = [one for one, (first, *_) in found.items() if await agree(first, note, form)]
            found.setdefault(like[0] if like else note.answer, []).append(note)
    return sorted(found.values(), key=len, reverse=True)


async def agree(a: Note, b: Note, form: AnswerForm) -> bool:
    """Goes by the values that the task's check gave them, or else by the answers themselves."""
    if a.answer is None or b.answer is None or a.proposes or b.proposes:
        return False
    if a.check and b.check and a.check.value and b.check.value:
        return a.check.value == b.check.value
    return await same_answer(a.answer, b.answer, form)


def distinct(notes: Sequence[Note]) -> list[Note]:
    """Makes an abstainer of each member that only repeats an identical call's answer.

    So is one whose answer fails its check, if another's passes.
    """
    if any(note.check and note.check.passed for note in notes):
        notes = [Note() if note.check and note.check.failed else note for note in notes]
    said = [(note.witness, note.answer) for note in notes]
    return [
        Note() if note.witness and said[index] in said[:index] else note
        for index, note in enumerate(notes)
    ]


async def decide(seat: Seat, notes: Sequence[Note]) -> str | None:
    """Gives the majority's answer. With none, as is usual for code and prose, the anchor picks."""
    notes = distinct(notes)
    groups = await vote_groups(notes, seat.form)
    if not groups:
        return None
    votes = sum(map(len, groups))
    if 2 * len(groups[0]) > votes:
        seat.remark(f"{len(groups[0])} of {votes} answers agree.")
        return groups[0][0].answer
    merged = [_merged(notes, group[0], seat.form) for group in groups]
    if merged[0] and len(set(merged)) == 1:
        seat.remark("No whole answer has a majority, but each field has.")
        return merged[0]
    shown = [f"Candidate {n}:\n{group[0].text}" for n, group in enumerate(groups, start=1)]
    pick = await seat.ask(
        prompts.render("pick", count=len(groups)), shown, _pick_among(len(groups))
    )
    best: int = pick.model_dump()["best"] if pick else 1
    seat.remark(f"No majority, so the anchor picks candidate {best}.")
    if merged[best - 1]:
        seat.remark("The pick settles only the fields that have no majority.")
    return merged[best - 1] or groups[best - 1][0].answer


def _merged(notes: Sequence[Note], favourite: Note, form: AnswerForm) -> str | None:
    """Merges the answers by each part's majority, if their kind can."""
    if not favourite.answer or any(n.proposes or calls_in(n.answer, form.tools) for n in notes):
        return None
    answers = [note.answer for note in notes if note.answer is not None]
    return kind_of(form).merge(answers, favourite.answer)


@cache
def _pick_among(count: int) -> type[BaseModel]:
    numbers: Any = Literal[tuple(range(1, count + 1))]
    return create_model("Pick", best=(numbers, ...))
