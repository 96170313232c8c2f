"""Fits a job's models of confidence to its evidence, part by part."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.messages.assessment import WHOLE, Guess
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.confidence.audits import sample_weights
from evomesh_memory.advisor.confidence.logit import Logit, Observation, fit_logit
from evomesh_memory.advisor.confidence.opinions import Opinions
from evomesh_memory.advisor.confidence.signals import (
    ANSWER_PRIOR,
    TOGETHER_PRIOR,
    Options,
    TeamAnswer,
    answer_options,
    memory_options,
    together_options,
    with_parts,
)
from evomesh_memory.advisor.learners.learner import Learner

LEAST_EVIDENCE = 10  # fair grades, before there is a confidence
CAUTION = 60  # weights that were fitted to few grades are too sure, and are scaled down
UNFAIR_GRADES = 4  # corrections steady the weights too, up to this many for each fair grade
WORTH_OF_OPINIONS = 30  # in grades
OPTIMISM = 1  # about what asking adds, which wanes as grades come


@dataclass(frozen=True)
class GradedAnswer:
    """An answer that was made without its grade, and the grade."""

    guess: Guess | None  # None: it has yet to be made, by cross-validation
    team: TeamAnswer | None = None  # None: no model was asked
    right: bool = True  # the answer that was returned
    rejected: Values = field(default_factory=dict)  # its parts that are known to be wrong
    truth: tuple[Values, ...] = ()  # what is known of each right answer
    fields: Mapping[str, bool] = field(default_factory=dict)
    fair: bool = True  # it would have been graded whether it was right or wrong
    flagged: bool = False  # it was flagged for review
    is_loaded: bool = False  # it is an example, which the pool never answered
    time: float = 0

    def possible(self, part: FieldPath, values: Sequence[JsonValue]) -> list[bool]:
        """Tells which of a part's values may be right, and last whether an unlisted one may."""
        if known := [one[part] for one in self.truth if part in one]:
            listed = [value in known for value in values]
            return [*listed, not any(listed)]
        return [*(part not in self.rejected or v != self.rejected[part] for v in values), True]

    def graded_parts(self) -> list[FieldPath]:
        """Lists the parts that memory proposed values for, and that the grade tells of."""
        told = (*self.truth, self.rejected)
        return [p for p in (self.guess.parts if self.guess else ()) if any(p in t for t in told)]


@dataclass(frozen=True)
class Calibration:
    memory: Logit  # the learners' candidates for a part
    together: Logit  # those and the members' values
    answer: Logit  # a team's answer, by its backers alone
    fields: Logit  # and one field of it
    fair: int  # how many fair grades stand behind the first two
    fair_answers: int  # and behind the other two
    repairs: tuple[Sequence[float], Sequence[float]]  # a curve, in the terms of Learner.repairs
    # How many more graded disputes memory has won than lost, by whether it had a doubt.
    lead: Counter[bool] = field(default_factory=Counter)
    opinions: Opinions = field(default_factory=Opinions)

    def gain(self, chance: float) -> float:
        """Gives the accuracy that asking a team would add, where memory has this chance alone."""
        benefit_of_doubt = OPTIMISM / max(self.fair, 1) ** 0.5
        repaired = min(1, float(np.interp(chance, *self.repairs)) + benefit_of_doubt)
        by_opinions = self.ungraded_share * (self.opinions.best_accuracy(chance) - chance)
        return max((1 - chance) * repaired, by_opinions)

    @property
    def ungraded_share(self) -> float:
        """Gives the weight of `opinions`, which wanes as the models are graded."""
        return 1 / (1 + self.together.observations / WORTH_OF_OPINIONS)


Weighted = Sequence[tuple[GradedAnswer, Guess, float]]
Asked = list[tuple[list[float], Options]]  # for each part: memory's chances, and all the options


