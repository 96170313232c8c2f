"""Whether memory answers alone, which value each part gets, and the chance that it is right."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from math import prod

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, field_name
from evomesh.answers.spec.fitting import JsonPath
from evomesh.messages.assessment import WHOLE, Guess
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.confidence.calibration import LEAST_EVIDENCE, Calibration
from evomesh_memory.advisor.confidence.opinions import LEAST_OPINIONS, Opinion
from evomesh_memory.advisor.confidence.signals import (
    Support,
    TeamAnswer,
    answer_options,
    memory_options,
    together_options,
)

UNVOUCHED = 0.5  # the most confidence in an answer that the job's record says nothing about
DISPUTED = 0.85  # and in one that a witness, or a rival in the text, speaks against
LEAST_TO_ANSWER = 30  # fair grades, before memory answers alone or overrules a model
LEAST_LEAD = 2  # in graded disputes, with which it overrules one sooner, or in spite of a doubt
BINDING = ("changed", "lesson", "unusable")  # doubts that no record outweighs

Ranking = list[tuple[JsonValue, float]]  # a part's values and their chances, the chosen one first


@dataclass(frozen=True)
class Verdict:
    confidence: float | None = None
    parts: Mapping[FieldPath, Ranking] = field(default_factory=dict)  # those that memory weighed
    fields: Mapping[str, float] = field(default_factory=dict)

    @property
    def values(self) -> Values:
        return {part: ranking[0][0] for part, ranking in self.parts.items()}

    @property
    def runners_up(self) -> list[tuple[Values, float]]:
        """Lists the next likeliest answers, where an answer has one part."""
        [(part, ranking)] = self.parts.items() if len(self.parts) == 1 else [(WHOLE, [])]
        return [({part: value}, chance) for value, chance in ranking[1:] if len(self.fields) < 2]

    def vetoed(self, parts: Collection[JsonPath], most: float = UNVOUCHED) -> "Verdict":
        """Takes the trust from these parts, and so from the whole."""
        names = set(map(field_name, parts))
        fields = {n: min(p, most) if n in names else p for n, p in self.fields.items()}
        whole = self.confidence and min(self.confidence, most if parts else 1)
        return replace(self, confidence=whole, fields=fields)


def rank(guess: Guess, part: FieldPath, calibration: Calibration) -> Ranking:
    """Ranks the learners' candidates for a part."""
    values, options = memory_options(guess, part)
    return _ranked(values, calibration.memory.chances(options))


def may_answer(guess: Guess, part: FieldPath, calibration: Calibration) -> bool:
    if any(one.rivals for one in guess.proposals if one.part == part):
        return False
    has_record = calibration.fair >= LEAST_TO_ANSWER or is_proven(guess, part, calibration)
    return has_record and part in guess.parts and not guess.doubt_of(part)


def is_proven(guess: Guess, part: FieldPath, calibration: Calibration) -> bool:
    """Tells whether the likeliest value is that of a program whose own record will do."""
    proven = (one for one in guess.proposals if one.part == part and one.is_proven)
    return any(one.candidates[0].value == rank(guess, part, calibration)[0][0] for one in proven)


def is_sure(guess: Guess, calibration: Calibration, thrift: float) -> bool:
    """Tells whether a model would add less accuracy than the user gives up to save a call."""
    if not (guess.is_complete and all(may_answer(guess, p, calibration) for p in guess.parts)):
        return False
    chance = prod(rank(guess, part, calibration)[0][1] for part in guess.parts)
    are_proven = all(is_proven(guess, part, calibration) for part in guess.parts)
    return chance > UNVOUCHED and (0 if are_proven else calibration.gain(chance)) < thrift


def judge(guess: Guess, team: TeamAnswer | None, calibration: Calibration) -> Verdict:
    """Picks each part's value, with the confidence. `team` is None if memory answers alone."""
    if any(one.rivals for one in guess.proposals):
        return _judge_rivals(guess, team, calibration)
    if team is None:
        return _of_parts({part: rank(guess, part, calibration) for part in guess.parts})
    theirs = _judge_team(guess, team, calibration)
    if not (guess.parts and team.values):
        return theirs
    own = _of_parts({part: _weigh(guess, part, team, calibration) for part in guess.parts})
    if calibration.fair < LEAST_EVIDENCE:
        differs = any(team.values.get(part) != value for part, value in own.values.items())
        return Verdict(parts={p: one[:1] for p, one in own.parts.items()}) if differs else theirs
    whole = own.confidence
    # Only the team's record speaks for the other parts, and for leaving them out.
    if not (guess.is_complete and team.values.keys() <= own.parts.keys()):
        whole = theirs.confidence and min(theirs.confidence, whole or 0)
    return Verdict(whole, own.parts, {**theirs.fields, **own.fields})


