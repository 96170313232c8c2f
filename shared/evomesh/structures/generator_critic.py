"""The anchor drafts, the others criticise, the anchor revises."""

from pydantic import BaseModel

from evomesh.llm.structured import Sentence
from evomesh.messages.agent import Note
from evomesh.structures.seat import Seat, Structure, prompts, through_anchor


class Review(BaseModel):
    critique: Sentence
    accept: bool


async def generate_and_criticise(seat: Seat) -> str | None:
    if seat.me != seat.anchor:
        await criticise(seat)
        return None
    draft = await seat.solve()
    for _ in range(seat.rounds):
        if draft.answer is None:
            break
        await seat.send(draft, *seat.others)
        reviews = [await seat.receive(critic) for critic in seat.others]
        objections = [f"A critic says:\n{r.text}" for r in reviews if r.text and not r.accepts]
        if objections:
            shown = [f"Your draft:\n{draft.text}", *objections]
            revised = await seat.revise(prompts.render("redraft"), shown)
            draft = draft if revised.answer is None else revised
        elif any(review.accepts for review in reviews):
            seat.remark("The critics accept the draft.")
            break
        else:
            seat.remark("No critic gave a usable review.")
    else:
        seat.remark(f"The draft stands at the cap on rounds ({seat.rounds}), unaccepted.")
        return draft.answer
    await seat.send(Note(), *seat.others)  # no more drafts are coming
    return draft.answer


async def criticise(seat: Seat) -> None:
    for _ in range(seat.rounds):
        draft = await seat.receive(seat.anchor)
        if draft.answer is None:
            return
        review = await seat.ask(prompts.render("review"), [f"A draft:\n{draft.text}"], Review)
        note = Note(text=review.critique.strip(), accepts=review.accept) if review else Note()
        await seat.send(note, seat.anchor)


STRUCTURE = Structure(
    "generator-critic",
    "one drafts, two criticise, and the draft is revised",
    ("generator", "critic", "critic"),
    through_anchor,
    generate_and_criticise,
)
