"""Joins what the tables of format 1 remembered with the fuller records of their tasks."""

from collections.abc import Mapping

from evomesh.config.presets import Rules
from evomesh.exports import Export, ExportedCase
from evomesh.grading.corrections import right_answers
from evomesh.kinds.registry import kind_of
from evomesh.messages.learning import CheckedFeedback, Evidence
from evomesh.messages.work import PASSING_REWARD, Scores
from evomesh.records import DEFAULT_TENANT
from evomesh.text import CASE_CHARACTERS
from evomesh_memory.admin.importing import store_export
from evomesh_memory.database.rows import keys_of
from evomesh_memory.database.schema import grades
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.upgrade.records import Histories, OldTask
from evomesh_memory.upgrade.tasks import spec_of


class OldLearning:
    """A task's record gives its case, whether or not any agent still remembered it."""

    def __init__(
        self, db: Writer, tasks: Mapping[str, OldTask], histories: Histories, export: Export
    ) -> None:
        self._db, self._histories, self._export = db, histories, export
        self._tasks = {u: t for u, t in tasks.items() if t.learned_revision(histories) is not None}
        self._remembered = known = {case.spec.case: case for case in export.cases}
        self._recorded = {
            uid: _graded_case(uid, task, histories, known.get(uid), db.settings.rules)
            for uid, task in self._tasks.items()
        }
        self._grades: dict[str, int] = {}

    def store_present(self) -> None:
        db, tasks, histories = self._db, self._tasks, self._histories
        every = (self._remembered | self._recorded).values()
        in_order = tuple(sorted(every, key=lambda case: (case.spec.has_context, case.given)))
        self._grades = store_export(db, DEFAULT_TENANT, self._export.replace(cases=in_order))
        said = {self._grades[uid]: task.learned_feedback(histories) for uid, task in tasks.items()}
        db.update(grades, {seq: {"feedback": one.checked} for seq, one in said.items() if one})
        # Feedback that was not yet a fair sample had taught its lesson, and may still count.
        uncounted = [uid for uid, task in tasks.items() if task.credited(histories) is None]
        db.update(grades, {self._grades[uid]: {"in_balance": False} for uid in uncounted})
        refresh(db, keys_of(db, uncounted).values())

    def as_of(self, histories: Histories, snapshot: Export) -> tuple[Export, list[int]]:
        """Completes a snapshot's cases, and gives the present grades that it held and lacks."""
        same = {
            uid: self._recorded[uid]
            for uid, task in self._tasks.items()
            if task.learned_revision(histories) == task.learned_revision(self._histories)
        }
        own = tuple(
            same.pop(case.spec.case, case).replace(holders=case.holders) for case in snapshot.cases
        )
        return snapshot.replace(cases=own), [self._grades[uid] for uid in same]


def _graded_case(
    uid: str, task: OldTask, histories: Histories, remembered: ExportedCase | None, rules: Rules
) -> ExportedCase:
    """Gives the grade that the tables hold. `remembered` is what its lessons tell of it."""
    credited, verdict = task.credited(histories), task.learned_feedback(histories)
    evidence = Evidence(
        own_key=task.key, feedback=verdict.checked if verdict else CheckedFeedback()
    )
    result, kept = task.record and task.record.result, remembered and remembered.scores
    reward = credited.reward if credited else (result and result.reward) or 0
    label = kept.correction if kept else None
    if not (remembered and remembered.holders) or len(label or "") >= CASE_CHARACTERS:
        is_known = verdict or task.learned_revision(histories) == 0
        label = _label(task, evidence, reward) if is_known else None
    attempts = task.dossier.answered.attempts if task.dossier else {}
    answers = list(dict.fromkeys(own.answer for own in attempts.values() if own.answer))
    scores = Scores(
        reward=reward,
        own_rewards={m: r for m, r in credited.rewards.items() if m in attempts}
        if credited
        else {},
        groups={m: answers.index(own.answer) for m, own in attempts.items() if own.answer},
        had_key=evidence.key is not None and evidence.key.grader != "judge",
        correction=label if rules.sees_references else None,
        worked=kind_of(task.brief.form).is_worked,
    )
    return ExportedCase.model_construct(
        spec=spec_of(uid, task),
        key=evidence.key,
        scores=scores,
        source=("silence" if verdict.silent else "feedback") if verdict else "reference",
        given=verdict.given if verdict else task.brief.submitted,
        holders=remembered.holders if remembered else (),
    )


def _label(task: OldTask, evidence: Evidence, reward: float) -> str | None:
    """Gives a right answer, if one is known. The user's reward outranks a reference."""
    key, stated = evidence.key, evidence.feedback.reward
    answer = task.dossier.answered.answer if task.dossier else None
    known = right_answers(key, answer, task.brief.form) if key and key.grader != "judge" else ()
    if stated is not None and (answer in known) != (stated >= PASSING_REWARD):
        known = ()
    return known[0] if known else answer if reward == 1 else None
