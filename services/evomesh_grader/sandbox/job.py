"""What the grader sends to the sandboxed process. Plain tuples, so that it starts quickly."""

from typing import NamedTuple

CONFINED = "confined\n"  # the process's first words; without them, the sandbox is at fault
OUTPUT_CHARACTERS = 500_000


class GradedProgram(NamedTuple):
    setup: list[str]  # from the prompt, a statement each; one that fails is skipped
    answer: str
    tests: list[str]
    script: str = ""  # an answer that a test runs as a whole program


class Script(NamedTuple):
    code: str
    stdin: str


class Outcome(NamedTuple):
    failure: str | None
    output: str = ""


class ResourceLimits(NamedTuple):
    cpu_seconds: int = 10
    wall_seconds: float = 30
    memory_bytes: int = 1024**3
    file_bytes: int = 16 * 1024**2
    files: int = 64
