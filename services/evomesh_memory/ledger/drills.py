"""Tells a drill's tasks from those of a user's niche that has the same name."""

from sqlalchemy import and_

from evomesh.grading.expectation import answer_form
from evomesh.messages.monitoring import EASY_TASK
from evomesh_memory.database.schema import cases
from evomesh_memory.ledger.jobs import job_of

DRILL_NICHE = "drill"
IS_DRILL = and_(
    cases.c.niche == DRILL_NICHE,
    cases.c.job == job_of(EASY_TASK.instruction, answer_form(EASY_TASK)),
    cases.c.id.startswith("drill-"),
)
