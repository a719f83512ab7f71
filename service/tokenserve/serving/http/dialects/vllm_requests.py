"""What vLLM's four render routes take."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from tokenserve.base.fields import Json
from tokenserve.engine.batches.padding import Side
from tokenserve.serving.http.dialects import vllm_options
from tokenserve.serving.http.dialects.base import DialectRequest
from tokenserve.serving.http.dialects.vllm import ChatFields
from tokenserve.serving.http.dialects.vllm_images import ImageFields
from tokenserve.serving.http.dialects.vllm_options import Api
from tokenserve.serving.http.dialects.vllm_sampling import as_json
from tokenserve.serving.http.dialects.vllm_truncation import ALL_THAT_FITS
from tokenserve.serving.operations.context import DETAIL_FACTOR, ITEM_WORK
from tokenserve.serving.operations.requests import MESSAGE_WORK, Ids, Object, Objects, Texts

OutputLimit = Annotated[int, Field(ge=0, lt=1 << 31)]


class RenderRequest(DialectRequest):
    api: ClassVar[Api]
    # If its body has options, the route gives a request one of these: the second if it can, since that is cached.
    options: ClassVar[Json | None] = None
    usual_options: ClassVar[bytes] = b"{}"


class CompletionFields(RenderRequest):
    max_tokens: OutputLimit | None = None
    truncate_prompt_tokens: int | None = Field(None, ge=ALL_THAT_FITS, lt=1 << 31)
    truncation_side: Side | None = None
    return_token_offsets: bool | None = False
    use_beam_search: bool = False


class RenderCompletion(CompletionFields):
    api = vllm_options.COMPLETIONS

    prompt: str | Texts | Ids | Annotated[list[Ids], Field(fail_fast=True)]
    suffix: str | None = None
    add_special_tokens: bool = True

    def echoes(self) -> bool:
        return bool(self.options and self.options.get("echo"))

    def prompts(self) -> list[Any]:
        """Each is a text, or a list of ids."""
        given = self.prompt
        return [given] if isinstance(given, str) or not given or isinstance(given[0], int) else given

    def estimated_work(self, size: int) -> int:
        if type(self.prompt) is str and not (self.suffix or self.return_token_offsets):
            return size + ITEM_WORK
        items = len(self.prompts())
        each = ITEM_WORK + len(self.suffix or "")
        if items > 1 and self.options:
            each += len(as_json(self.options))
        return (size + each * items) * (DETAIL_FACTOR if self.return_token_offsets else 1)


class RenderChat(ChatFields, CompletionFields):
    api = vllm_options.CHAT_COMPLETIONS

    max_completion_tokens: OutputLimit | None = None

    def estimated_work(self, size: int) -> int:
        return (DETAIL_FACTOR * size if self.return_token_offsets else size) + MESSAGE_WORK * len(self.messages)


class ToolsAndTemplate(RenderRequest, ImageFields):
    tools: Objects | None = None
    chat_template: str | None = None
    chat_template_kwargs: Object | None = None


class RenderMessages(ToolsAndTemplate):
    api = vllm_options.MESSAGES

    messages: Objects
    system: str | list[Any] | None = None
    max_tokens: OutputLimit | None = None
    thinking: Object | None = None
    output_config: Object | None = None

    def estimated_work(self, size: int) -> int:
        return 2 * size + MESSAGE_WORK * len(self.messages)


class RenderResponses(ToolsAndTemplate):
    api = vllm_options.RESPONSES

    input: str | list[Any]
    instructions: str | None = None
    max_output_tokens: OutputLimit | None = None
    reasoning: Object | None = None
    truncation: Literal["auto", "disabled"] | None = None
    previous_response_id: str | None = Field(None, description="Refused, like the next three: nothing is stored.")
    conversation: Any = None
    prompt: Any = None
    previous_input_messages: Any = None

    def estimated_work(self, size: int) -> int:
        return 2 * size + (0 if isinstance(self.input, str) else MESSAGE_WORK * len(self.input))
