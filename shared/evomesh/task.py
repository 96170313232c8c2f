"""The public contract: a task going in and its result coming out."""

import json
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    field_validator,
    model_validator,
)

from evomesh.console_tests import as_python
from evomesh.data import Data
from evomesh.tools import ToolCall, Toolset

MAX_TASK_BYTES = 256 * 1024
MAX_METADATA_BYTES = 16 * 1024
MAX_METADATA_DEPTH = 32  # each message that carries it adds levels, and JSON's parser has a limit
ID_PATTERN = r"^[A-Za-z0-9_-]{1,128}$"  # one token of a subject, a key or a URL
TENANT_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"
JOB_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
JobName = Annotated[str, Field(pattern=JOB_PATTERN)]
TenantName = Annotated[str, Field(pattern=TENANT_PATTERN)]
BUILT_IN_GRADERS = ("exact", "choice", "math", "f1", "code", "json", "judge")

GraderName = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]  # one of those, or the user's own
Status = Literal["queued", "running", "done", "failed"]
Route = Literal["team", "solo", "recall"]
Failure = Literal["invalid", "endpoint", "no_answer", "no_agents", "limit", "tool", "internal"]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _as_json_schema(schema: object) -> object:
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return schema.model_json_schema()
    return schema


Schema = Annotated[dict[str, JsonValue], BeforeValidator(_as_json_schema)]  # or a pydantic class
Text = Annotated[str, AfterValidator(_not_blank)]
Label = Annotated[Text, Field(max_length=200)]
RareCount = Annotated[int, Field(exclude_if=lambda count: not count)]
_AS_TEXT = ConfigDict(coerce_numbers_to_str=True, defer_build=True)
_LISTED = TypeAdapter(tuple[Text, ...], config=_AS_TEXT)
_DESCRIBED = TypeAdapter(dict[Text, str], config=ConfigDict(defer_build=True))


def _choices(given: object) -> object:
    """Checks a list or a table as what it is, so that a refusal does not speak of both."""
    if isinstance(given, dict):
        return _DESCRIBED.validate_python(given) or ()
    return (
        ()
        if given is None
        else _LISTED.validate_python([given] if isinstance(given, str) else given)
    )


# The labels, or each label with its description.
Choices = Annotated[tuple[str, ...] | dict[str, str], BeforeValidator(_choices)]


def _depth(value: JsonValue) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _small(metadata: JsonValue) -> JsonValue:
    if _depth(metadata) > MAX_METADATA_DEPTH:
        raise ValueError(f"must have at most {MAX_METADATA_DEPTH} levels")
    text = json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    if len(text.encode(errors="replace")) > MAX_METADATA_BYTES:
        raise ValueError(f"must be at most {MAX_METADATA_BYTES // 1024} KiB of JSON")
    return metadata


# The caller's own. It comes back with the result, and no model is shown it.
Metadata = Annotated[JsonValue, Field(exclude_if=lambda metadata: metadata is None)]


class Turn(Data):
    model_config = ConfigDict(extra="forbid")

    role: Literal["user", "assistant", "tool"]
    content: str
    # The call whose result a tool's turn holds.
    call: ToolCall | None = Field(default=None, exclude_if=lambda call: call is None)
    name: Label | None = Field(default=None, exclude_if=lambda name: name is None)  # its speaker's

    @model_validator(mode="after")
    def _tool_names_its_call(self) -> Self:
        if (self.role == "tool") != (self.call is not None):
            raise ValueError("a turn has a call if, and only if, its role is tool")
        return self


