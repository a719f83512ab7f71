"""All that one model does with chats. A `Model` has it as `loaded.chat`."""

import hashlib
import logging
from array import array
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from tokenserve.base.budget import Budget
from tokenserve.catalog.vocabularies import VocabularyInfo
from tokenserve.chat.chat import Chat, Json, WireForm
from tokenserve.chat.formats.base import ChatFormat, NoFormat
from tokenserve.chat.formats.choice import format_name, make_format
from tokenserve.chat.images.prompt import ImagePrompt
from tokenserve.chat.masks.tokens import ids_and_mask, moved_past_images
from tokenserve.chat.masks.trace import no_mask
from tokenserve.chat.parts import UnexpectedImage, image_parts
from tokenserve.chat.vllm_flags import chat_with_flags, flags_of, format_with_flags
from tokenserve.chat.wire.completions import read_chat_completion
from tokenserve.chat.wire.messages import read_messages
from tokenserve.chat.wire.responses import read_responses
from tokenserve.engine.batches.plan import Plan
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.engine.prompt import ExpandedText, Prompt
from tokenserve.engine.single_texts import prompt_ids
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import UnsupportedContent, VocabularyError
from tokenserve.formats.file_set import errors_naming

if TYPE_CHECKING:
    from tokenserve.chat.images.families import ImageFamily

logger = logging.getLogger("tokenserve")


