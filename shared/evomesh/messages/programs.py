"""A program that a model wrote, which only the grader's sandbox may run."""

from evomesh.data import Data


class Program(Data):
    """Runs once, in a process of its own. With no sandbox, the request raises UserError."""

    tenant: str  # whose turn it takes
    code: str
    stdin: str = ""


class Printed(Data):
    output: str = ""  # the end of it, if it is very long
    error: str | None = None  # why the program did not reach its end
