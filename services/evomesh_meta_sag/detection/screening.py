"""The first stage of detection: a CUSUM test on ordinary tasks, which says whom to examine.

It costs no model call. It decides nothing: teammates differ in memory, and so in what they can do.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evomesh.api.agents import FaultKind
from evomesh.messages.learning import Graded
from evomesh.messages.monitoring import Observation, Suspect
from evomesh.messages.plan import way_tag
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh.stats.cusum import Cusum
from evomesh.storage.tables import niche_key
from evomesh.text import sha256_hex

RATE_STEP = 0.05
WEAK_LOSSES = 10  # with this many on its record, a subject is held to its own rate
MEMORY = 0.95  # what is left of a subject's record after each further pass

Subject = tuple[Literal["agent", "endpoint"], str]


class Track(NamedTuple):
    subject: Subject
    hard: bool  # of errors, hangs and malformed replies, and not of wrong answers
    drill: bool
    tenant: str | None = None  # whose grades it follows. Hard faults are the whole pool's.


@dataclass
class SubjectCusum(Cusum):
    """Its baseline is its rate before its present run of losses."""

    last_good: float = 0


def niche_digest(spec: TaskSpec) -> str:
    """Stands for the task's niche in what is stored, since a niche's name may be personal."""
    return sha256_hex(niche_key(spec.tenant, spec.niche))[:16]


class Screen:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self.cusums: dict[Track, SubjectCusum] = {}
        self.rates: dict[tuple[str, str], float] = {}

    def hear_session(self, observation: Observation) -> list[Suspect]:
        """Counts a session's errors, hangs and malformed replies, which need no reference."""
        members = observation.members
        faults = {member: outcome.fault for member, outcome in members.items()}
        models = {member: outcome.model for member, outcome in members.items()}
        return self._weigh(faults, models, observation.spec, hard=True)

    def hear_grade(self, graded: Graded, models: Mapping[str, str]) -> list[Suspect]:
        answered = graded.answered
        faults: dict[str, FaultKind | None] = {
            member: None if reward >= PASSING_REWARD else "wrong"
            for member, reward in graded.own_rewards.items()
            if member in models and answered.attempts[member].answer is not None
        }
        # A method may just be weak in this niche, so only like is compared with like.
        methods = {m: answered.plan.method_at(place) for place, m in enumerate(answered.team)}
        suspects = []
        for method in dict.fromkeys(map(methods.get, faults)):
            alike = {m: fault for m, fault in faults.items() if methods.get(m) == method}
            suspects += self._weigh(alike, models, answered.spec, hard=False, method=method)
        # A critic or the solver of a part gives no answer of its own, so the team's stands for it.
        fault: FaultKind | None = None if graded.reward >= PASSING_REWARD else "wrong"
        for member in sorted(models.keys() & graded.rewards.keys() - graded.own_rewards.keys()):
            suspects += self._weigh({member: fault}, models, answered.spec, hard=False)
        return suspects

    def start_over(self, suspect: Suspect, *, passed: bool) -> None:
        """Resets a suspect's score, after an examination."""
        hard = suspect.fault != "wrong"
        key = Track(
            (suspect.kind, suspect.name), hard, suspect.drill, None if hard else suspect.tenant
        )
        if cusum := self.cusums.get(key):
            cusum.score = 0
            if passed:
                cusum.note(1, 0)
                cusum.accept(MEMORY)
                cusum.last_good = time.time()

    def drop_grades(self) -> None:
        """Forgets what grades have shown. What is known of hard faults stays."""
        self.cusums = {key: cusum for key, cusum in self.cusums.items() if key.hard}

    def forget(self, agent: str) -> None:
        self.cusums = {
            k: cusum for k, cusum in self.cusums.items() if k.subject != ("agent", agent)
        }

    def _weigh(
        self,
        faults: Mapping[str, FaultKind | None],
        models: Mapping[str, str],
        spec: TaskSpec,
        *,
        hard: bool,
        method: str | None = None,
    ) -> list[Suspect]:
        suspects, drill = [], spec.drill
        niche = "" if hard else way_tag(niche_digest(spec), method)
        for member, fault in faults.items():
            able = {models[other] for other in faults if other != member and not faults[other]}
            alone = len(faults) == 1
            # Where everybody fails, the task or an outage is to blame.
            if (fault and not able and not alone) or drill not in (None, member):
                continue
            rate = (niche, "hard" if hard else "alone" if alone else "in company")
            usual = self.rates.get(rate, 0.9 if hard or drill else 0.6)
            if (able or alone) and not drill:
                self.rates[rate] = usual + RATE_STEP * ((fault is None) - usual)
            subjects: list[Subject] = [("agent", member)]
            if not drill and (fault is None or able - {models[member]}):
                subjects.insert(0, ("endpoint", models[member]))
            for subject in subjects:
                key = Track(subject, hard, drill is not None, None if hard else spec.tenant)
                cusum = self.cusums.setdefault(key, SubjectCusum(last_good=spec.submitted))
                is_weak = not hard and cusum.losses >= WEAK_LOSSES
                cusum.hear(fault is None, min(usual, cusum.usual()) if is_weak else usual)
                if fault is None:
                    cusum.accept(MEMORY)
                if cusum.score == 0:
                    cusum.last_good = spec.submitted
                elif fault and cusum.score >= self._threshold:
                    kind, name = subject
                    suspects.append(
                        Suspect(
                            kind=kind,
                            name=name,
                            fault=fault,
                            since=cusum.last_good,
                            usual=cusum.usual() or 0.5,
                            drill=bool(drill),
                            tenant=spec.tenant,
                        )
                    )
        return suspects
