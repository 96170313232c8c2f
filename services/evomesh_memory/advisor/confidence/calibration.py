"""Fits a job's models of confidence to its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.isotonic import IsotonicRegression

from evomesh.answers.spec.labels import Labels
from evomesh.messages.assessment import Guess
from evomesh_memory.advisor.confidence.audits import sample_weights
from evomesh_memory.advisor.confidence.logit import Logit, Observation, fit_logit
from evomesh_memory.advisor.confidence.signals import (
    ANSWER_PRIOR,
    CHOICE_PRIOR,
    MEMORY_PRIOR,
    TeamAnswer,
    answer_options,
    choice_options,
    memory_options,
)

LEAST_EVIDENCE = 10  # fair grades, before there is a confidence
CAUTION = 60  # weights that were fitted to few grades are too sure, and are scaled down
OPTIMISM = 1  # about what asking adds, which wanes as grades come
# Until models have been asked: memory's chance, the share of its mistakes that asking repairs, and
# how many mistakes that belief weighs.
PRIOR_REPAIRS = ((0.5, 0.4, 0.5), (0.9, 0.1, 0.1))


@dataclass(frozen=True)
class GradedAnswer:
    """An answer that was made without its grade, and the grade."""

    guess: Guess | None  # None: it has yet to be made, by cross-validation
    team: TeamAnswer | None = None  # None: no model was asked
    right: bool = True  # the answer that was returned
    returned: Labels | None = None
    truth: tuple[Labels, ...] = ()  # every right answer, if the job has choices and they are known
    fields: Mapping[str, bool] = field(default_factory=dict)
    fair: bool = True  # it would have been graded whether it was right or wrong
    flagged: bool = False  # it was flagged for review
    time: float = 0

    def possible(self, answers: Sequence[Labels]) -> list[bool]:
        """Tells which of the answers may be right, and last whether an unlisted one may."""
        if not self.truth:
            return [*(one != self.returned for one in answers), True]
        listed = [one in self.truth for one in answers]
        return [*listed, not any(listed)]


@dataclass(frozen=True)
class Calibration:
    memory: Logit  # memory's candidates alone
    choice: Logit  # those and the members' answers
    answer: Logit  # an answer of any other kind
    fields: Logit
    fair: int  # how many fair grades stand behind the first two
    fair_answers: int  # and behind the other two
    repairs: tuple[Sequence[float], Sequence[float]]  # a curve, in the terms of PRIOR_REPAIRS

    def gain(self, chance: float) -> float:
        """Gives the accuracy that asking a team would add, where memory has this chance alone."""
        benefit_of_doubt = OPTIMISM / max(self.fair, 1) ** 0.5
        return (1 - chance) * min(1, float(np.interp(chance, *self.repairs)) + benefit_of_doubt)


def calibrate(evidence: Sequence[GradedAnswer]) -> Calibration:
    strata = [(one.right, one.flagged, one.returned is None and not one.team) for one in evidence]
    weights = sample_weights(strata, [one.fair for one in evidence])
    weighted = [(e, e.guess, w) for e, w in zip(evidence, weights, strict=True) if e.guess]
    recalls, choices, answers, fields = [], [], [], []
    for one, guess, weight in weighted:
        if guess.candidates:
            possible = one.possible([candidate.labels for candidate in guess.candidates])
            recalls.append(Observation(memory_options(guess), possible, weight))
    memory = fit_logit(recalls, MEMORY_PRIOR)
    consulted = []
    for one, guess, weight in weighted:
        team = one.team
        if team and guess.candidates:
            own = memory.chances(memory_options(guess))
            listed, options = choice_options(guess, own, team)
            choices.append(Observation(options, one.possible(listed), weight))
            if not guess.doubt:
                consulted.append((own[:-1], options, weight))
        elif team:
            options = answer_options(team.support, guess.nearest, team.length)
            answers.append(Observation(options, [one.right, not one.right], weight))
            for name in team.fields.keys() & one.fields.keys():
                options = answer_options(team.fields[name], guess.nearest, team.length)
                fields.append(
                    Observation(options, [one.fields[name], not one.fields[name]], weight)
                )
    choice = fit_logit(choices, CHOICE_PRIOR)
    points = list(PRIOR_REPAIRS)
    for own, options, weight in consulted:
        together, chance = choice.chances(options)[:-1], min(max(own), 0.999)
        gain = max(together) - together[own.index(max(own))]
        points.append((chance, gain / (1 - chance), weight * (1 - chance)))
    curve = IsotonicRegression(increasing=False, y_max=1).fit(*np.array(points).T)
    fair = sum(one.fair for one, guess, _ in weighted if guess.candidates)
    caution = (1 + CAUTION / max(fair, LEAST_EVIDENCE)) ** -0.5
    return Calibration(
        memory=memory.tempered(caution),
        choice=choice.tempered(caution**0.5),
        answer=fit_logit(answers, ANSWER_PRIOR),
        fields=fit_logit(fields, ANSWER_PRIOR),
        fair=fair,
        fair_answers=sum(one.fair for one, guess, _ in weighted if not guess.candidates),
        repairs=(curve.X_thresholds_, curve.y_thresholds_),
    )
