"""How messages are cut down to fit a context."""

from collections.abc import Sequence

from evomesh.llm.types import Message

_SHORTEST_USEFUL = 100
_GAP = " […] "


def shortened(messages: Sequence[Message]) -> tuple[Message, ...] | None:
    """Halves the examples or the other optional text, whichever is larger. None if all is gone."""
    examples = _examples(messages)
    in_examples = {index for pair in examples for index in pair}
    texts = {
        index: len(message.content)
        for index, message in enumerate(messages)
        if message.optional and message.content and index not in in_examples
    }
    if sum(len(messages[index].content) for index in in_examples) > sum(texts.values()):
        earlier_half = examples[: (len(examples) + 1) // 2]
        return _without(messages, {index for pair in earlier_half for index in pair})
    if not texts:
        return None
    room = max(texts.values()) // 2
    if room < _SHORTEST_USEFUL:
        return _without(messages, set(texts))
    return tuple(
        _clipped(message, room) if texts.get(index, 0) > room else message
        for index, message in enumerate(messages)
    )


def _examples(messages: Sequence[Message]) -> list[tuple[int, int]]:
    """Finds the indexes of the optional questions and answers that come before the task."""
    pairs = []
    for index, message in enumerate(messages[:-1]):
        if message.role == "user" and not message.optional:
            break
        following = messages[index + 1]
        if message.role == "user" and following.role == "assistant" and following.optional:
            pairs.append((index, index + 1))
    return pairs


def _without(messages: Sequence[Message], indexes: set[int]) -> tuple[Message, ...]:
    return tuple(message for index, message in enumerate(messages) if index not in indexes)


def _clipped(message: Message, room: int) -> Message:
    # The start says what a text is, and the end holds its conclusion.
    half = (room - len(_GAP)) // 2
    content = message.content[:half] + _GAP + message.content[-half:]
    return message.replace(content=content)
