"""A chat format turns a chat into a prompt."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from types import MappingProxyType

from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat
from tokenserve.chat.kernels.output import gather
from tokenserve.chat.masks.trace import Span, Trace
from tokenserve.engine.prompt import PlainText, Prompt
from tokenserve.errors import BodyTooComplex, InvalidField, InvalidVocabulary, NoChatTemplate, TemplateRefused
from tokenserve.formats.model_files import ModelFiles

THINKING_EFFORTS = ("low", "medium", "high", "xhigh", "max")
GREETING_CHARS = 1 << 20


class ChatFormat(ABC):
    """A format need only have `render`. It has a `cache_key` too if its prompt depends on more than the chat."""

    # Whether vLLM lets the spelling of a control token in a plain prompt become that token.
    parses_plain_prompts = True
    # Whether the format alone decides how a chat's prompt starts, so that add_special_tokens adds nothing.
    writes_own_bos = False
    # Whether vLLM gives the engine the format's ids as they are, whatever a request says of their number.
    skips_length_rules = False
    # Whether each item of a Responses request is a message of its own.
    takes_items = False
    # Whether vLLM has used up the parts of a custom tool's output by the time that the format is given them.
    loses_custom_tool_output = False
    # Whether it reads a message's reasoning_content even where vLLM has not renamed that to reasoning.
    reads_reasoning_content = False
    # Whether it then passes that over in a message that has a reasoning, even a null one.
    prefers_null_reasoning = False
    # Whether vLLM's parser for it may rewrite a request's structured outputs in the format's own syntax.
    wraps_grammars = False
    # The operator's reasoning_effort_map. A chat that is given to `render` has been through it already.
    effort_map: Mapping[str, str] = MappingProxyType({})
    # Whether it writes one marker for each image of a chat that has an `image_marker`.
    takes_images = False

    @abstractmethod
    def render(self, chat: Chat, budget: Budget) -> Prompt: ...

    def render_with_spans(self, chat: Chat, budget: Budget) -> tuple[Prompt, list[Span]]:
        """The prompt, and the spans of it that the assistant wrote. `render` notes them in the chat's trace."""
        traced = chat.copy()
        traced.trace = trace = Trace(chat.messages)
        return self.render(traced, budget), trace.spans

    def cache_key(self) -> tuple[str, ...] | None:
        """All that a prompt depends on just now beside its chat, such as the date. None if that cannot be told."""
        return ()

    @cached_property
    def takes_late_system(self) -> bool:
        """Whether vLLM leaves a Messages request's later system messages where they are."""
        return False

    @cached_property
    def effort_without_thinking(self) -> str:
        """What a Messages request's disabled thinking stands for: "none" if that has an effect of its own."""
        without = self._greeting("none")
        return "low" if without is None or without in map(self._greeting, THINKING_EFFORTS) else "none"

    def _greeting(self, effort: str) -> Prompt | None:
        chat = Chat([{"role": "user", "content": "Hi"}], reasoning_effort=self.effort_map.get(effort, effort))
        try:
            return self.render(chat, Budget(max_bytes=GREETING_CHARS))
        except InvalidField:
            return None

    def set_content_format(self, wants_parts: bool) -> None:  # noqa: B027 (most formats ignore it, as in vLLM)
        """Overrules what was detected of whether a template takes a message's content as parts or as one text."""

    def shows_tools(self) -> bool:
        """Whether a chat's tools have any effect on its prompt."""
        return True

    def shows_documents(self) -> bool:
        """Only transformers passes them on. llama.cpp does not, even to a template that names them."""
        return False

    def infill(self, prefix: str, suffix: str) -> str:
        """The prompt that asks for the text between these two."""
        raise InvalidField("this model has no format for filling in the middle, so it takes no suffix", param="suffix")


class NoFormat(ChatFormat):
    """Refuses every chat, and says why."""

    def __init__(self, reason: str = "this model has no chat template") -> None:
        self.reason = reason

    def render(self, chat: Chat, budget: Budget) -> Prompt:
        raise no_template(self.reason)


def no_template(reason: str) -> NoChatTemplate:
    remedy = "give tokenserve.load a template's file as chat_template, or encode plain text"
    return NoChatTemplate(reason, remedy=remedy, param="messages")


def refusal(reason: str) -> TemplateRefused:
    return TemplateRefused(f"the model's chat format cannot write these messages: {reason}", param="messages")


def control_ids(files: ModelFiles, *needed: str) -> dict[str, int]:
    """The id of each added token, by its spelling. Those that are `needed` are sure to be among them."""
    ids = {token.content: token.id for token in files.pipeline.added_tokens}
    if missing := [spelling for spelling in needed if spelling not in ids]:
        raise InvalidVocabulary(f"its chat format needs the special token {missing[0]}, which its vocabulary lacks")
    return ids


@contextmanager
def refusing_deep_nesting() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise BodyTooComplex("a schema or a tool call's arguments nest too deep") from None


def prompt_of(pieces: Iterable[int | str], budget: Budget) -> Prompt:
    """Runs a generator of control tokens' ids and of texts, within the limits. No text will yield a control token."""
    with refusing_deep_nesting():
        gathered = gather(pieces, budget)
    return Prompt(tuple([piece if isinstance(piece, int) else PlainText(piece) for piece in gathered]))