class ChatRenderer:
    """Reads chats from requests, and renders them in the model's chat format."""

    def __init__(self, info: VocabularyInfo, compiled: CompiledPipeline) -> None:
        self._info, self._compiled = info, compiled
        self._flags = flags_of(info.spec)
        if info.spec.chat_template:
            _ = self.format  # A fault in the operator's own template should stop the load.

    @cached_property
    def format(self) -> ChatFormat:
        """Compiling a template takes longer than most commands do, so it waits for the first chat."""
        return format_with_flags(self._format_named(format_name(self._info.files)), self._info.spec)

    @cached_property
    def llama_cpp_format(self) -> ChatFormat:
        """llama.cpp applies a model's template even where vLLM sets it aside for a format such as Harmony."""
        files = self._info.files
        is_another = files.chat_templates and format_name(files) != "llama.cpp"
        return self._format_named("llama.cpp") if is_another else self.format

    @cached_property
    def image_family(self) -> "ImageFamily":
        """Raises `UnsupportedContent` if the model takes no images, or if its rule for them is not known."""
        from tokenserve.chat.images.families import family_for

        tokenizer = Tokenizer(self._compiled)
        encode = partial(tokenizer.encode, parse_special_tokens=True)
        return family_for(self._info.files, self._info.spec.mm_processor_kwargs, encode, tokenizer.decode)

    @cached_property
    def takes_images(self) -> bool:
        try:
            return self.format.takes_images and self.image_family is not None
        except UnsupportedContent:
            return False

    @property
    def has_format(self) -> bool:
        return not isinstance(self.format, NoFormat)

    def prepare(self) -> None:
        """Does now what would otherwise wait for the first chat."""
        _ = self.format.takes_late_system

    def read(self, request: Json, form: WireForm, budget: Budget | None = None) -> Chat:
        """The chat in a request of this form. What a request means can depend on the model that it is for."""
        if form == "openai-chat":
            return read_chat_completion(request)
        budget = budget or Budget()
        if form == "anthropic":
            return read_messages(request, self.format, budget)
        return read_responses(request, self.format, budget)

    def render(self, chat: Chat, budget: Budget | None = None, chat_format: ChatFormat | None = None) -> Prompt:
        """The one way from a chat to what `encode`, `count` and `tokenize` take. Every route and method uses it."""
        if self._flags and chat_format is None:  # llama.cpp's route names its format, and has no such flags.
            chat = chat_with_flags(chat, self._info.spec)
        chat_format = chat_format or self.format
        try:
            return chat_format.render(chat, budget.renewed() if budget else Budget())
        except UnexpectedImage:  # Looking for images first would slow every chat that has none.
            if not chat_format.takes_images:
                raise
        return self._render_with_images(chat, budget or Budget(), chat_format)

    def render_finished(self, chat: Chat, budget: Budget | None = None) -> Prompt:
        """The prompt of `render_masked`, for those who need no mask."""
        return self.render(_finished(chat), budget)

    def encode_masked(self, chat: Chat, budget: Budget | None = None) -> tuple["array[int]", bytearray]:
        """A chat's ids for training, and for each a byte that is 1 if the assistant wrote it."""
        _, ids, mask = self.render_masked(chat, budget)
        return ids, mask

    def render_masked(self, chat: Chat, budget: Budget | None = None) -> tuple[Prompt, "array[int]", bytearray]:
        """As `encode_masked`, after the prompt."""
        chat = _finished(chat_with_flags(chat, self._info.spec) if self._flags else chat)
        try:
            prompt, spans = self.format.render_with_spans(chat, budget.renewed() if budget else Budget())
        except UnexpectedImage:
            if not self.format.takes_images:
                raise
            prompt, ids, mask = self._masked_with_images(chat, budget or Budget())
        else:
            ids, mask = ids_and_mask(self._compiled, self._plan_with_offsets, prompt, spans, budget)
        if 1 not in mask:
            if any(each.get("role") == "assistant" and each.get("weight") != 0 for each in chat.messages):
                raise no_mask("the model's chat format marks nothing in this chat as the assistant's")
            raise no_mask("the chat has no message of the assistant to train on")
        return prompt, ids, mask

    @cached_property
    def _plan_with_offsets(self) -> Plan:
        post_processor = self._compiled.pipeline.post_processor
        return Plan(
            post_processor, False, False, True, "char", None, "longest_first", "right", None, False, False, None, False
        )

    def _masked_with_images(self, chat: Chat, budget: Budget) -> tuple[Prompt, "array[int]", bytearray]:
        prompt = self._render_with_images(chat, budget, self.format)
        marked, spans = self.format.render_with_spans(self.with_markers(chat), budget.renewed())
        ids, mask = ids_and_mask(self._compiled, self._plan_with_offsets, marked, spans, budget.renewed())
        expanded = prompt_ids(self._compiled, prompt, budget)
        return prompt, expanded, moved_past_images(mask, ids, expanded, budget)

    def with_markers(self, chat: Chat) -> Chat:
        """A chat that renders as the text of this one's prompt, with a marker for each image. No image is read."""
        return replace(chat, image_marker=self.image_family.marker_text)

    def _render_with_images(self, chat: Chat, budget: Budget, chat_format: ChatFormat) -> ImagePrompt:
        from tokenserve.chat.images.image import read_images

        parts = image_parts(chat)
        try:
            family = self.image_family
        except UnsupportedContent as error:
            error.param = parts[0].param
            raise
        marked = chat_format.render(self.with_markers(chat), budget.renewed())
        images = read_images(parts, budget)
        ids = Tokenizer(self._compiled).encode(marked, budget=budget.renewed())
        ids, spans = family.expand(ids, images, budget.renewed())
        extent = range(spans[0].offset, spans[-1].offset + spans[-1].length)
        return ImagePrompt((ExpandedText(self._compiled.spell(marked), ids, extent),), tuple(images), tuple(spans))

    def adds_special_tokens(self, chat: Chat) -> bool:
        """Whether the tokenizer's special tokens go around this chat's prompt. Nothing else decides that."""
        return chat.add_special_tokens and not self.format.writes_own_bos

    def cache_key(self) -> tuple[str, ...] | None:
        """All that decides a chat's prompt just now beside the chat, such as the date. None if that cannot be told."""
        key = self.format.cache_key()
        return None if key is None else (self._digest, *key)

    @cached_property
    def _digest(self) -> str:
        info = self._info
        made_from = (info.files.chat_templates, info.files.chat_format, info.template_variables, *self._flags)
        of_images = (info.files.images.fingerprint, info.spec.mm_processor_kwargs)
        return hashlib.sha256(ascii((made_from, of_images)).encode()).hexdigest()

    def _format_named(self, name: str) -> ChatFormat:
        files, variables = self._info.files, self._info.template_variables
        if operators_template := self._info.spec.chat_template:
            with errors_naming(operators_template):
                return make_format(name, files, variables)
        try:
            return make_format(name, files, variables)
        except VocabularyError as error:
            # A model whose own template is broken still serves text.
            logger.warning("%s: %s", files.file.parent, error)
            return NoFormat(error.cause)


def _finished(chat: Chat) -> Chat:
    """A server's prompt is always for the model to go on from, and some formats have no other way to end."""
    if chat.is_finished or chat.add_generation_prompt or chat.continue_final_message:
        return chat
    finished = chat.copy()
    finished.is_finished = True
    return finished
