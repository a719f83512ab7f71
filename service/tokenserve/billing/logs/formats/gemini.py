"""Gemini's replies, from its own API or from Vertex AI."""

from tokenserve.billing.logs.usage import UsageFields

# A document's pages have the price of images.
MODALITIES = {"TEXT": "text", "AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
# The Live API says "response" for "candidates".
USAGE = UsageFields(
    {
        "promptTokenCount": "input_tokens",
        "cachedContentTokenCount": "cache_read_tokens",
        "toolUsePromptTokenCount": "input_tokens input_tool_tokens",
        "candidatesTokenCount": "output_tokens",
        "responseTokenCount": "output_tokens",
        "thoughtsTokenCount": "output_tokens output_reasoning_tokens",
        "totalTokenCount": "total_tokens",
    }
    | {
        f"{part}TokensDetails.{modality}.tokenCount": units.format(kind)
        for modality, kind in MODALITIES.items()
        for part, units in {
            "prompt": "input_{0}_tokens",
            "cache": "cache_{0}_read_tokens",
            "toolUsePrompt": "input_{0}_tokens input_{0}_tool_tokens",
            "candidates": "output_{0}_tokens",
            "response": "output_{0}_tokens",
        }.items()
    },
    free=["*.modality", "*.modality_unspecified.token_count", "traffic_type", "service_tier"],
)
