"""Whatever happens to the grades, the folded numbers are those of a replay of the survivors."""

from dataclasses import dataclass, field
from itertools import count
from random import Random
from types import SimpleNamespace

import pytest

from evomesh.api.control import ToForget
from evomesh.errors import NotFound
from evomesh.messages.learning import MemberOutcome, Outcome, Span
from evomesh.messages.requests import ForgetRequest, FreezeRequest, Named
from evomesh.records import NicheRecord
from evomesh_memory.admin import rollback, snapshots, thawing
from evomesh_memory.ledger.feedback.storing import store_scores
from evomesh_memory.ledger.forgetting import erasing as forgetting
from evomesh_memory.ledger.grades.fairness import LateGrade, fairly_sampled
from evomesh_memory.ledger.tasks.finishing import store_results
from evomesh_teams import records
from evomesh_teams.fold import count_outcome
from tests.support.database import ROSTER, open_evidence

WINDOW = 4


@dataclass(eq=False)
class Grade:
    task: str
    reference: str
    order: int | None  # None while a freeze holds it
    batch: str | None = None
    late: bool = True


@dataclass
class Model:
    """What should survive, kept in the plainest way."""

    teams: dict = field(default_factory=dict)  # by task
    unreferenced: list = field(default_factory=list)
    grades: list = field(default_factory=list)
    live: set = field(default_factory=set)
    snapshots: dict = field(default_factory=dict)
    frozen: bool = False

    def surviving(self, task):
        return [g for g in self.grades if g.task == task and g in self.live and g.order is not None]

    def replay(self, settings):
        latest = {task: grades[-1] for task in self.teams if (grades := self.surviving(task))}
        reports = [
            LateGrade(place, latest[task].reference == "x")
            for place, task in enumerate(self.unreferenced)
            if task in latest
        ]
        fair = {self.unreferenced[place] for place in fairly_sampled(reports, WINDOW)}
        record = NicheRecord(niche="n")
        for task in sorted(latest, key=lambda task: min(g.order for g in self.surviving(task))):
            if settings.preset == "paper" or task in fair or task not in self.unreferenced:
                reward = float(latest[task].reference == "x")
                record = count_outcome(record, outcome(self.teams[task], reward), settings)
        return record


def outcome(team, reward):
    members = tuple(MemberOutcome(agent=one, reward=reward, answered=True) for one in team)
    fields = {"submitted": 0, "job": "", "path": "team", "structure": "voting", "tokens": 0}
    return Outcome(team=tuple(team), members=members, reward=reward, **fields)


class Teams:
    """The teams service's records, following the database."""

    def __init__(self, evidence, redis):
        service = SimpleNamespace(
            name="teams", redis=redis, bus=evidence, settings=evidence.settings
        )
        self._records, self._cursor = records.NicheRecords(service), 0

    async def record(self):
        self._cursor = (await self._records.advance(Span(after=self._cursor))).through
        found = await self._records.of_tenant("default", self._cursor)
        return found.get("n", NicheRecord(niche="n"))


def numbers(record):
    return record.graded, record.competence, record.synergy, record.recent


def take_a_step(evidence, model, dice, sent, clock):
    step = dice.choices(
        ("task", "feedback", "freeze", "snapshot", "rollback", "batch", "forget", "again"),
        (10, 10, 1, 2, 2, 1, 1, 3),
    )[0]
    task = dice.choice(list(model.teams)) if model.teams else None
    if step == "task" or task is None:
        task, team = f"t{next(clock)}", dice.sample("abcd", 3)
        reference = dice.choice(("x", "x", "y", None, None))
        sent.append((store_results, [evidence.answer(task, team, reference=reference)]))
        model.teams[task] = team
        if reference is None:
            model.unreferenced.append(task)
        elif not model.frozen:
            model.grades.append(Grade(task, reference, next(clock), late=False))
            model.live.add(model.grades[-1])
    elif step == "feedback":
        reference, batch = dice.choice("xxy"), dice.choice((None, "monday", "tuesday"))
        sent.append((store_scores, evidence.tell(task, reference, batch)))
        standing = [g for g in model.grades if g.task == task and g.late and g in model.live]
        if not (standing and standing[-1].reference == reference):
            model.grades.append(
                Grade(task, reference, None if model.frozen else next(clock), batch)
            )
            model.live.add(model.grades[-1])
    elif step == "freeze":
        model.frozen = not model.frozen
        evidence.write(thawing.set_frozen, FreezeRequest(tenant="default", frozen=model.frozen))
        for grade in model.grades:
            grade.order = next(clock) if grade.order is None else grade.order
    elif step == "snapshot":
        taken = evidence.write(snapshots.take_snapshot, "default", ROSTER, "manual")
        model.snapshots[taken.name] = set(model.live)
    elif step == "rollback" and model.snapshots:
        name = dice.choice(list(model.snapshots))
        undo = evidence.write(rollback.roll_back, Named(tenant="default", name=name), ROSTER).undo
        model.snapshots[undo.name], model.live = model.live, set(model.snapshots[name])
    elif step == "batch":
        if undone := {g for g in model.live if g.batch == "monday" and g.task in model.teams}:
            undo = evidence.write(
                rollback.roll_back_batch, Named(tenant="default", name="monday"), ROSTER
            ).undo
            model.snapshots[undo.name], model.live = model.live, model.live - undone
        else:
            with pytest.raises(NotFound):
                evidence.write(
                    rollback.roll_back_batch, Named(tenant="default", name="monday"), ROSTER
                )
    elif step == "forget" and task not in model.unreferenced[-1:] and len(model.teams) > 1:
        evidence.write(
            forgetting.forget, ForgetRequest(tenant="default", wanted=ToForget(ids=(task,)))
        )
        del model.teams[task]
    elif step == "again":
        evidence.write(*dice.choice(sent))


@pytest.mark.parametrize("seed", range(12))
async def test_any_sequence_leaves_the_numbers_of_a_replay(tmp_path, store, monkeypatch, seed):
    monkeypatch.setattr(records, "CHECKPOINT_EVERY", 3)  # so that short histories use them
    dice, model, sent, clock = Random(seed), Model(), [], count()
    preset = "paper" if seed % 4 == 0 else "default"
    settings = {"preset": preset, "feedback": {"window": WINDOW}, "snapshots": {"keep": 1000}}
    with open_evidence(tmp_path, **settings) as evidence:
        teams = Teams(evidence, store)
        for _ in range(100):
            take_a_step(evidence, model, dice, sent, clock)
            if dice.random() < 0.6:  # else several changes come to one fold
                assert numbers(await teams.record()) == numbers(model.replay(evidence.settings))
        assert model.grades


async def test_correcting_the_oldest_answers_leaves_the_present_record(tmp_path, store):
    with open_evidence(tmp_path) as evidence:
        teams = Teams(evidence, store)
        for number in range(400):
            evidence.answer(f"t{number}", reference="x")
        assert (await teams.record()).competence["a"].value > 0.99
        for number in range(40):
            evidence.tell(f"t{number}", "y")
        best = (await teams.record()).competence["a"]
        assert (best.tasks, best.value > 0.99) == (400, True)