def _of_parts(parts: Mapping[FieldPath, Ranking]) -> Verdict:
    chances = {part: ranking[0][1] for part, ranking in parts.items()}
    fields = {field_name(part): one for part, one in chances.items() if part != WHOLE}
    return Verdict(prod(chances.values()), parts, fields)


def opinion_on(
    guess: Guess, part: FieldPath, team: TeamAnswer, calibration: Calibration
) -> Opinion | None:
    """Sets a team's label against memory's chances, if those can be relied on."""
    doubt, is_label = guess.doubt_of(part), part in team.labelled and part in team.values
    if not is_label or doubt in BINDING or calibration.fair < LEAST_TO_ANSWER:
        return None
    values, options = memory_options(guess, part)
    *chances, rest = calibration.memory.chances(options)
    others = max(team.labelled[part] - len(values), 0)
    if team.values[part] not in values:
        values, each = [*values, team.values[part]], rest / max(others, 1)
        chances, rest, others = [*chances, each], rest - each, max(others - 1, 0)
    said, models = team.values[part], frozenset(team.support.backers)
    labels = said if isinstance(said, list) else [said]
    hints = [choice for one in guess.proposals if one.part == part for choice in one.hints]
    return Opinion(part, labels, models, [*chances, rest], others, values.index(said), doubt, hints)


def _weigh(guess: Guess, part: FieldPath, team: TeamAnswer, calibration: Calibration) -> Ranking:
    values, options = memory_options(guess, part)
    alone, doubt = calibration.memory.chances(options), guess.doubt_of(part)
    (own, sureness), theirs = _ranked(values, alone)[0], team.values.get(part)
    values, options = together_options(guess, part, values, alone, team)
    chances, heard = calibration.together.chances(options), 0
    if opinion := opinion_on(guess, part, team, calibration):
        heard = calibration.opinions.heard[opinion.witness]
        share = min(heard / LEAST_OPINIONS, 1) * calibration.ungraded_share
        ungraded = chain(calibration.opinions.chances(opinion)[:-1], repeat(0))
        chances = [(1 - share) * a + share * b for a, b in zip(chances, ungraded, strict=False)]
    ranking = _ranked(values, chances)
    has_record = heard >= LEAST_OPINIONS or calibration.lead[bool(doubt)] >= LEAST_LEAD
    may_overrule = may_answer(guess, part, calibration) or (has_record and doubt not in BINDING)
    value, chance = next(p for p in ranking if p[0] == theirs or (p[0] == own and may_overrule))
    if calibration.fair < LEAST_TO_ANSWER and part in team.labelled and doubt not in BINDING:
        # So few grades can tell the better witness, and no more.
        value, chance = next(
            p for p in ranking if p[0] == (own if calibration.lead.total() > 0 else theirs)
        )
    is_stated = sureness > UNVOUCHED if part in team.labelled else doubt and value == own
    if own != theirs and is_stated and doubt not in BINDING:
        chance = min(chance, DISPUTED)
    # After a change of rule, a model that agrees may only be repeating the old cases.
    if guess.is_foreign or (doubt == "changed" and value == own):
        chance = min(chance, UNVOUCHED)
    return [(value, chance), *(pair for pair in ranking if pair[0] != value)]


def _judge_rivals(guess: Guess, team: TeamAnswer | None, calibration: Calibration) -> Verdict:
    """Doubts a value if the team took one of its rivals, and trusts it only if the team agrees."""
    theirs, proposals, disputed = team.values if team else {}, [], []
    for one in guess.proposals:
        value, doubt = theirs.get(one.part), one.doubt
        if one.rivals and (team is None or value != one.candidates[0].value):
            disputed.append(one.part)
            is_quote = isinstance(value, str)  # a number does not show which words it came from
            if any(word in str(value) for word in one.rivals) if is_quote else value is not None:
                doubt = doubt or "unlike"
        proposals.append(one.replace(rivals=(), doubt=doubt))
    verdict = judge(guess.replace(proposals=tuple(proposals)), team, calibration)
    return verdict.vetoed(disputed, DISPUTED)


def _judge_team(guess: Guess, team: TeamAnswer, calibration: Calibration) -> Verdict:
    if calibration.fair_answers < LEAST_EVIDENCE:
        return Verdict()

    def options(support: Support) -> list[dict[str, float]]:
        return answer_options(support, guess.nearest, team.length)

    most = UNVOUCHED if guess.is_foreign else 1
    weighed = team.fields if calibration.fields.observations else {}
    chances = {one: calibration.fields.chances(options(one))[0] for one in set(weighed.values())}
    fields = {name: min(chances[support], most) for name, support in weighed.items()}
    whole = calibration.answer.chances(options(team.support))[0]
    return Verdict(min(whole, most, *fields.values()), fields=fields)


def _ranked(values: list[JsonValue], chances: list[float]) -> Ranking:
    return sorted(zip(values, chances, strict=False), key=lambda pair: -pair[1])
