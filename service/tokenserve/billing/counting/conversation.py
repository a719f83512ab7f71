"""What a request holds, whichever API it was written for, and its tokens by part."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json
from tokenserve.base.frozen import frozen

TextCounter = Callable[[str], int]

MAX_NOTES = 100
UNKNOWN_FIELD = "the unknown field"
# No recorded image has a longer side, so no bill backs the rules by which images are scaled down.
LARGEST_MEASURED_IMAGE = 256


@frozen
class Image:
    param: str
    size: tuple[int, int] | None  # None if the request only points to it.
    detail: str = "auto"  # Or the level that the request asks for, such as low.
    may_shrink: bool = True


@frozen
class ToolCall:
    name: str
    arguments: Any  # JSON text or its value, as sent.
    id: str = ""
    has_item_id: bool = False  # On Responses, whether the item has an `id` beside its `call_id`.


@frozen
class ToolResult:
    value: Any
    id: str = ""
    name: str = ""


@dataclass(slots=True)
class Message:
    role: str
    texts: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    name: str = ""

    @property
    def is_system(self) -> bool:
        return self.role in ("system", "developer")


@dataclass
class Conversation:
    api: str
    messages: list[Message] = field(default_factory=list)  # A system text given apart comes first.
    system_has_role: bool = True  # Gemini lets a system text leave its role out.
    tools: list[Json] = field(default_factory=list)  # Each with name, description and parameters.
    tool_choice: str = "auto"  # Or none, required, named.
    chosen_tool: str = ""
    legacy_functions: bool = False
    parallel_calls: bool = True
    schema: Json | None = None  # With name, description and schema.
    thinking: str = ""
    output_tokens: int = 0  # The most that the request asks for.
    not_counted: list[str] = field(default_factory=list)
    unmeasured: bool = False  # Whether some part is counted by a rule that no recorded bill backs.
    budget: Budget = field(default_factory=Budget, repr=False, compare=False)

    @property
    def kind(self) -> str:
        """The least certain thing in the request."""
        if any(message.images for message in self.messages):
            return "images"
        if any(message.calls or message.results for message in self.messages):
            return "tool_calls"
        return "schema" if self.schema else "tools" if self.tools else "plain"

    def skip(self, param: str, what: str) -> None:
        if len(self.not_counted) <= MAX_NOTES:
            self.not_counted.append(f"{param}: {what[:100]}" if len(self.not_counted) < MAX_NOTES else "and more")

    def skip_if_set(self, given: Json, name: str, what: str, within: str = "") -> None:
        if given.get(name):
            self.skip(f"{within}.{name}" if within else name, what)

    def skip_stored(self, given: Json, *names: str, within: str = "") -> None:
        for name in names:
            self.skip_if_set(given, name, "its content is with the provider", within)

    def skip_unknown(self, given: Json, known: frozenset[str], param: str) -> None:
        """Notes each field that is set and is neither read nor known to be free, since it may be billed."""
        if not given.keys() <= known:
            for name, value in self.budget.paced(given.items()):
                if value and name not in known:
                    self.skip(param, f"{UNKNOWN_FIELD} {name[:100]}")

    def count_images(self, tokens_for: Callable[[Image], int | None]) -> int:
        total = 0
        for image in (image for message in self.messages for image in message.images):
            self.budget.tick()
            if (tokens := tokens_for(image)) is None:
                self.skip(image.param, "an image that is not in the request, so its size is unknown")
            total += tokens or 0
            self.unmeasured |= image.size is None or max(image.size) > LARGEST_MEASURED_IMAGE
        return total


@dataclass
class Breakdown:
    """Where a request's tokens go: each message, the tools, the response schema, images, and the framing."""

    messages: list[int] = field(default_factory=list)
    tools: int = 0
    schema: int = 0
    images: int = 0
    framing: int = 0

    @property
    def total(self) -> int:
        """All of the parts together."""
        return sum(self.messages) + self.tools + self.schema + self.images + self.framing


def shrunk(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return size if scale >= 1 else (max(round(size[0] * scale), 1), max(round(size[1] * scale), 1))
