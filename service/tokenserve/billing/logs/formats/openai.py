"""OpenAI's replies, and those of the servers that speak its protocol."""

from tokenserve.billing.logs.usage import UsageFields

# Servers add their timings and their own costs.
NOT_COUNTS = ("*_time", "*_ms", "*cost", "cost_*", "*_per_second")

CHAT_USAGE = UsageFields(
    {
        "prompt_tokens": "input_tokens",
        "completion_tokens": "output_tokens",
        "total_tokens": "total_tokens",
        "prompt_tokens_details.cached_tokens": "cache_read_tokens",
        "prompt_tokens_details.cache_write_tokens": "cache_write_tokens",
        "completion_tokens_details.reasoning_tokens": "output_reasoning_tokens",
    }
    | {
        f"{details}.{kind}_tokens": unit.format(kind)
        for kind in ("text", "audio", "image", "video")
        for details, unit in (
            ("prompt_tokens_details", "input_{}_tokens"),
            ("prompt_tokens_details.cached_tokens_details", "cache_{}_read_tokens"),
            ("completion_tokens_details", "output_{}_tokens"),
        )
    },
    repeats={
        "prompt_cache_hit_tokens": "cache_read_tokens",  # DeepSeek.
        "num_cached_tokens": "cache_read_tokens",  # Mistral.
        "cached_tokens": "cache_read_tokens",  # Moonshot and Together.
        "reasoning_tokens": "output_reasoning_tokens",  # SGLang and Together.
        # LiteLLM's proxy adds these to a reply of Claude's. Its prompt_tokens has them already.
        "cache_read_input_tokens": "cache_read_tokens",
        "cache_creation_input_tokens": "cache_write_tokens",
        "prompt_tokens_details.cache_creation_tokens": "cache_write_tokens",
        "prompt_tokens_details.cache_creation_token_details.ephemeral_5m_input_tokens": "cache_write_5m_tokens",
        "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
        "prompt_tokens_details.web_search_requests": "web_searches",
        "server_tool_use.web_search_requests": "web_searches",
    },
    free=[*NOT_COUNTS, "*_prediction_tokens", "prompt_cache_miss_tokens", "*.web_fetch_requests", "*.ttl_30m_tokens"],
)
# The Images API has the same names, and the Realtime API has "token_details" for "tokens_details".
RESPONSES_USAGE = UsageFields(
    {"input_tokens": "input_tokens", "output_tokens": "output_tokens", "total_tokens": "total_tokens"}
    | {
        path.format(details): unit
        for details in ("tokens_details", "token_details")
        for path, unit in {
            "input_{}.cached_tokens": "cache_read_tokens",
            "input_{}.cache_write_tokens": "cache_write_tokens",
            "input_{}.text_tokens": "input_text_tokens",
            "input_{}.audio_tokens": "input_audio_tokens",
            "input_{}.image_tokens": "input_image_tokens",
            "input_{}.cached_tokens_details.text_tokens": "cache_text_read_tokens",
            "input_{}.cached_tokens_details.audio_tokens": "cache_audio_read_tokens",
            "input_{}.cached_tokens_details.image_tokens": "cache_image_read_tokens",
            "output_{}.reasoning_tokens": "output_reasoning_tokens",
            "output_{}.text_tokens": "output_text_tokens",
            "output_{}.audio_tokens": "output_audio_tokens",
            "output_{}.image_tokens": "output_image_tokens",
        }.items()
    },
    free=[*NOT_COUNTS, "*.ttl_30m_tokens"],
)
