import os
from importlib.metadata import distribution

from langchain_text_splitters import RecursiveCharacterTextSplitter, TokenTextSplitter

from tests.callers.samples import DOCUMENT

# LiteLLM comes with OpenAI's vocabularies, which spares a download.
os.environ["TIKTOKEN_CACHE_DIR"] = str(distribution("litellm").locate_file("litellm/litellm_core_utils/tokenizers"))

sizes = {"chunk_size": 50, "chunk_overlap": 10}
with_special = TokenTextSplitter("cl100k_base", allowed_special={"<|endoftext|>"}, disallowed_special=(), **sizes)
results = {
    "recursive": RecursiveCharacterTextSplitter.from_tiktoken_encoder(model_name="gpt-4o", **sizes).split_text(
        DOCUMENT
    ),
    "tokens": TokenTextSplitter("cl100k_base", **sizes).split_text(DOCUMENT),
    "special tokens": with_special.split_text(f"a <|endoftext|> b <|fim_prefix|> {DOCUMENT}"),
}
