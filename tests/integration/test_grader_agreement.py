"""The graders against public task sets. No task names a grader, so the choice is tested too."""

import asyncio
import json

import pytest

from tests.support.datasets import dataset, records
from tests.support.grading import graded, reward

pytestmark = pytest.mark.slow


async def test_math_agrees_with_every_recorded_gsm8k_flag():
    agreed = [
        await reward(attempt["solution"], reference=row["ground_truth"]) == attempt["is_correct"]
        for row in records("gsm8k_model_solutions.jsonl")
        for attempt in row.values()
        if isinstance(attempt, dict)
    ]
    assert agreed == [True] * 1200


async def test_every_math_solution_passes_and_its_neighbours_answer_does_not():
    rows = records("math500_level45.jsonl")
    for row, other in zip(rows, rows[1:] + rows[:1], strict=True):
        assert await reward(row["solution"], reference=row["answer"]) == 1, row["answer"]
        if other["answer"].removeprefix("x=") != row["answer"].removeprefix("x="):
            assert await reward(other["solution"], reference=row["answer"]) == 0, row["answer"]


async def failures(gradings):
    return [grade.detail for grade in await asyncio.gather(*gradings) if grade.reward != 1]


async def test_every_humaneval_solution_passes():
    rows = records("humaneval.jsonl")
    # In turn: the whole module in a fence, the function without the prompt's helpers, the body.
    replies = [
        [
            f"```python\n{row['prompt']}{row['canonical_solution']}```",
            row["prompt"][row["prompt"].rindex(f"def {row['entry_point']}") :]
            + row["canonical_solution"],
            row["canonical_solution"],
        ][n % 3]
        for n, row in enumerate(rows)
    ]
    assert len(rows) == 164
    assert not await failures(
        graded(reply, prompt=row["prompt"], tests=row["test"])
        for reply, row in zip(replies, rows, strict=True)
    )


async def test_every_mbpp_solution_passes():
    rows = records("mbpp_sanitized.jsonl")
    assert len(rows) == 200
    assert not await failures(
        graded(row["code"], prompt=row["prompt"], tests=row["test_imports"] + row["test_list"])
        for row in rows
    )


@pytest.mark.parametrize("name", ["date_understanding", "logical_deduction_five_objects"])
async def test_only_the_right_letter_passes_bbh(name):
    for row in json.loads(dataset(f"bbh_{name}.json").read_text())["examples"]:
        task = {"prompt": row["input"], "reference": row["target"]}
        passed = [f"({x})" for x in "ABCDEF" if await reward(f"So the answer is {x}.", **task)]
        assert passed == [row["target"]]


async def test_every_hotpotqa_and_drop_reference_earns_full_marks():
    answers = [[row["answer"]] for row in records("hotpotqa_distractor.jsonl")]
    answers += [row["ref_text"].split("|") for row in records("drop_dev.jsonl")]
    for references in answers:
        for grader in (None, "f1"):
            reply = f"Let me see.\n\n**Answer:** {references[-1]}"
            assert await reward(reply, reference=references, grader=grader) == 1, references
