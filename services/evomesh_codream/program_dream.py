"""A dream that writes a program. A model can hardly repair one, so each try starts afresh."""

import logging

from evomesh.answers.parse.mentions import DATE_NOTATIONS, mentions
from evomesh.answers.parse.python_text import read_code
from evomesh.api.lessons import ProgramTrial
from evomesh.bus import subjects
from evomesh.errors import UserError
from evomesh.messages.dreams import NewProgram, ProgramBrief, ProgramQuery
from evomesh.text import TEXT_CHARACTERS, clipped
from evomesh_codream.dreamer import Dreamer, prompts

LONGEST_PROGRAM = 8000  # characters

log = logging.getLogger(__name__)


async def dream_program(
    dreamer: Dreamer, query: ProgramQuery, models: float | None = None
) -> ProgramTrial | None:
    """Writes one and has it tried, or gives None if that is not worth it or cannot be done.

    `models` is their accuracy in the job, if it is known from more than its grades.
    """
    try:
        briefs = await dreamer.bus.ask(subjects.PROGRAM_BRIEF, query, seconds=600)
    except UserError as error:
        log.info("No program is dreamt: %s", error)
        return None
    for brief in briefs.items:
        instruction = clipped(query.spec.instruction or "", TEXT_CHARACTERS)
        request = prompts.render(
            "program", brief=brief, instruction=instruction, reads_dates=_reads_dates(brief)
        )
        if (
            await dreamer.affords_dream(request)
            and (reply := await dreamer.write(request)) is not None
        ):
            known = models if brief.models is None else brief.models
            new = NewProgram(
                tenant=query.spec.tenant,
                code=_code_in(reply)[:LONGEST_PROGRAM],
                grades=tuple(sample.grade for sample in brief.samples),
                author=dreamer.agent,
                trial=ProgramTrial(field=brief.field, models=None if brief.field else known),
            )
            return await dreamer.bus.ask(subjects.TRY_PROGRAM, new, seconds=1200)
    return None


def _reads_dates(brief: ProgramBrief) -> bool:
    """A small model cannot write a reader of dates, but word of one misleads it in other jobs."""
    dated = [s for s in brief.samples if any(any(mentions(s.prompt, n)) for n in DATE_NOTATIONS)]
    return 2 * len(dated) > len(brief.samples)


def _code_in(reply: str) -> str:
    try:
        return read_code(reply)
    except ValueError:  # it is stored all the same, so that the try counts
        return "# The reply held no code."
