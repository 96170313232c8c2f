"""The memory service's handlers."""

import asyncio
from functools import partial
from importlib import import_module

from evomesh.bus import subjects
from evomesh.config.timing import timing
from evomesh.hosting import resources
from evomesh.messages.learning import Regraded
from evomesh.runtime.batching import MOST_IN_BATCH, Batcher
from evomesh.runtime.service import Service
from evomesh_memory.admin import labels, rollback, snapshots, status, thawing, undoing
from evomesh_memory.advisor.embedder import open_embedder
from evomesh_memory.database.engine import Database
from evomesh_memory.database.identity import require_own_database
from evomesh_memory.handlers.admin import Admin
from evomesh_memory.handlers.advisor import Advisor
from evomesh_memory.handlers.backup import Backups
from evomesh_memory.handlers.context import Memory
from evomesh_memory.handlers.grades import GradeFlow
from evomesh_memory.handlers.lessons import LessonFlow
from evomesh_memory.handlers.notices import give_notices
from evomesh_memory.handlers.programs import ProgramFlow
from evomesh_memory.handlers.reembedding import reembed
from evomesh_memory.handlers.retrieval import Retrieval
from evomesh_memory.handlers.tasks import TaskFlow
from evomesh_memory.handlers.versions import Versions
from evomesh_memory.ledger import intents, queries, result_feed
from evomesh_memory.ledger.feedback.storing import store_scores
from evomesh_memory.ledger.grades import feed
from evomesh_memory.ledger.lessons import inheritance
from evomesh_memory.ledger.tasks.expiry import expire
from evomesh_memory.reports import cases as browsing
from evomesh_memory.reports import details, figures, job_report, progress, queue, search
from evomesh_memory.reports import lessons as views
from evomesh_memory.upgrade.home import upgrade_home

BACKSTOP_SECONDS = 30
ANSWERS_IN_HAND = 1000  # so that those which wait for one job's fit hold up no other's
RESTORE_SECONDS = 5


async def start(service: Service) -> None:
    settings = service.settings
    if resources.current.get() is resources.OF_PROCESS:  # it stays up, so let no task wait for it
        import_module("evomesh_memory.scientific")
    database = Database(settings)
    service.closing.callback(database.close)
    await asyncio.to_thread(database.upgrade)
    await require_own_database(service.redis, database)
    service.checks.append(database.ping)
    await upgrade_home(service, database)
    await database.write(result_feed.add_missing)
    memory = Memory(service, database, open_embedder(settings))
    service.closing.push_async_callback(memory.embedder.close)
    give_notices(service, database)
    await database.write(thawing.release_held)  # the setting `frozen` may have been removed
    if settings.learning and not settings.dormant:
        await memory.embedder.embed(["Ready?"])  # loads it, or fails before any task can
        await memory.catch_up()
        service.every(BACKSTOP_SECONDS, memory.catch_up)  # another replica may have forgotten
        service.every(timing.embedder_probe, memory.embedder.probe_if_down)
    advisor = Advisor(memory)
    await _serve_tasks(memory, advisor)
    await _serve_learning(memory, advisor)
    await _serve_reviewers(memory)
    await _serve_operator(memory)


async def _serve_tasks(memory: Memory, advisor: Advisor) -> None:
    service, retrieval = memory.service, Retrieval(memory, advisor)
    flow = TaskFlow(memory, advisor, retrieval)
    await service.answer(subjects.ACCEPT, flow.accept)
    await Versions(memory).serve()
    await service.answer(subjects.RETRY, flow.retry)
    await service.answer(subjects.RETRIEVE, retrieval.retrieve)
    await service.answer(subjects.BANK, retrieval.bank)
    await memory.answer_by_reading(subjects.EVIDENCE, feed.read_evidence)
    await memory.answer_by_reading(subjects.TASK, queries.read_task)
    await memory.answer_by_reading(subjects.TASKS, queries.list_tasks)
    await memory.answer_by_reading(subjects.FEED, result_feed.read_feed)
    await memory.answer_by_reading(subjects.TRACE, queries.read_trace)
    await memory.answer_by_reading(subjects.PROMPTS, queries.read_prompts)
    await memory.answer_by_reading(subjects.TOTALS, queries.read_totals)
    await memory.answer_by_reading(subjects.PROGRESS, progress.read_progress)
    await memory.answer_by_writing(subjects.INTEND, intents.store_intent)
    await memory.answer_by_writing(subjects.SETTLE, intents.store_outcome)
    service.consume(subjects.UNASSESSED, flow.take_answer, at_once=ANSWERS_IN_HAND)
    service.consume(subjects.FINISHED, flow.finish, at_once=MOST_IN_BATCH)

    async def expire_all() -> None:
        while await memory.database.write(expire):
            pass

    if not service.settings.dormant:
        service.every(BACKSTOP_SECONDS, flow.resend, flow.has_sent)
        memory.outboxes.append(flow.has_sent)
        service.every(None, flow.send_waiting, flow.has_waiting)
        service.every(None, flow.clear_log, flow.has_dropped_context)
        service.every(min(60, service.settings.retention.trace_seconds), expire_all)


