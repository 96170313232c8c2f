"""The model works step by step before it answers."""

from evomesh.kinds.kind import AnswerKind
from evomesh.methods.method import Method, Sandbox


class Reason(Method):
    name = "reason"
    rank = 20

    def suits(self, kind: AnswerKind) -> bool:
        return kind.is_problem or bool(kind.form.option_texts)

    def request(self, kind: AnswerKind) -> str:
        ending = kind.request or 'End with "Answer:" and your whole answer.'
        return f"First work step by step. Give the answer only after that.\n{ending}"

    async def answer(self, reply: str, kind: AnswerKind, sandbox: Sandbox) -> str:
        stated = reply if kind.request else reply.rpartition("Answer:")[2]
        return await super().answer(stated, kind, sandbox)


METHOD = Reason()
