"""How many of a prompt's tokens each message of the chat accounts for."""

from collections.abc import Iterator

from tokenserve.base.fields import Json
from tokenserve.base.json.writer import to_json
from tokenserve.billing.counting.conversation import TextCounter
from tokenserve.chat.parts import calls_of, parts_of, reasoning_of

END_OF_REASONING = "</think>"
SOUGHT_CHARS = 40


def message_sizes(messages: list[Json], prompt: str, count: TextCounter) -> list[int]:
    """A message's text always counts. Its reasoning and its tool calls count only if the chat format wrote them.

    >>> thought = {"role": "assistant", "content": "<think>Long ago</think>Yes"}
    >>> message_sizes([thought, {"role": "assistant", "content": "No", "reasoning": "Hm"}], "Yes. Hm. No.", len)
    [3, 4]
    """
    reasonings, calls = _Search(prompt), _Search(prompt)
    sizes = []
    for at, message in reversed(list(enumerate(messages))):
        texts, thoughts = _texts_and_thoughts(message, at)
        texts += filter(reasonings.finds, reversed(thoughts))
        for name, arguments in reversed(list(_calls(message, at))):
            texts += [name, arguments] if calls.finds(name) else []
        sizes.append(sum(map(count, filter(None, texts))))
    return sizes[::-1]


class _Search:
    """Looks for texts from the end of the prompt to its start, and so reads it only once.

    A format drops reasoning, or calls, from all turns or from all that are old. So one miss ends the search.
    """

    def __init__(self, prompt: str) -> None:
        self._prompt, self._end = prompt, len(prompt)

    def finds(self, text: str) -> bool:
        if self._end >= 0:
            self._end = self._prompt.rfind(text.strip()[-SOUGHT_CHARS:], 0, self._end)
        return self._end >= 0


def _texts_and_thoughts(message: Json, at: int) -> tuple[list[str], list[str]]:
    parts = parts_of(message.get("content"), "messages", image_marker="")
    if message.get("role") != "assistant":
        return [text for _, text, _ in parts], []
    texts, thoughts = [], [reasoning_of(message, at) or ""]
    for kind, text, _ in parts:
        thought, _tag, said = (text, "", "") if kind == "thinking" else text.rpartition(END_OF_REASONING)
        texts.append(said)
        thoughts.append(thought.removeprefix("<think>"))
    return texts, [thought for thought in thoughts if thought.strip()]


def _calls(message: Json, at: int) -> Iterator[tuple[str, str]]:
    for call in calls_of(message, at) if message.get("role") == "assistant" else ():
        name, arguments = call["function"].get("name"), call["function"].get("arguments") or ""
        yield str(name), arguments if isinstance(arguments, str) else to_json(arguments)
