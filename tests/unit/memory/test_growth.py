"""Work that must not grow with the number of cases."""

from evomesh.task import Task
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.ledger.tasks.loading import read_examples, store_examples
from tests.support.database import open_evidence


def steps_to_refresh(db):
    steps, sqlite = [], db.connection.connection.driver_connection
    sqlite.set_progress_handler(lambda: steps.append(1), 1)
    refresh(db, range(1, 21))
    sqlite.set_progress_handler(None, 1)
    return len(steps)


def test_batch_of_grades_takes_no_more_steps_in_a_larger_database(tmp_path):
    steps = []
    with open_evidence(tmp_path) as evidence:
        for numbers in (range(50), range(50, 500)):
            tasks = [Task(prompt=f"p{n}", reference="x", niche="n") for n in numbers]
            evidence.write(store_examples, read_examples("default", tasks), None)
            steps.append(evidence.write(steps_to_refresh))
    assert steps[0] == steps[1]
