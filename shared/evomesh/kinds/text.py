"""Prose: the whole reply is the answer. A task that no other kind takes is of this one."""

from evomesh.answers.compare.words import grade_words, states_in_passing
from evomesh.answers.parse.statements import statements, undecorated
from evomesh.answers.parse.wording import same_words
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grade import Grade
from evomesh.kinds.kind import AnswerKind
from evomesh.task import GraderName, Task


class Text(AnswerKind):
    name = "text"
    rank = 100
    reply_tokens = 200
    is_words = True

    @classmethod
    def grader_for(cls, task: Task) -> GraderName | None:
        return "f1" if task.references else None  # never the judge, which spends tokens

    @classmethod
    def form_for(cls, task: Task, grader: GraderName | None) -> AnswerForm:
        return AnswerForm(kind=cls.name)

    def as_reply(self, answer: str) -> str:
        return answer

    def read(self, reply: str, *, lenient: bool = False) -> str:
        return reply.strip()

    async def same(self, a: str, b: str) -> bool:
        return same_words(_conclusion(a), _conclusion(b))

    async def grade(self, answer: str, reference: str, grader: GraderName) -> Grade:
        if states_in_passing(answer, reference):
            return Grade(reward=1)
        return grade_words(answer, reference, self.read(reference), grader)


def _conclusion(text: str) -> str:
    """Returns the answer stated on the last line, or else the whole text."""
    stated = statements(text.rpartition("\n")[2])
    return undecorated(stated[0]) if stated else text


KIND = Text
