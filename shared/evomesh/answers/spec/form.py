"""Says what kind of answer a task wants. Agents see this, so it holds nothing of the reference."""

from typing import Literal

from pydantic import Field, JsonValue

from evomesh.data import Data
from evomesh.tools import Toolset

Kind = Literal["choice", "json", "math", "code", "short", "text"]


class AnswerForm(Data):
    kind: Kind
    choices: tuple[str, ...] = ()
    json_schema: dict[str, JsonValue] | None = None
    # When the choices are the letters of options that the prompt lists: what each stands for.
    option_texts: tuple[str, ...] = ()
    # The caller's tools. Calls of them are an answer too, whatever the kind.
    tools: Toolset | None = Field(default=None, exclude_if=lambda tools: tools is None)
