"""The model gives the answer, and no working."""

from evomesh.kinds.kind import AnswerKind
from evomesh.methods.method import Method


class Direct(Method):
    name = "direct"
    rank = 30

    def request(self, kind: AnswerKind) -> str:
        return 'Show no working. Reply with only the line "Answer: <the result>".'


METHOD = Direct()
