"""Scores labels and JSON, which takes less than the trip to the grader would."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import bindparam, select

from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.grading.references import grade_by_references
from evomesh.kinds.registry import kind_of
from evomesh.messages.learning import Evidence, Regrade, Regraded
from evomesh.messages.work import Answered, Finished
from evomesh.runtime.batching import Batcher
from evomesh.scoring import grade_result, regraded
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.handlers.context import Memory

QUICK_GRADERS = ("choice", "json", "exact")
_KEYS = select(cases.c.uid, cases.c.key).where(cases.c.uid.in_(bindparam("uids", expanding=True)))


def is_quick(form: AnswerForm, key: AnswerKey | None = None) -> bool:
    kind = kind_of(form)
    return bool(kind.labels or kind.is_json) and (key is None or key.grader in QUICK_GRADERS)


class QuickScorer:
    """Each method gives None for what only the grader can score."""

    def __init__(self, memory: Memory) -> None:
        self._service = memory.service
        self._key_of = Batcher[str, AnswerKey | None](
            lambda uids: memory.database.read(_keys, uids)
        )

    async def finished(self, answered: Answered, key: AnswerKey | None) -> Finished | None:
        """Grades by the task's own key, which it reads unless it is given."""
        form = answered.spec.form
        if key is None and is_quick(form):
            key = await self._key_of(answered.spec.case)
        if key is None or not is_quick(form, key):
            return None
        grade = partial(grade_by_references, form=form)
        result, score = await grade_result(self._service, answered, Evidence(own_key=key), grade)
        return answered.finished(result).replace(scores=await score() if score else None)

    async def regraded(self, regrade: Regrade) -> Regraded | None:
        if not is_quick(form := regrade.answered.spec.form, regrade.evidence.key):
            return None
        return await regraded(self._service, regrade, partial(grade_by_references, form=form))


def _keys(db: Reader, uids: Sequence[str]) -> list[AnswerKey | None]:
    return list(map(dict(db.all(_KEYS, uids=list(uids))).get, uids))
