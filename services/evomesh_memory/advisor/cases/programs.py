"""A job's dreamt programs, what they gave for its cases, and so how far each can be trusted."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import log

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, with_leaves
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.spec.form import AnswerForm
from evomesh.api.lessons import ProgramTrial
from evomesh.kinds.answers import read_answer
from evomesh.kinds.registry import kind_of
from evomesh.messages.assessment import Candidate, Proposal
from evomesh.text import CASE_CHARACTERS
from evomesh_memory.advisor.cases.parts import Values, values_of
from evomesh_memory.advisor.cases.store import Case

PROGRAM = "program"  # the learner's name, and its one signal's
LEAST_RIGHT = 3  # to be kept
LEAST_TO_PROVE = 8  # cases that it has answered
SLIPS = 0.02  # the share of labels that may be a labeller's mistakes
LATEST = 5  # cases, most of which it gets wrong after a change of rule
LONGEST_ANSWER = 10 * CASE_CHARACTERS


@dataclass
class Program:
    uid: str
    code: str
    trial: ProgramTrial
    seen: frozenset[str]  # the prompts that it was written from
    outputs: dict[str, Values] = field(default_factory=dict)  # by case; empty if it abstained

    def read(self, returned: JsonValue, form: AnswerForm) -> Values:
        """Gives the parts of an answer in what `solve` returned."""
        text = (returned if isinstance(returned, str) else json.dumps(returned)).strip()
        if len(text) > LONGEST_ANSWER:
            return {}
        if path := self.trial.field:
            whole = decoded(text)
            whole = whole if isinstance(whole, dict) else with_leaves({}, {path: returned})
            return {p: v for p, v in values_of(json.dumps(whole), form).items() if p == path}
        with suppress(ValueError):
            answer, kind = read_answer(text, form), kind_of(form)
            if returned is not None:  # reading tidies a model's words, and these are exact
                return values_of(answer if kind.is_json or kind.is_closed else text, form)
        return {}

    def marks(self, cases: Iterable[Case]) -> list[bool]:
        """Tells whether it was right, for each case that it answered and was not written from."""
        unseen = (case for case in cases if case.wording.text not in self.seen)
        marks = (is_right(self.outputs.get(str(c.id), {}), c, self.trial.field) for c in unseen)
        return [mark for mark in marks if mark is not None]


@dataclass(frozen=True)
class Standing:
    """A program's record on its job's latest cases."""

    program: Program
    right: int
    wrong: int

    @property
    def chance(self) -> float:
        return (self.right + 1) / (self.right + self.wrong + 2)

    @property
    def is_proven(self) -> bool:
        """Tells whether it is all but faultless, or clearly better than the models were."""
        count, models = self.right + self.wrong, self.program.trial.models
        if count < LEAST_RIGHT:
            return False
        is_tried, error = count >= LEAST_TO_PROVE, (self.chance * (1 - self.chance) / count) ** 0.5
        is_better = models is not None and self.chance - error * (1 if is_tried else 2) > models
        return is_better or (is_tried and self.wrong <= SLIPS * count)


def is_right(values: Values, case: Case, part: FieldPath = ()) -> bool | None:
    """Judges one field, or else the whole answer. None: there is nothing to compare."""
    known = {p: v for p, v in case.values.items() if p == part or not part}
    return all(values.get(p, ...) == v for p, v in known.items()) if values and known else None


def standings(programs: Iterable[Program], cases: Sequence[Case]) -> list[Standing]:
    """Ranks the programs, given the newest case first. One that adds nothing is left out."""
    found = []
    for program in programs:
        marks = program.marks(cases)
        marks = marks[:LATEST] if 2 * sum(marks[:LATEST]) < len(marks[:LATEST]) else marks
        found.append(Standing(program, sum(marks), len(marks) - sum(marks)))
    useful, answered = [], set[tuple[str | None, FieldPath]]()
    for one in sorted(found, key=lambda one: -one.chance):
        own = {(c.id, part) for c in cases for part in one.program.outputs.get(str(c.id), ())}
        if own - answered:
            useful.append(one)
        answered |= own
    return useful


def proposals(ranked: Iterable[Standing], case: str) -> tuple[Proposal, ...]:
    """For each part, the best program that does not abstain speaks."""
    found: dict[FieldPath, Proposal] = {}
    for one in ranked:
        signals = {PROGRAM: log(one.chance / (1 - one.chance))}
        for part, value in one.program.outputs.get(case, {}).items():
            proposal = Proposal(
                learner=PROGRAM,
                part=part,
                candidates=(Candidate(value=value, signals=signals),),
                lesson=one.program.uid,
                is_proven=one.is_proven,
            )
            found.setdefault(part, proposal)
    return tuple(found.values())


def missed(ranked: Sequence[Standing], cases: Iterable[Case], part: FieldPath) -> list[Case]:
    """Lists the cases whose field, or whole answer, the programs do not yet get right."""

    def given(case: Case) -> Mapping[FieldPath, JsonValue]:
        return {one.part: one.candidates[0].value for one in proposals(ranked, str(case.id))}

    known = (case for case in cases if not part or part in case.values)
    return [case for case in known if not is_right(given(case), case, part)]


def tried(program: Program, cases: Sequence[Case], rivals: Sequence[Standing]) -> ProgramTrial:
    """A program is kept if it is mostly right, and is faultless or mends a case of its rivals."""
    part, marks = program.trial.field, program.marks(cases)
    asked = [
        c for c in cases if c.wording.text not in program.seen and (not part or part in c.values)
    ]
    right, wrong = sum(marks), len(marks) - sum(marks)
    is_new = all(one.program.code != program.code for one in rivals)
    adds = any(program.marks(missed(rivals, cases, part))) or not wrong
    return program.trial.replace(
        verdict="passed"
        if right >= LEAST_RIGHT and right > wrong and is_new and adds
        else "rejected",
        right=right,
        wrong=wrong,
        abstained=len(asked) - len(marks),
    )
