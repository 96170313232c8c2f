"""Says what kind of answer a task wants. Agents see this, so it holds nothing of the reference."""

from pydantic import Field, JsonValue

from evomesh.data import Data
from evomesh.tools import Toolset


class AnswerForm(Data):
    kind: str  # the name of an AnswerKind
    choices: tuple[str, ...] = ()
    json_schema: dict[str, JsonValue] | None = None
    # When the choices are the letters of options that the prompt lists: what each stands for.
    option_texts: tuple[str, ...] = ()
    # The caller's tools. Calls of them are an answer too, whatever the kind.
    tools: Toolset | None = Field(default=None, exclude_if=lambda tools: tools is None)
    # Choices with what each means, sorted. Left out if empty, as a job's digest is of this JSON.
    descriptions: tuple[tuple[str, str], ...] = Field(default=(), exclude_if=lambda some: not some)

    @property
    def stated_choices(self) -> tuple[str, ...] | dict[str, str]:
        """Gives the choices as a task states them."""
        described = dict.fromkeys(self.choices, "") | dict(self.descriptions)
        return described if self.descriptions else self.choices

    def described(self, choice: str) -> str:
        """Gives a choice as models read it: with its description, if it has one."""
        description = dict(self.descriptions).get(choice)
        return f"{choice}: {description}" if description else choice
