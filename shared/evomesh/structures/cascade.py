"""The members answer in turn, and the anchor stops asking once it is sure."""

from collections.abc import Sequence

from evomesh.messages.agent import Note
from evomesh.structures.seat import Seat, Structure, through_anchor
from evomesh.structures.tally import decide, distinct, vote_groups

REQUEST = Note(text="Your answer is needed.")


async def cascade(seat: Seat) -> str | None:
    # Those who will be asked in any case do not wait for each other.
    at_once = min(map(len, seat.stops), default=2)
    if seat.me != seat.anchor:
        if seat.place < at_once or await seat.receive(seat.anchor) == REQUEST:
            await seat.send(await seat.solve(), seat.anchor)
        return None

    notes, waiting = [await seat.solve()], list(seat.others)
    while (answer := await _sure_answer(seat, distinct(notes))) is None and waiting:
        member = waiting.pop(0)
        if len(notes) >= at_once:
            await seat.send(REQUEST, member)
        notes.append(await seat.receive(member))
    await seat.send(Note(), *waiting)
    if answer is None:
        return await decide(seat, notes)
    seat.remark(f"Stops after {len(notes)} of {len(notes) + len(waiting)} members.")
    return answer


async def _sure_answer(seat: Seat, notes: Sequence[Note]) -> str | None:
    """Gives the answer if the members' records make it sure, or with no records if two agree."""
    groups = await vote_groups(notes, seat.form)
    if not seat.stops:
        return groups[0][0].answer if groups and len(groups[0]) > 1 else None
    first_like = {note.answer: notes.index(group[0]) for group in groups for note in group}
    agreement = "".join(str(first_like.get(note.answer, n)) for n, note in enumerate(notes))
    answers = [notes[place].answer for place in seat.stops.get(agreement, ())]
    # A member with no answer is passed over only when nobody is left to ask.
    trusted = answers if len(notes) > len(seat.others) else answers[:1]
    return next((answer for answer in trusted if answer is not None), None)


STRUCTURE = Structure(
    "cascade",
    "members answer in turn, until the answer is sure",
    ("first", "second", "third"),
    through_anchor,
    cascade,
)
