"""How messages are cut down to fit a context."""

from collections.abc import Sequence

from evomesh.llm.types import Message

_SHORTEST_USEFUL = 100
_GAP = " […] "


def shortened(messages: Sequence[Message]) -> tuple[Message, ...] | None:
    """Halve the examples or the other optional text, whichever is larger. None if all is gone."""
    examples = _examples(messages)
    in_examples = {place for pair in examples for place in pair}
    texts = {
        place: len(message.content)
        for place, message in enumerate(messages)
        if message.optional and message.content and place not in in_examples
    }
    if sum(len(messages[place].content) for place in in_examples) > sum(texts.values()):
        earlier_half = examples[: (len(examples) + 1) // 2]
        return _without(messages, {place for pair in earlier_half for place in pair})
    if not texts:
        return None
    room = max(texts.values()) // 2
    if room < _SHORTEST_USEFUL:
        return _without(messages, set(texts))
    return tuple(
        _clipped(message, room) if texts.get(place, 0) > room else message
        for place, message in enumerate(messages)
    )


def _examples(messages: Sequence[Message]) -> list[tuple[int, int]]:
    """The places of the optional questions and answers that come before the task."""
    pairs = []
    for place, message in enumerate(messages[:-1]):
        if message.role == "user" and not message.optional:
            break
        following = messages[place + 1]
        if message.role == "user" and following.role == "assistant" and following.optional:
            pairs.append((place, place + 1))
    return pairs


def _without(messages: Sequence[Message], places: set[int]) -> tuple[Message, ...]:
    return tuple(message for place, message in enumerate(messages) if place not in places)


def _clipped(message: Message, room: int) -> Message:
    # The start says what a text is, and the end holds its conclusion.
    half = (room - len(_GAP)) // 2
    content = message.content[:half] + _GAP + message.content[-half:]
    return message.replace(content=content)
