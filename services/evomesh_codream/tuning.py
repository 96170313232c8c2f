"""`jobs tune`: dreams on a job's stored examples, within a number of tokens."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence

from evomesh.api.lessons import Trial, Tuning
from evomesh.bus import subjects
from evomesh.config.settings import Settings
from evomesh.errors import Conflict, Unavailable, UserError
from evomesh.kinds.registry import kind_of
from evomesh.messages.dreams import (
    TRIAL_FAILURES,
    TRIAL_SUCCESSES,
    Cluster,
    Mistake,
    ProgramQuery,
    Study,
    StudyCase,
    TuneRequest,
)
from evomesh.messages.learning import Teaching
from evomesh.messages.memory import ExamCase
from evomesh.messages.requests import Named
from evomesh.methods.registry import methods_for
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.sessions.exam import ExamAttempt
from evomesh.stats.paired import Gain
from evomesh.stats.races import LEAST_TRIALS, has_won, is_open
from evomesh.storage import tunings
from evomesh.storage.token_budget import Budget
from evomesh.text import clipped
from evomesh_codream.cluster_dream import ClusterDream
from evomesh_codream.dreamer import Dreamer
from evomesh_codream.program_dream import dream_program
from evomesh_codream.transfer import spreads
from evomesh_codream.trial import Interrupted

PROBES = 8  # cases that show how good the model is, for a program to beat
PROGRAM_MISSES = 6  # in a row, after which it gives up
EDIT_MISSES = 2
LEAST_FAILURES = 4  # with fewer, no edit can pass
MISTAKE_CHARACTERS = 600
REPORT_SECONDS = 1
SPENT = "It stopped early, as its tokens, or the day's, are spent."


class Tuner:
    def __init__(self, service: Service, dispatcher: SessionDispatcher, budget: Budget) -> None:
        self._service, self._dispatcher, self._budget = service, dispatcher, budget

    async def tune(self, request: TuneRequest) -> Tuning:
        service, job = self._service, Named(tenant=request.tenant, name=request.name)
        settings = service.settings
        if not (settings.learning and settings.codream.enabled and settings.rules.tries_lessons):
            raise UserError("Tuning needs the default preset, with learning and dreams on.")
        settings.require_replays()
        study = await service.bus.ask(subjects.STUDY, job, seconds=120)
        dreamer = await Dreamer.of(
            service, self._dispatcher, self._budget, study.cases[0].case.spec
        )
        if dreamer is None:
            raise Unavailable("No agent takes work yet; try again in a moment.")
        dreamer.limit = request.tokens
        run = TuningRun(dreamer, job, study, settings)
        if not await tunings.begin(service.redis, job, run.progress):
            raise Conflict(f"The job {job.name!r} is being tuned already.")
        work = asyncio.create_task(run.run())
        try:
            while not (await asyncio.wait([work], timeout=REPORT_SECONDS))[0]:
                await tunings.report(service.redis, job, run.progress)
            work.result()
        finally:
            work.cancel()
            await tunings.end(service.redis, job)
        return run.progress


class TuningRun:
    def __init__(self, dreamer: Dreamer, job: Named, study: Study, settings: Settings) -> None:
        self._dreamer, self._job, self._study = dreamer, job, study
        self._cluster = settings.codream.cluster
        self._thrift = study.cases[0].case.spec.thrift_or(settings.thrift)
        model, kind = dreamer.agents_model, kind_of(study.cases[0].case.spec.form)
        listed = next((one.methods for one in settings.models if one.name == model), None)
        # Without a sandbox, `program` merely loses its race.
        self._methods = methods_for(kind, listed, sandbox=True)
        tuned = study.methods.get(model)
        self._method = tuned if tuned in self._methods else self._methods[0]
        self._dream = ClusterDream(dreamer, dreamer.agent)
        self._answers: dict[int, ExamAttempt] = {}  # by grade, under the present playbook
        self._state = Tuning()

    @property
    def progress(self) -> Tuning:
        stopped = SPENT if self._dreamer.is_spent else self._state.stopped
        return self._state.replace(tokens=self._dreamer.tokens, stopped=stopped)

    async def run(self) -> None:
        try:
            for one in self._study.cases[:PROBES]:
                await self._answer(one)
            right = sum(bool(attempt.passed) for attempt in self._answers.values())
            if not await self._write_programs((right + 1) / (len(self._answers) + 2)):
                for rival in [one for one in self._methods if one != self._method]:
                    await self._try_method(rival)
                await self._edit_playbook()
        except Interrupted as stop:
            self._state = self._state.replace(stopped=f"It stopped early. {stop}")

    async def _write_programs(self, models: float) -> bool:
        """Tells whether programs answer the job so well that a playbook would go unread."""
        query = ProgramQuery(spec=self._study.cases[0].case.spec, is_tuning=True)
        misses, is_covered = 0, False
        while misses < PROGRAM_MISSES:
            if (trial := await dream_program(self._dreamer, query, models)) is None:
                return bool(self._state.programs) or self._study.has_programs
            misses = 0 if trial.passed else misses + 1
            self._count(programs=trial.passed, programs_tried=1)
            if trial.passed and not (trial.field or trial.abstained):
                is_covered |= trial.right > models * (trial.right + trial.wrong)
        return is_covered

    async def _try_method(self, rival: str) -> None:
        """Races it against the present method, by the rule of a job's own trials."""
        gain, theirs = Gain(), dict[int, ExamAttempt]()
        for one in self._study.cases:
            is_won = gain.trials >= LEAST_TRIALS and has_won(gain, self._thrift)
            if is_won or not is_open(gain, self._thrift):
                break
            own = await self._answer(one)
            new = theirs[one.grade] = await self._attempt(self._by_method(one, rival))
            dearer = new.spent.total / max(1, own.spent.total) - 1
            gain = gain.plus(Gain.of(bool(new.passed) - bool(own.passed), dearer))
        if has_won(gain, self._thrift):
            lesson = Teaching(
                grade=self._study.cases[0].grade,
                kind="method",
                text=f"{self._dreamer.agents_model}: {rival}",
                authors=(self._dreamer.agent,),
                recipients=None,
                trial=_passed_trial(self._answers, theirs),
            )
            await self._dreamer.bus.ask(subjects.TEACH, lesson, seconds=60)
            self._method, self._answers = rival, theirs
            self._state = self._state.replace(method=rival)

    async def _edit_playbook(self) -> None:
        misses = 0
        while misses < EDIT_MISSES and (cluster := await self._gather()):
            if (lesson := await self._dream.run(cluster)) is not None:
                everyone = lesson.replace(recipients=None) if spreads(lesson) else lesson
                await self._dreamer.bus.ask(subjects.TEACH, everyone, seconds=60)
                self._count(edits=spreads(lesson), edits_tried=1)
            misses = 0 if spreads(lesson) else misses + 1
            if spreads(lesson):
                self._answers.clear()
            self._study = await self._dreamer.bus.ask(subjects.STUDY, self._job, seconds=120)

    async def _gather(self) -> Cluster | None:
        """Asks until there are mistakes to dream about, and others to try the edit on."""
        wrong, right = list[StudyCase](), list[StudyCase]()
        for one in self._study.cases:
            is_enough = len(wrong) >= self._cluster + TRIAL_FAILURES
            if is_enough and one.grade not in self._answers:
                continue
            (right if (await self._answer(one)).passed else wrong).append(one)
        dreamt = [one for one in wrong if one.is_fresh][: self._cluster]
        failures = [self._by_method(one) for one in wrong if one not in dreamt][:TRIAL_FAILURES]
        if not dreamt or len(failures) < LEAST_FAILURES:
            return None
        return Cluster(
            mistakes=self._mistakes(dreamt),
            failures=tuple(failures),
            successes=tuple(map(self._by_method, right[:TRIAL_SUCCESSES])),
            failing_share=len(wrong) / (len(wrong) + len(right)),
            checks=self._study.checks,
            playbook=self._study.playbook,
        )

    async def _answer(self, one: StudyCase) -> ExamAttempt:
        if one.grade not in self._answers:
            self._answers[one.grade] = await self._attempt(self._by_method(one))
        return self._answers[one.grade]

    async def _attempt(self, case: ExamCase) -> ExamAttempt:
        attempt = await self._dream.attempt(case, self._study.playbook.lines, self._study.checks)
        self._count(answered=1)
        return attempt

    def _by_method(self, one: StudyCase, method: str | None = None) -> ExamCase:
        method = method or self._method  # the kind of answer's own goes unnamed
        return one.case.replace(
            method=None if method == kind_of(one.case.spec.form).method else method
        )

    def _mistakes(self, dreamt: Sequence[StudyCase]) -> tuple[Mistake, ...]:
        return tuple(
            Mistake(
                grade=one.grade,
                prompt=clipped(one.case.spec.prompt, MISTAKE_CHARACTERS),
                wrong=clipped(self._answers[one.grade].answer or "", MISTAKE_CHARACTERS),
                right=clipped(one.case.answer or "", MISTAKE_CHARACTERS),
            )
            for one in dreamt
        )

    def _count(self, **more: int) -> None:
        self._state = self._state.replace(**{n: getattr(self._state, n) + more[n] for n in more})


def _passed_trial(before: Mapping[int, ExamAttempt], after: Mapping[int, ExamAttempt]) -> Trial:
    pairs = Counter((bool(before[grade].passed), bool(new.passed)) for grade, new in after.items())
    fixed, broke = pairs[False, True], pairs[True, False]
    return Trial(
        verdict="passed",
        failures=fixed + pairs[False, False],
        successes=broke + pairs[True, True],
        fixed=fixed,
        broke=broke,
    )
