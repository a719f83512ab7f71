"""Amazon Bedrock's replies and invocation logs."""

from tokenserve.billing.logs.usage import UsageFields

CONVERSE_USAGE = UsageFields(
    {
        "inputTokens": "input_tokens",
        "cacheReadInputTokens": "input_tokens cache_read_tokens",
        "cacheWriteInputTokens": "input_tokens cache_write_tokens",
        "cacheDetails.5m.inputTokens": "cache_write_5m_tokens",
        "cacheDetails.1h.inputTokens": "cache_write_1h_tokens",
        "outputTokens": "output_tokens",
        "totalTokens": "total_tokens",
    },
    # Replies give the cached tokens a second time under these names.
    free=["cache_read_input_token_count", "cache_write_input_token_count", "*.ttl"],
)
