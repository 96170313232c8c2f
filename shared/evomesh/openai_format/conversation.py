"""A request's messages as a task's instruction, prompt and turns."""

from collections.abc import Mapping

from pydantic import ValidationError

from evomesh.errors import UserError, explain
from evomesh.task import Turn
from evomesh.tools import ToolCall

Fields = Mapping[str, object]


class Conversation:
    """Collects the messages in order. `where` names the one at fault in a refusal."""

    def __init__(self) -> None:
        self._instructions: list[str] = []
        self._turns: list[Turn] = []
        self._open_calls: dict[str, ToolCall] = {}

    def add_message(self, role: object, content: object, where: str, name: object = None) -> None:
        if not isinstance(name := name or "", str) or len(name) > 200:
            raise UserError(f"{where}.name: must be text of at most 200 characters")
        # Many servers ignore the field. Only the assistant's stays one, or a model would copy it.
        speaker = f"{name}: " if name else ""
        match role:
            case "system" | "developer":
                self._instructions.append(speaker + _text(content, where))
            case "user":
                text = _text(content, where)
                self._turns.append(Turn(role="user", content=text.strip() and speaker + text))
            case "assistant":
                if text := _text(content or "", where):
                    self._turns.append(
                        Turn(role="assistant", content=text, name=name.strip() or None)
                    )
            case _:
                raise UserError(f"{where}: its role must be system, developer, user or assistant")

    def add_call(self, call_id: str, call: object, where: str) -> None:
        try:
            self._open_calls[call_id] = ToolCall.model_validate(call)
        except ValidationError as error:
            raise UserError(f"{where}: not a function call ({explain(error)})") from error

    def add_result(self, call_id: str, content: object, where: str) -> None:
        if (call := self._open_calls.pop(call_id, None)) is None:
            raise UserError(f"{where}: it answers no earlier tool call")
        self._turns.append(Turn(role="tool", call=call, content=_text(content or "", where)))

    def task_fields(self, where: str) -> Fields:
        """Splits the conversation at the last user turn, which is the prompt."""
        turns, instruction = self._turns, "\n\n".join(self._instructions)
        if self._open_calls:
            raise UserError(f"{where}: the call {min(self._open_calls)!r:.80} has no result")
        if all(turn.role != "user" for turn in turns):  # the system prompt is the whole request
            prompt = instruction or ("Begin." if turns else "")
            turns, instruction = [Turn(role="user", content=prompt), *turns], ""
        last = max(index for index, turn in enumerate(turns) if turn.role == "user")
        if not turns[last].content.strip():
            raise UserError(f"{where}: the user's last turn must not be blank")
        return {
            "instruction": instruction or None,
            "earlier_turns": turns[:last],
            "prompt": turns[last].content,
            "later_turns": turns[last + 1 :],
        }


def _text(content: object, where: str) -> str:
    match content:
        case (
            str(text)
            | {"type": "text" | "input_text" | "output_text", "text": str(text)}
            | {"type": "refusal", "refusal": str(text)}
        ):
            return text
        case list(parts):
            return "\n".join(_text(part, where) for part in parts)
    raise UserError(f"{where}.content: only text is supported, not images, sound or files")
