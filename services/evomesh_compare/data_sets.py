"""A record of each of the paper's data sets, as a row of a task file."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from evomesh.console_tests import as_python
from evomesh.task import MAX_TASK_BYTES

Record = Mapping[str, Any]
Fields = dict[str, object]

PROGRAM = "Write a Python 3 program that reads standard input and writes standard output."
TEST_BYTES = MAX_TASK_BYTES - 32 * 1024  # the rest is for the prompt
TESTS_CUT = "tests-cut"  # the tag of a task that could not hold all its tests


def _mathematics(record: Record) -> Fields:
    prompt = record["problem"] if "problem" in record else record["question"]
    return {"prompt": prompt, "reference": str(record["answer"]), "grader": "math"}


def _humaneval(record: Record) -> Fields:
    return {name: record[name] for name in ("prompt", "test", "entry_point")}


def _mbpp(record: Record) -> Fields:
    return {name: record[name] for name in ("prompt", "code", "test_imports", "test_list")}


def _mbpp_plus(record: Record) -> Fields:
    if len(json.dumps(record["test"])) > TEST_BYTES:
        return _mbpp(record) | {"tags": [TESTS_CUT]}
    return _mbpp(record) | {"test_list": [record["test"]]}


def _code_contests(record: Record) -> Fields:
    tests, room, tags = [], TEST_BYTES, []
    for kind in ("public_tests", "private_tests", "generated_tests"):
        for given, expected in zip(record[kind]["input"], record[kind]["output"], strict=True):
            test = as_python({"input": given, "output": expected})
            if (size := len(json.dumps(test)) + 1) <= room:
                tests.append(test)
                room -= size
            else:
                tags = [TESTS_CUT]
    return {"prompt": record["description"], "instruction": PROGRAM, "tests": tests, "tags": tags}


def _hotpot_qa(record: Record) -> Fields:
    passages = [f"{title}: {''.join(sentences)}" for title, sentences in record["context"]]
    prompt = "\n\n".join([*passages, f"Question: {record['question']}"])
    return {"prompt": prompt, "reference": record["answer"], "grader": "f1"}


def _drop(record: Record) -> Fields:
    answers = [answer for answer in record["ref_text"].split("|") if answer.strip()]
    prompt = record["context"].removesuffix("\nAnswer:")
    return {"prompt": prompt, "reference": answers, "grader": "f1"}


DATA_SETS: dict[str, Callable[[Record], Fields]] = {
    "gsm8k": _mathematics,
    "math": _mathematics,
    "aime": _mathematics,
    "humaneval": _humaneval,
    "mbpp": _mbpp,
    "mbppplus": _mbpp_plus,
    "codecontests": _code_contests,
    "hotpotqa": _hotpot_qa,
    "drop": _drop,
}