class Sampling(Data):
    """OpenAI's parameters for a model call. Each takes the place of the model's own setting."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    seed: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    stop: tuple[Annotated[str, Field(min_length=1)], ...] | None = None
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    reasoning_effort: Label | None = None
    verbosity: Label | None = None

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: object) -> object:
        return ((stop,) if isinstance(stop, str) else stop) or None


class Task(Data):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    prompt: Text
    id: Annotated[str, Field(pattern=ID_PATTERN)] | None = None
    job: JobName | None = None  # in place of the instruction, choices, schema and grader
    instruction: str | None = None
    earlier_turns: tuple[Turn, ...] = ()  # the conversation that the prompt goes on from
    tags: tuple[Label, ...] = ()
    json_schema: Schema | None = Field(default=None, alias="schema")
    niche: Label | None = None
    reference: JsonValue = None
    grader: GraderName | None = None
    check: GraderName | None = None  # judges each answer before it is final
    choices: Choices = ()
    tests: tuple[Text, ...] = ()
    structure: str | None = None
    max_tokens: int | None = Field(default=None, gt=0, le=1_000_000)
    sampling: Sampling | None = None
    tools: Toolset | None = None  # the caller's own: a call of them is an answer
    later_turns: tuple[
        Turn, ...
    ] = ()  # since the prompt: tools' results, and the assistant's words
    context: str | None = None  # read for this task, and stored only until it ends
    user: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    tenant: TenantName | None = None  # only an admin may name another than their credential's
    metadata: Annotated[Metadata, AfterValidator(_small)] = None

    @field_validator("tags", "tests", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        if value is None:
            return ()
        return (value,) if isinstance(value, str) else value

    @field_validator("tests", mode="before")
    @classmethod
    def _exchanges_as_python(cls, tests: object) -> object:
        return list(map(as_python, tests)) if isinstance(tests, list | tuple) else tests

    @field_validator("later_turns")
    @classmethod
    def _ask_nothing_new(cls, turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
        if turns and turns[-1].role == "user":
            raise ValueError("the last must be a tool's or the assistant's")
        return turns

    @property
    def has_context(self) -> bool:
        """Tells whether it holds text that must not outlast it: context, results, later turns."""
        has_results = any(turn.role == "tool" for turn in self.earlier_turns)
        return bool(self.context or self.later_turns) or has_results

    @property
    def references(self) -> tuple[str, ...]:
        """Gives every acceptable answer, as text."""
        wants_array = self.json_schema is not None and self.json_schema.get("type") == "array"
        many = self.reference if isinstance(self.reference, list) and not wants_array else None
        return tuple(
            one if isinstance(one, str) else json.dumps(one, ensure_ascii=False)
            for one in ([self.reference] if many is None else many)
            if one is not None
        )


class Feedback(Data):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    id: str | None = None  # the task's; over HTTP it is in the path
    reward: float | None = Field(default=None, ge=0, le=1)
    reference: JsonValue = None
    comment: str | None = Field(default=None, max_length=1000)
    batch: Label | None = None  # a name by which it can be rolled back with others

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.reward is None and not Task(prompt="?", reference=self.reference).references:
            raise ValueError("feedback needs a reward, a reference or both")
        return self


class Usage(Data):
    """One model's tokens, and what they cost if it has a price."""

    calls: int = 0
    prompt: int = 0
    cached: RareCount = 0
    cache_write: RareCount = 0
    completion: int = 0
    cost: float | None = None

    def __add__(self, other: Self) -> Self:
        return type(self)(
            calls=self.calls + other.calls,
            prompt=self.prompt + other.prompt,
            cached=self.cached + other.cached,
            cache_write=self.cache_write + other.cache_write,
            completion=self.completion + other.completion,
            cost=total_cost((self.cost, other.cost)),
        )


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Adds up the costs that are known. Gives None if none is."""
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 12) if known else None


class Tokens(Data):
    prompt: int = 0
    # Of the prompt's tokens, those that the server read from its cache, and those it wrote there.
    cached: RareCount = 0
    cache_write: RareCount = 0
    completion: int = 0
    # Set when an endpoint reported no usage for one of the calls.
    estimated: bool = Field(default=False, exclude_if=lambda estimated: not estimated)
    by_model: dict[str, Usage] = Field(default_factory=dict, exclude_if=lambda usage: not usage)

    def __add__(self, other: Self) -> Self:
        mine, theirs = self.by_model, other.by_model
        both = {model: mine[model] + theirs[model] for model in mine.keys() & theirs}
        return type(self)(
            by_model=mine | theirs | both,
            prompt=self.prompt + other.prompt,
            cached=self.cached + other.cached,
            cache_write=self.cache_write + other.cache_write,
            completion=self.completion + other.completion,
            estimated=self.estimated or other.estimated,
        )

    @property
    def total(self) -> int:
        return self.prompt + self.completion

    @property
    def cost(self) -> float | None:
        return total_cost(usage.cost for usage in self.by_model.values())


class Alternative(Data):
    """A runner-up."""

    answer: str
    confidence: float | None = None


class Result(Data):
    id: str
    status: Status
    answer: str | None = None
    # `forget` has emptied the answer, which quoted a forgotten task, or has erased the task.
    erased: bool = Field(default=False, exclude_if=lambda erased: not erased)
    confidence: float | None = None  # the chance that it is right; None while there is no evidence
    needs_review: bool = True
    # Set if the answer was found wrong, or its agents, or while its job cannot keep its bound.
    review_reason: str | None = Field(default=None, exclude_if=lambda reason: reason is None)
    audit: bool = False  # drawn at random: its grade is wanted, be it right or wrong
    field_confidence: dict[str, float] = Field(default_factory=dict, exclude_if=lambda f: not f)
    alternatives: tuple[Alternative, ...] = ()
    cases: tuple[str, ...] = ()  # the ids of the graded cases behind it
    reward: float | None = None
    # Whether each field of a JSON answer is right, if it was graded so.
    fields: dict[str, bool] = Field(default_factory=dict, exclude_if=lambda fields: not fields)
    grader: GraderName | None = None
    job: str | None = None  # None: its job has no name
    job_version: int | None = None
    niche: str | None = None
    team: tuple[str, ...] = ()
    path: Route | None = None
    structure: str | None = None
    method: str | None = None  # the one behind the answer; None if no agent gave it
    tokens: Tokens = Field(default_factory=Tokens)
    usage: dict[str, Usage] = Field(default_factory=dict)  # by the name of a model
    cost: float | None = None  # None: the models have no prices
    error: str | None = None
    failure: Failure | None = None
    # If it failed because its own `max_tokens` cut the replies off: the text up to there.
    partial: str | None = Field(default=None, exclude_if=lambda text: text is None)
    metadata: Metadata = None

    @property
    def spent(self) -> Tokens:
        """Gives its tokens with their usage by model, so that results' can be added up."""
        return self.tokens.replace(by_model=self.usage)

    def charged(self, tokens: Tokens) -> Self:
        """Adds tokens to the result's, along with its usage by model and its cost."""
        spent = self.spent + tokens
        cost = total_cost((self.cost, tokens.cost))
        return self.replace(tokens=spent.replace(by_model={}), usage=spent.by_model, cost=cost)

    @property
    def final(self) -> bool:
        return self.status in ("done", "failed")

    @property
    def problem(self) -> str | None:
        """Says what went wrong, or that the answer was erased."""
        return self.review_reason if self.erased else self.error

    @property
    def score(self) -> float:
        """Gives its share toward accuracy. No grade counts as wrong, as does one wrong field."""
        return (self.reward or 0) if all(self.fields.values()) else 0
