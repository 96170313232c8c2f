"""Reads from a team's work who stood behind its answer, and behind each field of it."""

import json
from collections.abc import Callable

from pydantic import JsonValue

from evomesh.answers.compare.fields import field_name, leaves
from evomesh.answers.compare.sameness import json_difference
from evomesh.answers.compare.values import spelt_alike
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.spec.schemas import declared_fields
from evomesh.kinds.registry import kind_of
from evomesh.messages.work import Attempt, TaskSpec, Team, Teamwork
from evomesh_memory.advisor.cases.parts import label_parts, values_of
from evomesh_memory.advisor.confidence.signals import Support, TeamAnswer

MOST_FIELDS = 200


def team_answer(spec: TaskSpec, work: Teamwork, answer: str, backers: Team) -> TeamAnswer:
    """Sums up who stood behind the answer. `backers` are the members who gave it themselves."""
    # Members whose calls were identical count as one.
    members = {own.witness or member: member for member, own in work.attempts.items()}
    heard = {m: work.attempts[m] for m in members.values() if work.attempts[m].answer is not None}

    def support(agrees: Callable[[str], bool], *traits: str) -> Support:
        sides = ([own.model for m, own in heard.items() if agrees(m) is s] for s in (True, False))
        return Support(tuple(next(sides)), tuple(next(sides)), traits)

    values, *others = _fields(spec, [answer, *(own.answer for own in heard.values())])
    theirs = dict(zip(heard, others, strict=True))
    kinds = {name: _kind(value, spec.prompt) for name, value in values.items()}

    def field(name: str) -> Support:
        def agrees(member: str) -> bool:
            return json_difference(values[name], theirs[member].get(name)) is None

        return support(agrees, kinds[name], f"field {name}", f"{kinds[name]} {name}")

    votes = [(own.model, values_of(own.answer, spec.form)) for own in heard.values()]
    parts = values_of(answer, spec.form)
    given = [value for one in (parts, *(vote for _, vote in votes)) for value in one.values()]
    first = next((work.attempts[m] for m in backers), Attempt(answer=None))
    return TeamAnswer(
        support=support(
            backers.__contains__, work.structure, *(f"{k} {name}" for name, k in kinds.items())
        ),
        length=first.tokens.completion,
        values=parts,
        votes=tuple((model, vote) for model, vote in votes if vote),
        labelled={path: part.size for path, part in label_parts(spec.form).items()},
        unquoted=tuple(one for one in given if _kind(one, spec.prompt) == "unquoted"),
        fields={name: field(name) for name in values},
    )


def _fields(spec: TaskSpec, answers: list[str | None]) -> list[dict[str, JsonValue]]:
    wholes = spelt_alike([_whole(spec, answer) for answer in answers], spec.form.json_schema)
    return [
        {field_name(path): leaf for path, leaf in list(leaves(whole))[:MOST_FIELDS]}
        for whole in wholes
    ]


def _whole(spec: TaskSpec, answer: str | None) -> dict[str, JsonValue]:
    """Gives an answer's fields. One that the schema declares and the answer leaves out is null."""
    value = decoded(answer) if kind_of(spec.form).is_json else None
    if not isinstance(value, dict) or calls_in(answer, spec.form.tools):
        return {}
    return dict.fromkeys(sorted(declared_fields(spec.form.json_schema))) | value


def _kind(value: JsonValue, prompt: str) -> str:
    if value is None:
        return "null"
    text = value if isinstance(value, str) else json.dumps(value)
    return "quoted" if text in prompt else "unquoted"
