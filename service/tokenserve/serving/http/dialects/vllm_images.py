"""What vLLM's routes take and give for a chat with images."""

from array import array
from typing import Any, Literal

from pydantic import Field

from tokenserve.chat.chat import Chat
from tokenserve.chat.images.image import refuse_image_options
from tokenserve.chat.images.prompt import ImagePrompt
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.post_processor import Encoding
from tokenserve.errors import InvalidField, UnsupportedContent
from tokenserve.model.model import Model
from tokenserve.serving.http.dialects.base import DialectRequest
from tokenserve.serving.http.dialects.vllm_truncation import keeps_start
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.context import RequestContext
from tokenserve.serving.operations.replies import Reply

NO_ID = (1 << 32) - 1


class ImageFields(DialectRequest):
    """These matter only to a chat that has images."""

    mm_payload: Literal["tensors", "metadata", "none"] | None = Field(None, description="Only `none` is served.")
    return_mm_kwargs: bool | None = Field(None, description="Only false is served.")
    mm_processor_kwargs: Any = Field(None, description="Refused, as in vLLM. It is a setting of the model.")
    media_io_kwargs: Any = Field(None, description="Refused, as in vLLM.")

    def check_payload(self) -> None:
        """A router leaves vLLM's default of tensors in place and reads none, so only asking by name is refused."""
        if self.mm_payload != "none" and (self.mm_payload or self.return_mm_kwargs):
            raise UnsupportedContent(
                f"tokenserve decodes no pixels, so it cannot give an image's {self.mm_payload or 'tensors'}",
                remedy='set mm_payload to "none", or send this request to vLLM',
                param="mm_payload" if self.mm_payload else "return_mm_kwargs",
            )


def encoding_and_features(
    model: Model,
    chat: Chat,
    request: ImageFields,
    context: RequestContext,
    kept: int | None = None,
    side: Side | None = None,
    param: str = "truncate_prompt_tokens",
) -> tuple[Encoding, Reply]:
    """The chat must have images. `kept` is the most tokens to keep, and `param` is the field that asked for that."""
    from tokenserve.chat.images.hashes import image_hash

    refuse_image_options(vars(request))
    request.check_payload()
    prompt = cached_calls.prompt_for(model, chat, context)
    if not isinstance(prompt, ImagePrompt):  # The format has passed over the message that has the image.
        raise UnsupportedContent("this model's chat format has no place for an image", param="messages")
    add_special = model.loaded.chat.adds_special_tokens(chat)
    (encoding,) = cached_calls.encodings(model, [(prompt,)], context, add_special=add_special)
    shift = _added_before(model) if add_special else 0
    if kept is not None and kept < len(encoding.ids):
        # vLLM makes this cut after it has expanded the images, and so does not spare the special tokens.
        shift -= 0 if keeps_start(model, side) else len(encoding.ids) - kept
        encoding = encoding.first(kept) if keeps_start(model, side) else encoding.last(kept)
        for image, span in zip(prompt.images, prompt.spans, strict=True):
            if not 0 <= span.offset + shift <= kept - span.length:
                cause = f"keeping only {kept:,} tokens would cut or drop the image at {image.param}"
                raise InvalidField(cause, remedy="keep more, or send fewer or smaller images", param=param)
    places = [
        {"offset": span.offset + shift, "length": span.length, "is_embed": span.is_embed} for span in prompt.spans
    ]
    return encoding, {
        "mm_hashes": {"image": [image_hash(image, model.loaded.info.vllm_model) for image in prompt.images]},
        "mm_placeholders": {"image": places},
        "kwargs_data": None,
        "kwargs_refs": None,
        "mm_metadata": None,
    }


def _added_before(model: Model) -> int:
    """How many special tokens go before a text."""
    return model.compiled.with_special_tokens(Encoding(array("I", [NO_ID]))).ids.index(NO_ID)
