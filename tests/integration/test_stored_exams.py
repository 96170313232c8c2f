"""Which stored cases a model is asked again, on a real database."""

from random import Random

from evomesh.messages.memory import ExamQuery
from evomesh.task import Task
from evomesh_memory.advisor.replays.exams import stored_cases
from evomesh_memory.database.schema import cases
from evomesh_memory.ledger.tasks.loading import read_examples, store_examples

PROSE = "We are sorry, and will send another parcel today."


def load(evidence, references):
    tasks = [Task(prompt=name, reference=one, niche="n") for name, one in references.items()]
    evidence.write(store_examples, read_examples("default", tasks), None)


def asked(evidence, most=50):
    evidence.read(evidence.index.catch_up)
    query = ExamQuery(graded=True, drill=False, stored=most, tenant="default")
    found = evidence.read(stored_cases, evidence.index, query, Random(0))
    return {case.spec.prompt for case in found.cases}


def test_reported_mistakes_are_not_asked_again_but_fairly_sampled_ones_are(evidence):
    for number in range(30):
        evidence.answer(f"t{number}")
    for number in range(0, 30, 3):
        evidence.tell(f"t{number}", "y")
    evidence.tell("t1", "x")
    evidence.answer("with its reference", reference="y")
    assert asked(evidence) == {"t1", "with its reference"}


def test_prose_is_not_asked_again(evidence):
    load(evidence, {"phrase": "New York", "prose": PROSE})
    assert asked(evidence) == {"phrase"}


def test_accepted_answer_is_asked_again_only_if_another_could_be_found_wrong(evidence):
    evidence.answer("choice", reference="x")
    evidence.answer("words", reference="x", choices=(), grader="exact")
    evidence.write(lambda db: db.run(cases.update().values(key=None)))
    assert asked(evidence) == {"choice"}


def test_few_cases_that_can_be_asked_are_found_among_many_that_cannot(evidence):
    phrases = {f"phrase {number}": "New York" for number in range(6)}
    load(evidence, phrases | {f"prose {number}": PROSE for number in range(100)})
    assert asked(evidence, most=6) == phrases.keys()
