"""The record of a task's changes outlives its runs, `forget` and a restore."""

import time

import pytest

from evomesh.api.control import ToForget
from evomesh.backups import BackupHeader
from evomesh.config.settings import Settings
from evomesh.errors import Conflict
from evomesh.messages.check import FAILED
from evomesh.messages.requests import ForgetRequest, Named
from evomesh.messages.tools import Intent, Intention
from evomesh.messages.work import Accepted
from evomesh.task import Result
from evomesh_memory.admin.backup.making import make_backup
from evomesh_memory.admin.backup.restoring import restore_backup
from evomesh_memory.database.rows import ERASURE, new_uid
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.forgetting.erasing import end_scrub, forget
from evomesh_memory.ledger.forgetting.scrubbing import SCRUBBED_ERROR
from evomesh_memory.ledger.intents import store_intent, store_outcome
from evomesh_memory.ledger.queries import read_task
from evomesh_memory.ledger.tasks.finishing import store_results
from tests.support.database import ROSTER, open_evidence


def refund(evidence, spec):
    """Tells whether a new try at the task may refund."""
    intent = Intent(id=new_uid(), session=new_uid(), tool="refund on shop", time=time.time())
    wanted = Intention(tenant="default", task=spec.id, run=spec.run, intent=intent, asked=())
    granted = evidence.write(store_intent, wanted).granted
    evidence.write(store_outcome, intent.replace(outcome="succeeded"))
    return granted


def erase(evidence, task_id):
    evidence.write(forget, ForgetRequest(tenant="default", wanted=ToForget(ids=[task_id])))
    evidence.write(end_scrub, evidence.read(Reader.value, ERASURE))


def backup_of(evidence):
    return evidence.read(make_backup, BackupHeader(time=time.time(), roster=ROSTER, taught=0))


def test_task_acts_once_though_forgotten_and_restored_but_its_id_can_serve_another(tmp_path):
    with open_evidence(tmp_path) as evidence:
        before = backup_of(evidence)
        spec = evidence.submit("t1", prompt="Refund Ms Quill.")
        assert [refund(evidence, spec), refund(evidence, spec)] == [True, False]
        erase(evidence, "t1")
        evidence.write(restore_backup, before)
        assert not refund(evidence, evidence.submit("t1", prompt="Refund Ms Quill."))
        erase(evidence, "t1")
        assert refund(evidence, evidence.submit("t1", prompt="Refund Mr Reed."))


def test_ended_run_may_not_act_nor_may_a_failed_task_after_a_restore(tmp_path):
    with open_evidence(tmp_path / "old") as old, open_evidence(tmp_path / "new") as new:
        spec = old.submit("t1")
        old.write(store_results, [Accepted(spec=spec).failed("endpoint", "Down.")])
        with pytest.raises(Conflict):
            refund(old, spec)
        new.write(restore_backup, backup_of(old))
        assert refund(old, old.submit("t1"))
        assert not refund(new, new.submit("t1"))


@pytest.mark.parametrize("status", ["done", "failed"])
def test_forget_drops_a_checks_words_and_an_errors_but_not_the_note_of_a_change(
    tmp_path, monkeypatch, status
):
    monkeypatch.setattr(Settings, "offers_changes", lambda *_: True)
    with open_evidence(tmp_path) as evidence:
        source = evidence.answer("first", prompt="Where is Ms Quill?").case
        spec = evidence.submit("second")
        assert refund(evidence, spec)
        words = "The task made a call of Ms Quill, which succeeded; it is not repeated."
        said = {"review_reason": f"{FAILED} {words}"} if status == "done" else {"error": words}
        result = Result(id="second", status=status, **said)
        evidence.write(store_results, [Accepted(spec=spec, shown=(source,)).finished(result)])
        erase(evidence, "first")
        result = evidence.read(read_task, Named(tenant="default", name="second")).result
    note = "The task made a call of refund on shop, which succeeded; it is not repeated."
    opening = FAILED if status == "done" else SCRUBBED_ERROR
    assert (result.review_reason or result.error) == f"{opening} {note}"
