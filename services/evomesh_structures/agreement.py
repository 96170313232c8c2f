"""What a task shows of its models before any grade: whether each agreed with the others."""

from collections import defaultdict
from collections.abc import Iterator

from evomesh.kinds.registry import kind_of
from evomesh.messages.agent import Note
from evomesh.messages.assessment import WHOLE, Assessment, Candidate, Guess
from evomesh.messages.monitoring import Agreement
from evomesh.messages.work import Answered
from evomesh.structures.tally import agree, vote_groups

CHOICES_PER_CANDIDATE = 8  # among many choices, memory's second and third guesses count too
WEIGHED = ("voting", "cascade")  # structures in which no member reads another


async def with_backers(answered: Answered, guess: Guess) -> Answered:
    """Begins the assessment, which memory completes as it ends the task."""
    spec, answer = answered.spec, answered.answer
    if answer is None or spec.drill:
        return answered
    notes = {m: Note(answer=own.answer, check=own.check) for m, own in answered.attempts.items()}
    final = next((note for note in notes.values() if note.answer == answer), Note(answer=answer))
    backers = [member for member, note in notes.items() if await agree(final, note, spec.form)]
    return answered.replace(assessment=Assessment(guess=guess, backers=tuple(backers)))


async def agreements(answered: Answered) -> dict[str, tuple[Agreement, ...]]:
    """Compares each model's first answer with memory's guess, and with the other models'."""
    if answered.spec.has_key:  # its grade will say more
        return {}
    by_model = defaultdict(list)
    for member in answered.plan.without_controls(answered.team):
        if (own := answered.attempts.get(member)) and own.answer is not None:
            by_model[own.model].append(Note(answer=own.answer, check=own.check))
    firsts = {model: notes[0] for model, notes in by_model.items()}
    form = answered.spec.form
    groups = await vote_groups(list(firsts.values()), form) if len(firsts) > 1 else []

    def of(note: Note) -> Iterator[Agreement]:
        if groups:
            agrees = any(len(group) > 1 and note in group for group in groups)
            luck = 1 - (1 - kind_of(form).luck) ** (len(firsts) - 1)
            yield Agreement(source="models", agrees=agrees, luck=luck)
        guess = answered.assessment.guess if answered.assessment else None
        whole = [one for one in guess.proposals if one.part == WHOLE] if guess else []
        if guess and whole and kind_of(form).labels and not (guess.doubt or guess.is_foreign):
            ranked = sorted(whole[0].candidates, key=_score_by_grades, reverse=True)
            count = len(form.choices) // CHOICES_PER_CANDIDATE if form.choices else len(ranked)
            likely = [one.value for one in ranked[: max(1, count)]]
            agrees = kind_of(form).split(note.answer or "").get(WHOLE) in likely
            yield Agreement(source="memory", agrees=agrees, luck=len(likely) * kind_of(form).luck)

    return {model: found for model, note in firsts.items() if (found := tuple(of(note)))}


def _score_by_grades(candidate: Candidate) -> float:
    """Leaves out the models' own ungraded answers, which a wrong model would fill."""
    return 2 * candidate.signals.get("kernel", 0) + candidate.signals.get("linear", 0)


def was_talked_over(answered: Answered) -> bool:
    """Tells whether members read each other, and the answer is not what each had first given."""
    backers = answered.assessment.backers if answered.assessment else ()
    talks = answered.path == "team" and answered.structure not in WEIGHED
    return talks and len(backers) < len(answered.attempts)


async def persuader(answered: Answered) -> str | None:
    """Names a member who alone talked the others out of an answer on which they agreed."""
    backers = answered.assessment.backers if answered.assessment else ()
    if len(backers) != 1 or not was_talked_over(answered):
        return None
    others = [Note(answer=own.answer) for m, own in answered.attempts.items() if m not in backers]
    groups = await vote_groups(others, answered.spec.form)
    return backers[0] if groups and len(groups[0]) > 1 else None
