"""Encoding chats with the assistant's mask, and batches of chats. The cache holds neither."""

from collections.abc import Sequence

from tokenserve.chat.chat import Chat
from tokenserve.chat.masks.tokens import as_array, kept_of
from tokenserve.engine.post_processor import Encoding
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import InvalidField
from tokenserve.model.model import Model
from tokenserve.serving.operations import uncached_encodings
from tokenserve.serving.operations.context import RequestContext
from tokenserve.serving.operations.requests import ChatInput, EncodeOptions

NOT_WITH_MASK = ("text_pair", "stride", "sample")


def encodings(
    model: Model, chats: Sequence[ChatInput], options: EncodeOptions, context: RequestContext, param: str = ""
) -> list[tuple[Prompt, Encoding]]:
    """`param` names a chat of a batch in errors, with {} for its index."""
    context.check_batch(len(chats), "chats")
    for name in NOT_WITH_MASK if options.assistant_mask else ():
        if getattr(options, name) is not None:
            raise InvalidField(f"assistant_mask cannot be given with {name}", param=name)
    # The chats share one budget, so that a batch cannot hold more tokens than one request may.
    renderer, budget = model.loaded.chat, context.budget.renewed()
    prompts, masks = [], []
    for index, fields in enumerate(chats):
        try:
            chat = fields.chat()
            context.check_batch(len(chat.messages), "messages")
            if options.assistant_mask:
                chat.add_generation_prompt &= "add_generation_prompt" in fields.model_fields_set
                prompt, _, mask = renderer.render_masked(chat, budget)
                masks.append(mask)
            else:
                prompt = renderer.render(chat, budget)
                model.count(prompt, budget=budget)
            prompts.append(prompt)
        except InvalidField as error:
            error.param = f"{param.format(index)}{error.param or 'messages'}"
            raise
    pair = options.text_pair
    items = [(prompt,) if pair is None else (prompt, pair) for prompt in prompts]
    found = uncached_encodings.encodings(model, items, options, context, Chat([]))
    side = options.truncation_side or model.truncation_side
    for encoding, mask in zip(found, masks, strict=False):
        encoding.assistant_mask = as_array(kept_of(mask, len(encoding.ids), side))
    return list(zip(prompts, found, strict=True))
