"""What a kind of answer says about itself. A kind overrides only what differs from this."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.compare.words import grade_words
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grade import Grade
from evomesh.answers.spec.parts import Part
from evomesh.answers.spec.schemas import Schema
from evomesh.task import GraderName, Task

Labels = tuple[str, ...]  # one choice, or a sorted set of them


@dataclass(frozen=True)
class AnswerKind(ABC):
    """How the answers to one form are asked for, read, compared, split, merged and graded."""

    form: AnswerForm

    name: ClassVar[str]  # as forms store it; kinds that share one are told apart by `suits`
    rank: ClassVar[int] = 0  # the lowest has the first pick of tasks and forms
    request: ClassVar[str] = ""  # tells a model how to reply; with none, the reply is the answer
    method: ClassVar[str] = "direct"  # the one that this request asks for
    reply_tokens: ClassVar[int] = 50  # of a usual reply, for estimates
    replies_in_json: ClassVar[bool] = False
    is_json: ClassVar[bool] = False  # the answer itself is a JSON value
    is_label: ClassVar[bool] = False  # the answer is a name, which can be renamed
    is_program: ClassVar[bool] = False  # tests grade it, and a reference is only an example
    is_words: ClassVar[bool] = False  # a late reference may show it to be of another kind
    is_worked: ClassVar[bool] = False  # it takes working out, so a bare answer is no example
    is_problem: ClassVar[bool] = False  # it is short, and may have to be worked out
    has_one_answer: ClassVar[bool] = False  # whatever differs from a right answer is wrong

    @classmethod
    def grader_for(cls, task: Task) -> GraderName | None:
        """Names the grader of a task that names none, if the task looks like this kind's."""
        return None

    @classmethod
    def form_for(cls, task: Task, grader: GraderName | None) -> AnswerForm | None:
        """Gives the task's form, if it wants this kind of answer."""
        return AnswerForm(kind=cls.name) if grader == cls.name else None

    @classmethod
    def suits(cls, form: AnswerForm) -> bool:
        return form.kind == cls.name

    def references(self, task: Task, grader: GraderName) -> tuple[str, ...]:
        """Spells each reference as a right answer would be read, or raises UserError."""
        return tuple(one.strip() for one in task.references)

    @property
    def reply_schema(self) -> Schema | None:
        """Gives the schema of the reply {"answer": ...}, or None if nothing binds the answer."""
        return None

    def as_reply(self, answer: str) -> str | None:
        """Writes a right answer as a reply, if a model would do well to imitate it."""
        return None

    @abstractmethod
    def read(self, reply: str, *, lenient: bool = False) -> str:
        """Returns the answer in a reply, as `answers.read_answer` describes."""

    async def same(self, a: str, b: str) -> bool:
        """Compares two answers that have been read."""
        return a == b

    async def grade(self, answer: str, reference: str, grader: GraderName) -> Grade:
        """Grades an answer that has been read. A ValueError means an unreadable reference."""
        expected = self.read(reference, lenient=True)
        if grader == "f1":
            return grade_words(answer, reference, expected, grader)
        return Grade.whole(await self.same(expected, answer), "The answer is not the reference.")

    def merge(self, answers: Sequence[str], favourite: str) -> str | None:
        """Makes an answer of each part's majority, if it can. The favourite settles the rest."""
        return None

    @property
    def parts(self) -> tuple[Part, ...]:
        """Lists the parts that the form declares. An answer may have others."""
        return (Part(),)

    def split(self, answer: str) -> dict[FieldPath, JsonValue]:
        """Gives the value of each of an answer's parts."""
        return {(): answer}

    def join(self, values: Mapping[FieldPath, JsonValue]) -> str | None:
        """Builds an answer from its parts' values, or gives None if the form refuses it."""
        answer = values.get(())
        return answer if isinstance(answer, str) else None

    @property
    def labels(self) -> tuple[str, ...]:
        """Gives the labels on offer, if a whole answer is one of them, or a set of them."""
        return ()

    @property
    def luck(self) -> float:
        """Gives the chance that a blind guess is right."""
        return 0

    @property
    def is_closed(self) -> bool:
        """Tells whether an answer holds only values that the form lists, and so nobody's text."""
        return False
