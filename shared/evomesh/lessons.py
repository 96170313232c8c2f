"""Making lessons. An id tells a lesson's kind and origin, so buckets can be searched by id."""

from evomesh.api.lessons import Case, LessonKind, Source
from evomesh.messages.learning import Graded
from evomesh.messages.work import TaskSpec, Team
from evomesh.records import Lesson
from evomesh.text import CASE_CHARACTERS, clipped, sha256_hex


def make_lesson(
    kind: LessonKind, niche: str | None, source: Source, text: str = "", case: Case | None = None
) -> Lesson:
    """The same content from the same task has the same id."""
    content = f"{niche}\n{text}\n{case.model_dump_json() if case else ''}"
    origin = source.origin or sha256_hex(content)[-12:]
    lesson_id = f"{kind[0]}{origin}{sha256_hex(content)[:4]}"
    return Lesson(id=lesson_id, kind=kind, niche=niche, text=text, case=case, source=source)


def source_of(spec: TaskSpec, agents: Team, *, dreamt: bool = False) -> Source:
    # An id alone will not do: an imported pool's lessons may come from another task "1".
    origin = sha256_hex(f"{spec.id}\n{spec.instruction}\n{spec.prompt}")[:12]
    return Source(task=spec.id, tags=spec.tags, origin=origin, agents=agents, dreamt=dreamt)


def origin_of(lesson_id: str) -> str:
    return lesson_id[1:13]


def is_kind(lesson_id: str, *kinds: LessonKind) -> bool:
    return any(lesson_id[0] == kind[0] for kind in kinds)


def case_of(graded: Graded, answer: str, *, right: bool = True) -> Case:
    spec = graded.answered.spec
    # The last turn of a conversation means little without those before it.
    turns = (f"{turn.role}: {turn.content}" for turn in spec.earlier_turns)
    setting = "\n".join(filter(None, (spec.instruction, *turns)))
    return Case(
        prompt=clipped(spec.prompt, CASE_CHARACTERS),
        instruction=clipped(setting, CASE_CHARACTERS) or None,
        answer=clipped(answer, CASE_CHARACTERS),
        right=right,
        worked=graded.worked or len(answer) > CASE_CHARACTERS,
    )
