"""The model writes a program. The answer is the last line that it prints in the sandbox."""

from evomesh.answers.parse.fences import fences
from evomesh.answers.parse.python_text import parsed, read_code
from evomesh.kinds.kind import AnswerKind
from evomesh.methods.method import Method, Sandbox


class Program(Method):
    name = "program"
    rank = 10
    needs_sandbox = True
    most_cases = 1  # a case holds no program, so it shows only how an answer is written

    def request(self, kind: AnswerKind) -> str:
        form = " as JSON" if kind.is_json else ""
        return (
            "Write a short Python program that works out the answer. Reply with only one code "
            "block, with no comments. It reads no input, and ends by printing the bare "
            f"answer{form}, with no label."
        )

    def is_followed_in(self, reply: str) -> bool:
        return "print(" in reply or any(one.language.startswith("py") for one in fences(reply))

    async def answer(self, reply: str, kind: AnswerKind, sandbox: Sandbox) -> str:
        blocks = [one.body for one in fences(reply) if one.language.startswith("py")]
        code = "\n".join(filter(parsed, blocks)) or read_code(reply)
        if not (printed := (await sandbox(code)).strip()):
            raise ValueError("The program printed nothing.")
        return await super().answer(printed.splitlines()[-1], kind, sandbox)


METHOD = Program()
