"""A few words, such as a name."""

from evomesh.answers.compare.words import SHORT_WORDS, grade_words
from evomesh.answers.parse.wording import read_short, same_words
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grade import Grade
from evomesh.kinds.kind import AnswerKind
from evomesh.task import GraderName, Task


class Short(AnswerKind):
    name = "short"
    rank = 60
    request = 'End with a line "Answer: <the answer, in as few words as possible>".'
    is_label = is_words = is_problem = True

    @classmethod
    def grader_for(cls, task: Task) -> GraderName | None:
        is_one_word = task.references and all(len(one.split()) == 1 for one in task.references)
        return "exact" if is_one_word else None

    @classmethod
    def form_for(cls, task: Task, grader: GraderName | None) -> AnswerForm | None:
        if grader in ("exact", "f1", "choice") and all(map(_is_short, task.references)):
            return AnswerForm(kind=cls.name)
        return None

    def as_reply(self, answer: str) -> str:
        return f"Answer: {answer}"

    def read(self, reply: str, *, lenient: bool = False) -> str:
        return read_short(reply)

    async def same(self, a: str, b: str) -> bool:
        return same_words(a, b)

    async def grade(self, answer: str, reference: str, grader: GraderName) -> Grade:
        return grade_words(answer, reference, self.read(reference), grader)


def _is_short(reference: str) -> bool:
    return "\n" not in reference.strip() and len(reference.split()) <= SHORT_WORDS


KIND = Short
