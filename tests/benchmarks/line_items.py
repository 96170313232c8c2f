"""Times grading and correcting an invoice of 50 rows and one of 500, in processor time.

Run it as `python -m tests.benchmarks.line_items`.
"""

import asyncio
import json
import time

from evomesh.answers.spec.form import AnswerForm
from evomesh.grading.corrections import whole_correction, with_unchecked
from evomesh.grading.expectation import answer_key
from evomesh.grading.references import grade_by_references
from evomesh.task import Task
from tests.support.invoices import invoice, invoice_schema


def seconds(rows, unique):
    """Every quantity is wrong and a row is missing, so that no two rows are equal."""
    schema, right, given = invoice_schema(unique), invoice(rows), invoice(rows)
    given["items"] = [row | {"qty": 0} for row in given["items"][1:]]
    answer, form = json.dumps(given), AnswerForm(kind="json", json_schema=schema)
    began = time.process_time()
    key = answer_key(Task(prompt="?", json_schema=schema, reference=right))
    asyncio.run(grade_by_references(answer, key, form))
    named = {"items[3].qty": 7}
    whole = whole_correction(named, answer, form, None, ())
    key = answer_key(Task(prompt="?", json_schema=schema, reference=whole))
    grade = asyncio.run(grade_by_references(answer, with_unchecked(key, [named], form), form))
    assert [name for name, is_right in grade.fields.items() if not is_right] == [*named]
    return time.process_time() - began


if __name__ == "__main__":
    for unique in (False, True):
        short, long = (min(seconds(rows, unique) for _ in range(3)) for rows in (50, 500))
        print(f"uniqueItems={unique}: {short:.3f} s and {long:.3f} s, {long / short:.1f} times")
