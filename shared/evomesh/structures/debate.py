"""Independent answers, then rounds in which each member reads the others and revises."""

from evomesh.structures.seat import Seat, Structure, all_pairs, prompts
from evomesh.structures.tally import decide, vote_groups


async def debate(seat: Seat) -> str | None:
    mine = await seat.solve()
    for _ in range(seat.rounds):
        await seat.send(mine, *seat.others)
        theirs = [await seat.receive(debater) for debater in seat.others]
        groups = await vote_groups([mine, *theirs], seat.form)
        if len(groups) <= 1:
            return await decide(seat, [mine, *theirs]) if seat.me == seat.anchor else None
        shown = [f"Your answer:\n{mine.text}"] if mine.text else []
        shown += [f"A teammate's answer:\n{note.text}" for note in theirs if note.text]
        revised = await seat.revise(prompts.render("debate"), shown)
        mine = mine if revised.answer is None else revised

    if seat.me != seat.anchor:
        await seat.send(mine, seat.anchor)
        return None
    seat.remark(f"The debate ends at the cap on rounds ({seat.rounds}).")
    return await decide(seat, [mine, *[await seat.receive(debater) for debater in seat.others]])


STRUCTURE = Structure(
    "debate",
    "three answer, read each other, and revise",
    ("debater", "debater", "debater"),
    all_pairs,
    debate,
)
