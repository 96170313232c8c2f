"""A job is a niche's tasks that share one instruction and one form of answer."""

from functools import lru_cache

from evomesh.answers.spec.form import AnswerForm
from evomesh.text import sha256_hex


def job_of(instruction: str | None, form: AnswerForm) -> str:
    # Options that the prompt lists are part of the question, not of the job.
    choices = () if form.option_texts else tuple(sorted(form.choices))
    return _digest(
        instruction or "", form.replace(choices=choices, option_texts=()).model_dump_json()
    )


@lru_cache(maxsize=256)
def _digest(instruction: str, form: str) -> str:
    return sha256_hex(f"{form}\n{instruction}")[:16]