def calibrate(evidence: Sequence[GradedAnswer], learners: Sequence[Learner] = ()) -> Calibration:
    from evomesh_memory.scientific import IsotonicRegression

    strata = [(one.right, one.flagged, one.is_loaded) for one in evidence]
    weights = sample_weights(strata, [one.fair for one in evidence])
    weighted = [(e, e.guess, w) for e, w in zip(evidence, weights, strict=True) if e.guess]
    memory = _fit_memory(weighted, learners)
    together, consulted, lead = _fit_together(weighted, memory)
    points = [point for one in learners for point in one.repairs] or list(Learner.repairs)
    points += _repairs(consulted, together)
    curve = IsotonicRegression(increasing=False, y_max=1).fit(*np.array(points).T)
    fair_parts = [len(one.graded_parts()) for one, _, _ in weighted if one.fair]
    grades = min(memory.observations, UNFAIR_GRADES * sum(fair_parts))
    caution = (1 + CAUTION / max(grades, LEAST_EVIDENCE)) ** -0.5
    by_teams = [(e, guess, w) for e, guess, w in weighted if e.team and WHOLE not in guess.parts]
    answer, fields = _fit_teams(by_teams)
    return Calibration(
        memory=memory.tempered(caution),
        together=together.tempered(caution**0.5),
        answer=answer,
        fields=fields,
        fair=sum(map(bool, fair_parts)),
        fair_answers=sum(one.fair for one, _, _ in by_teams),
        repairs=(curve.X_thresholds_, curve.y_thresholds_),
        lead=lead,
    )


def _fit_memory(weighted: Weighted, learners: Sequence[Learner]) -> Logit:
    seen, parts = [], set()
    for one, guess, weight in weighted:
        for part in one.graded_parts():
            values, options = memory_options(guess, part)
            seen.append(Observation(options, one.possible(part, values), weight))
            parts.add(part)
    prior = {name: belief for one in learners for name, belief in one.prior.items()}
    return fit_logit(seen, with_parts(prior, parts))


def _fit_together(
    weighted: Weighted, memory: Logit
) -> tuple[Logit, list[tuple[Asked, float]], Counter[bool]]:
    """Also gives the tasks that a team took although memory had no doubt, and memory's lead."""
    seen, consulted, lead = [], [], Counter[bool]()
    for one, guess, weight in weighted:
        asked: Asked = []
        for part in one.graded_parts():
            if one.team:
                values, options = memory_options(guess, part)
                own = memory.chances(options)
                values, options = together_options(guess, part, values, own, one.team)
                seen.append(Observation(options, one.possible(part, values), weight))
                asked.append((own[:-1], options))
                rivals = [values[int(np.argmax(own[:-1]))], one.team.values.get(part)]
                wins, loses, _ = one.possible(part, rivals)
                lead[bool(guess.doubt_of(part))] += one.fair * (wins - loses)
        if asked and not guess.doubt:
            consulted.append((asked, weight))
    return fit_logit(seen, TOGETHER_PRIOR), consulted, lead


def _repairs(
    consulted: Iterable[tuple[Asked, float]], together: Logit
) -> Iterable[tuple[float, float, float]]:
    for asked, weight in consulted:
        pairs = [(own, together.chances(options)[:-1]) for own, options in asked]
        chance = min(prod(max(own) for own, _ in pairs), 0.999)
        best = prod(max(both) for _, both in pairs)
        gain = best - prod(both[own.index(max(own))] for own, both in pairs)
        yield chance, gain / (1 - chance), weight * (1 - chance)


def _fit_teams(weighted: Weighted) -> tuple[Logit, Logit]:
    answers, fields = [], []
    for one, guess, weight in weighted:
        if team := one.team:
            options = answer_options(team.support, guess.nearest, team.length)
            answers.append(Observation(options, [one.right, not one.right], weight))
            # A table's many cells are of a few sorts.
            graded = (
                (team.fields[n], right) for n, right in one.fields.items() if n in team.fields
            )
            for (support, right), count in Counter(graded).items():
                options = answer_options(support, guess.nearest, team.length)
                fields.append(Observation(options, [right, not right], weight * count))
    return fit_logit(answers, ANSWER_PRIOR), fit_logit(fields, ANSWER_PRIOR)
