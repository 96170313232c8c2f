"""Memory's own functions on a real SQLite file, with no bus: for tests that need many steps."""

import contextlib
import functools
import time

from sqlalchemy import create_engine

from evomesh.bus import subjects
from evomesh.config.settings import Settings
from evomesh.embeddings.vectors import pack
from evomesh.messages.learning import Regraded
from evomesh.messages.memory import RetrievalQuery
from evomesh.messages.requests import FeedbackRequest, Submission
from evomesh.messages.work import Answered, Attempt, Scores
from evomesh.records import Agent, Roster
from evomesh.task import Feedback, Task
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.advisor.retrieval.members import retrieve
from evomesh_memory.database.engine import Database
from evomesh_memory.database.migrating import migrate
from evomesh_memory.database.schema import grades
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.feedback.reading import take_feedback
from evomesh_memory.ledger.feedback.storing import store_scores, unsent_grades
from evomesh_memory.ledger.grades import feed
from evomesh_memory.ledger.tasks.finishing import store_results
from evomesh_memory.ledger.tasks.submitting import NewTask, prepare, store_tasks

ROSTER = Roster(agents={name: Agent(id=name, model="m") for name in "abcd"})
CHOICES = ("x", "y")


@functools.cache
def empty_database():
    """The SQLite file that the migrations make, so that each new pool need not run them."""
    with create_engine("sqlite://").connect() as connection:
        migrate(connection)
        connection.commit()
        return connection.connection.serialize()


class Evidence:
    """Plays the services round memory. Every member gives the same answer."""

    def __init__(self, home, **settings):
        self.settings = Settings(home=home, limits={"free_megabytes": 0}, **settings)
        self.database = Database(self.settings)
        self.database.upgrade()
        self.index = CaseIndex()

    def write(self, work, *arguments):
        with self.database.writing() as db:
            return work(db, *arguments)

    def read(self, work, *arguments):
        with self.database.reading() as db:
            return work(db, *arguments)

    def submit(self, task_id, vector=(1, 0), **fields):
        task = Task(**{"prompt": task_id, "choices": CHOICES, "niche": "n"} | fields)
        new = prepare(Submission(tenant="default", id=task_id, task=task, sent=time.time()))
        spec = new.spec.replace(vector=pack("m", vector))
        [stored] = self.write(store_tasks, [NewTask(new.submission, spec, new.key, new.digest)], {})
        return stored.spec

    def answer(self, task_id, team="abc", answer="x", shown=(), **fields):
        """Gives the message that ended the task, so that a test can deliver it again."""
        answered = Answered(
            spec=self.submit(task_id, **fields),
            team=tuple(team),
            structure="voting",
            answer=answer,
            attempts={member: Attempt(answer=answer, reply=answer) for member in team},
            shown=shown,
        )
        reference = fields.get("reference")
        finished = answered.finished(answered.ungraded)
        if reference:
            finished = finished.replace(scores=scores_of(answered, reference))
        self.write(store_results, [finished])
        return finished

    def tell(self, task_id, reference, batch=None):
        """Gives feedback, and the grader's replies."""
        feedback = Feedback(reference=reference, batch=batch)
        self.write(take_feedback, FeedbackRequest(tenant="default", id=task_id, feedback=feedback))
        replies = [
            Regraded(
                grade=one.grade,
                result=one.answered.ungraded,
                scores=scores_of(one.answered, one.evidence.key.references[0]),
            )
            for one in self.read(unsent_grades, 1000)
        ]
        self.write(Writer.update, grades, {one.grade: {"unsent": None} for one in replies})
        self.write(store_scores, replies)
        return replies

    def shown_to(self, agent, vector=(1, 0), **fields):
        query = RetrievalQuery(
            spec=self.submit(f"q{time.time_ns()}", vector, **fields), team=(agent,)
        )
        self.read(self.index.catch_up)
        return self.read(retrieve, self.index, query, {})[agent]

    async def ask(self, rpc, message, seconds):
        """Stands in for the bus, to a service that follows the log."""
        return self.read(
            {subjects.CHANGES: feed.changed_niches, subjects.HISTORY: feed.read_history}[rpc],
            message,
        )


def scores_of(answered, reference):
    reward = float(answered.answer == reference)
    own = dict.fromkeys(answered.team, reward)
    return Scores(reward=reward, own_rewards=own, correction=reference)


@contextlib.contextmanager
def open_evidence(home, **settings):
    evidence = Evidence(home, **settings)
    try:
        yield evidence
    finally:
        evidence.database.close()