async def _serve_learning(memory: Memory, advisor: Advisor) -> None:
    service, grades, lessons = (
        memory.service,
        GradeFlow(memory, advisor),
        LessonFlow(memory, advisor),
    )
    await service.answer(subjects.GIVE_FEEDBACK, grades.take_feedback)
    await memory.answer_by_writing(subjects.RELABEL, labels.relabel)
    await service.answer(subjects.LOAD_CASES, grades.load)
    await service.answer(subjects.CASES, grades.list_cases)
    await memory.answer_by_reading(subjects.CASE, browsing.read_case)
    await memory.answer_by_writing(subjects.DELETE_CASE, browsing.delete_case)
    await memory.answer_by_reading(subjects.CHANGES, feed.changed_niches)
    await memory.answer_by_reading(subjects.HISTORY, feed.read_history)
    await memory.answer_by_reading(subjects.GRADES, feed.new_grades)
    await memory.answer_by_reading(subjects.GRADE, feed.read_grade)
    await service.answer(subjects.EXAM_CASES, grades.exam_cases)
    await service.answer(subjects.CLUSTER, lessons.cluster)
    await service.answer(subjects.STUDY, lessons.study)
    programs = ProgramFlow(memory, advisor, lessons)
    await service.answer(subjects.PROGRAM_BRIEF, programs.brief)
    await service.answer(subjects.TRY_PROGRAM, programs.try_out)
    await service.answer(subjects.TEACH, lessons.teach)
    await service.answer(subjects.REVIEW_FAILURE, lessons.review_failure)
    await service.answer(subjects.LESSONS, lessons.list)
    await service.answer(subjects.ADD_LESSON, lessons.add)
    await service.answer(subjects.OVERVIEW, lessons.overview)
    await memory.answer_by_writing(subjects.DELETE_LESSON, views.delete_lesson)
    await memory.answer_by_reading(subjects.LESSON_PAIRS, inheritance.close_pairs)
    await memory.answer_by_writing(subjects.INHERIT, inheritance.inherit)
    scores = Batcher[Regraded, None](lambda batch: memory.database.write(store_scores, batch))
    service.consume(subjects.REGRADED, scores, at_once=MOST_IN_BATCH)
    service.consume(subjects.RETRACT, lessons.retract)
    await service.answer(subjects.FLUSH, grades.flush)
    service.every(BACKSTOP_SECONDS, grades.flush, memory.database.has_unsent_grades)
    memory.outboxes.append(memory.database.has_unsent_grades)
    if not service.settings.dormant and (days := service.settings.feedback.accept_after_days):
        service.every(min(60, max(1, days * 8640)), grades.accept_silent)


async def _serve_reviewers(memory: Memory) -> None:
    await memory.answer_by_reading(subjects.SEARCH, search.search_tasks)
    await memory.answer_by_reading(subjects.DETAILS, details.read_details)
    await memory.answer_by_reading(subjects.REVIEW_QUEUE, queue.read_queue)
    await memory.answer_by_writing(subjects.UNDO_FEEDBACK, undoing.undo_feedback)
    await memory.answer_by_reading(subjects.JOBS, figures.read_jobs)
    await memory.answer_by_reading(subjects.JOB_REPORT, job_report.read_report)
    await memory.answer_by_reading(subjects.DAILY_REPORTS, job_report.DailyReports())


async def _serve_operator(memory: Memory) -> None:
    service, settings, admin = memory.service, memory.service.settings, Admin(memory)
    read_status = partial(status.read_status, embedder=memory.embedder)
    await memory.answer_by_reading(subjects.MEMORY_STATUS, read_status)
    await memory.answer_by_writing(subjects.FREEZE, thawing.set_frozen)
    await memory.answer_by_reading(subjects.SNAPSHOTS, snapshots.list_snapshots)
    await memory.answer_by_writing(subjects.DELETE_SNAPSHOT, snapshots.delete_snapshot)
    await memory.answer_by_reading(subjects.BATCHES, rollback.list_batches)
    await service.answer(subjects.TAKE_SNAPSHOT, admin.take_snapshot)
    await service.answer(subjects.ROLLBACK, admin.roll_back)
    await service.answer(subjects.RENAME, admin.rename_labels)
    await service.answer(subjects.ROLLBACK_BATCH, admin.roll_back_batch)
    await service.answer(subjects.FORGET, admin.forget)
    await service.answer(subjects.SCRUB, admin.scrub)
    await service.answer(subjects.EXPORT, admin.export)
    await service.answer(subjects.IMPORT, admin.take_import)
    backups = Backups(memory, admin)
    await service.answer(subjects.BACK_UP, backups.make)
    await service.answer(subjects.RESTORE_BACKUP, backups.restore)
    if settings.dormant:
        return
    service.every(RESTORE_SECONDS, admin.restore_roster)
    if settings.learning:
        service.every(None, partial(reembed, memory.database, memory.embedder), admin.has_imported)
    if hours := settings.snapshots.every_hours:
        service.every(min(600, 1800 * hours), admin.take_scheduled)
