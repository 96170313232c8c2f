"""The anchor splits the task, the members solve the parts, the anchor joins them."""

from itertools import zip_longest
from typing import Annotated

from pydantic import BaseModel, Field

from evomesh.llm.structured import Sentence
from evomesh.messages.agent import Note
from evomesh.structures.seat import Seat, Structure, prompts, through_anchor


class Split(BaseModel):
    parts: Annotated[list[Sentence], Field(json_schema_extra={"maxItems": 3})]


async def decompose(seat: Seat) -> str | None:
    if seat.me != seat.anchor:
        part = await seat.receive(seat.anchor)
        await seat.send(await solve_part(seat, part.text), seat.anchor)
        return None

    split = await seat.ask(prompts.render("split", count=len(seat.others) + 1), [], Split)
    parts = [part for part in split.parts if part.strip()] if split else []
    theirs, mine = parts[: len(seat.others)], "\n".join(parts[len(seat.others) :])
    for member, text in zip_longest(seat.others, theirs, fillvalue=""):
        await seat.send(Note(text=text), member)
    my_solution = await solve_part(seat, mine)
    solutions = [await seat.receive(member) for member in seat.others[: len(theirs)]]
    shown = [
        f"Part: {text}\nSolution: {solution.text}"
        for text, solution in zip([*theirs, mine], [*solutions, my_solution], strict=True)
        if solution.text
    ]
    if not shown:
        seat.remark("No part was solved, so the anchor answers alone.")
        return (await seat.solve()).answer
    return (await seat.revise(prompts.render("join"), shown)).answer


async def solve_part(seat: Seat, part: str) -> Note:
    return await seat.write(prompts.render("part", part=part)) if part else Note()


STRUCTURE = Structure(
    "decompose",
    "the task is split, and the solved parts are joined",
    ("planner", "solver", "solver"),
    through_anchor,
    decompose,
)
