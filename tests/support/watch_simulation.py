"""The rules of the watch on a stream with no references, in one process and with no services.

Models are chances of being right. The leading one takes every task, and the other joins it in
trials. Each call costs the same, and checks and examinations take no time.
"""

from dataclasses import dataclass
from random import Random

from evomesh.config.method import MetaSettings
from evomesh.messages.monitoring import Agreement, CallOutcome, Observation, Suspect
from evomesh_meta_sag.detection.agreement import Pairing
from evomesh_meta_sag.detection.examination import examination_test
from evomesh_meta_sag.detection.examiner import LONGEST_CHECK, LONGEST_EXAM
from evomesh_meta_sag.detection.spot_checks import Allowance, check_test
from evomesh_meta_sag.detection.watch import Watch
from tests.support.samples import spec

RULES, TASK, CALL = MetaSettings(), spec(), 100
SUBJECT_TASKS = 500


@dataclass
class Run:
    tasks: int = 0
    answer_calls: int = 0
    watch_calls: int = 0
    condemned: str | None = None

    @property
    def share(self):
        return self.watch_calls / (self.watch_calls + self.answer_calls)


class Simulation:
    """`stored` gives each model's accuracy on the stored cases, and `choices` is 0 for none."""

    def __init__(self, seed, stored, choices=0):
        self.run, self._dice = Run(), Random(seed)
        self._stored, self._live = dict(stored), dict(stored)
        self._choices, self._luck = choices, 1 / choices if choices else 0
        self._allowance = Allowance(RULES.watch_share)
        self._watch = Watch(RULES, self._allowance)
        self._memory, self._wrong = 0.7, None

    def stream(self, tasks, shifting=False):
        """Stops early at a verdict. As a subject shifts, all accuracies on new tasks do."""
        for _ in range(tasks):
            if self.run.condemned:
                break
            self.run.tasks += 1
            if shifting and self.run.tasks % SUBJECT_TASKS == 0:
                self._live = {model: self._dice.uniform(0.3, 0.95) for model in self._live}
                self._memory = self._dice.uniform(self._luck, 0.9)
            for check in self._watch.hear_session(self._session()):
                self._check(check)
        return self.run

    def turn_wrong(self, model):
        self._stored[model] = self._live[model] = self._luck

    def _session(self):
        is_trial = self._dice.random() < max(0.01, 30 / self.run.tasks)
        models = list(self._live)[: None if is_trial else 1]
        answers = {model: self._answer(self._live[model]) for model in models}
        guess = self._answer(self._memory)
        self.run.answer_calls += len(models)

        def agreements(model):
            if len(models) > 1:
                yield "models", len(set(answers.values())) == 1
            if self._choices:
                yield "memory", answers[model] == guess

        return Observation.model_construct(
            spec=TASK,
            members={m: CallOutcome(model=m, fault=None, seconds=1, tokens=CALL) for m in models},
            agreements={
                m: [Agreement(source=s, agrees=a, luck=self._luck) for s, a in agreements(m)]
                for m in models
            },
        )

    def _answer(self, accuracy):
        """The right answer is 0."""
        is_right = self._dice.random() < accuracy
        return 0 if is_right else self._dice.randrange(1, self._choices or 100)

    def _check(self, check):
        who = Pairing(check.tenant, check.model)
        usual = self._watch.record(who, 0).accuracy
        test = self._sit(check_test(check, usual, RULES), LONGEST_CHECK, who.model)
        self._watch.hear_test(who, test, 0)
        if test.verdict == "faulty":
            suspect = Suspect(
                kind="endpoint", name=who.model, fault="wrong", since=0, usual=usual, stored=True
            )
            control = next((model for model in self._stored if model != who.model), None)
            test = self._sit(examination_test(suspect, RULES), LONGEST_EXAM, who.model, control)
            if test.verdict == "faulty":
                self.run.condemned = who.model
            elif test.verdict == "sound":
                self._watch.cleared(who, 0)

    def _sit(self, test, most, model, control=None):
        def outcome():
            if self._passes(model):
                return "pass"
            return "loss" if control is None or self._passes(control) else "void"

        while test.verdict is None and test.passes + test.losses + test.voids < most:
            for one in [outcome() for _ in range(test.next_batch(1))]:
                test = test if test.verdict else test.after(one, self._luck)
        return test

    def _passes(self, model):
        self.run.watch_calls += 1
        self._allowance.spend(CALL)
        return self._dice.random() < self._stored[model]


def tasks_to_verdict(seed, stored, choices=0, after=300):
    """How many tasks the leading model takes between turning wrong and its verdict."""
    simulation = Simulation(seed, stored, choices)
    before = simulation.stream(after + seed % 40).tasks
    simulation.turn_wrong(next(iter(stored)))
    return simulation.stream(2000).tasks - before
