"""Has the grader's sandbox run dreamt programs. A task gets a process of its own."""

import json
from collections.abc import Mapping

from pydantic import JsonValue, TypeAdapter, ValidationError

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.messages import programs
from evomesh.messages.work import TaskSpec
from evomesh_memory.advisor.cases.programs import Program

AT_ONCE = 100  # stored cases in one process
_RETURNED = TypeAdapter(list[list[JsonValue]])  # for each prompt, one value or none
_HARNESS = """
import contextlib, io, json, signal, sys

def returned(prompt):
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    names = {"__name__": "solution"}
    with contextlib.suppress(BaseException), contextlib.redirect_stdout(io.StringIO()):
        with contextlib.suppress(Exception):  # its demonstration may fail
            exec(code, names)
        return json.dumps([names["solve"](prompt)], default=str, allow_nan=False)
    return "[]"

signal.signal(signal.SIGVTALRM, signal.default_int_handler)
code, prompts = json.load(sys.stdin)
print("[" + ",".join(map(returned, prompts)) + "]")
"""


async def run_on(bus: Bus, program: Program, spec: TaskSpec, prompts: Mapping[str, str]) -> None:
    """Adds to the program's outputs, by case. With no sandbox, it raises UserError."""
    lacking = [case for case in prompts if case not in program.outputs]
    for start in range(0, len(lacking), AT_ONCE):
        some = lacking[start : start + AT_ONCE]
        stdin = json.dumps([program.code, [prompts[case] for case in some]])
        script = programs.Program(tenant=spec.tenant, code=_HARNESS, stdin=stdin)
        printed = await bus.ask(subjects.RUN_PROGRAM, script, seconds=60)
        try:
            returned = dict(zip(some, _RETURNED.validate_json(printed.output), strict=False))
        except ValidationError:
            returned = {}
        for case in some:
            value = returned.get(case)
            program.outputs[case] = program.read(value[0], spec.form) if value else {}
