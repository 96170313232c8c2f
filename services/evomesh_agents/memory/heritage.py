"""What a fork, a merge or a departure does to memory."""

from collections.abc import Mapping

from pydantic import BaseModel

from evomesh.lessons import is_kind
from evomesh.llm.client import ModelClient
from evomesh.llm.structured import reader_of, schema_of
from evomesh.llm.types import Call, Message, ModelError
from evomesh.messages.admin import Receipt
from evomesh.records import Lesson, Operation
from evomesh.storage import tables
from evomesh.task import Tokens
from evomesh_agents.memory.store import Change, MemoryStore
from evomesh_agents.prompting import prompts

PAIRS_FOR_THE_MODEL = 10


class Duplicates(BaseModel):
    duplicates: list[int]


async def hand_down(
    memory: MemoryStore, models: Mapping[str, ModelClient], operation: Operation
) -> Receipt:
    heir, giver = operation.agent, operation.other
    calls: list[Call] = []
    left_out: set[str] = set()
    model = None
    if operation.operator == "merge" and giver:
        survivor = await tables.AGENTS.get(memory.redis, heir)
        model = models.get(survivor.model) if survivor else None
        left_out = await _duplicates(memory, model, heir, giver, calls)

    async def move(change: Change) -> None:
        shelves = change.shelves
        for niche in shelves.niches_of(giver) if giver else ():
            gift = [one for one in shelves.held(str(giver), niche) if one not in left_out]
            shelves.give(heir, niche, gift)
        if operation.operator == "genesis":  # its memory is empty, but for the operator's word
            for niche in shelves.niches():
                shelves.give(heir, niche, [i for i in shelves.all_in(niche) if is_kind(i, "added")])
        elif operation.operator != "fork":
            shelves.drop(lambda _: True, giver or heir)

    await memory.edit(None, move)
    tokens = sum((call.tokens for call in calls), Tokens())
    return Receipt(tokens=model.endpoint.billed(tokens) if model else tokens)


async def _duplicates(
    memory: MemoryStore, model: ModelClient | None, heir: str, giver: str, calls: list[Call]
) -> set[str]:
    """The giver's lessons that, by the heir's model, say what one of the heir's already says."""
    pairs = (await _close_pairs(memory, heir, giver))[:PAIRS_FOR_THE_MODEL]
    if not pairs or model is None:
        return set()
    question = [Message(role="user", content=prompts.render("duplicates", pairs=pairs))]
    try:
        found = await model.ask(
            question, reader_of(Duplicates), schema=schema_of(Duplicates), calls=calls
        )
    except ModelError:
        return set()  # keeping both loses nothing
    return {given.id for n, (given, _) in enumerate(pairs, start=1) if n in found.duplicates}


async def _close_pairs(memory: MemoryStore, heir: str, giver: str) -> list[tuple[Lesson, Lesson]]:
    buckets, pairs = await tables.BUCKETS.all(memory.redis), []
    for name, bucket in buckets.items():
        owner, niche = tables.bucket_owner(name)
        kept = buckets.get(tables.bucket_name(heir, niche))
        if owner != giver or kept is None:
            continue
        worded = [one for one in bucket.lessons if is_kind(one, "principle", "insight")]
        given = await tables.LESSONS.some(memory.redis, set(worded) - set(kept.lessons))
        for one, vector in sorted((await tables.LESSON_VECTORS.some(memory.redis, given)).items()):
            alike = (await memory.near_duplicates(vector, kept.lessons)).values()
            pairs += [(given[one], held) for held in alike if _same_answer(given[one], held)][:1]
    return pairs


def _same_answer(given: Lesson, held: Lesson) -> bool:
    """Both have words, and dropping one would lose no case."""
    return bool(held.text) and (given.case and given.case.answer) == (
        held.case and held.case.answer
    )
