"""The fields of each kind of object that the readers either read or know to be free.

Any other field that is set is listed in `not_counted`, because a provider may have added one that it bills.
tests/billing/test_sdk_fields.py checks that no field of the providers' SDKs is dropped in silence.
"""

# A log may hold the arguments of an SDK's method rather than the body that was sent. A chat template's options have a
# note of their own.
_ANY_REQUEST = """model stream extra_headers extra_query timeout documents chat_template_kwargs continue_final_message
    add_generation_prompt"""
_OPENAI_REQUEST = f"""{_ANY_REQUEST} metadata moderation parallel_tool_calls prompt_cache_key prompt_cache_options
    prompt_cache_retention safety_identifier service_tier store stream_options temperature tool_choice tools
    top_logprobs top_p user"""


def _sets(**names: str) -> dict[str, frozenset[str]]:
    return {kind: frozenset(listed.split()) for kind, listed in names.items()}


OPENAI = _sets(
    chat=f"""{_OPENAI_REQUEST} messages audio frequency_penalty function_call functions logit_bias logprobs
        max_completion_tokens max_tokens modalities n prediction presence_penalty reasoning_effort response_format seed
        stop verbosity web_search_options""",
    responses=f"""{_OPENAI_REQUEST} input access_programs background background_options context_management conversation
        image include instructions max_output_tokens max_tool_calls previous_response_id prompt reasoning
        storage_routing text truncation""",
    completions=f"""{_ANY_REQUEST} prompt best_of echo frequency_penalty logit_bias logprobs max_tokens n
        presence_penalty seed stop stream_options suffix temperature top_p user""",
    chat_message="role content name tool_calls tool_call_id function_call refusal audio annotations parsed",
    message="type role content id status phase",
    call="type id call_id name namespace arguments input status caller async parsed_arguments",
    result="type id call_id name namespace output status caller",
    part="type text refusal image_url file_id detail annotations logprobs parsed prompt_cache_breakpoint cache_control",
    function="type name description parameters strict defer_loading output_schema allowed_callers async",
)

ANTHROPIC = _sets(
    request=f"""{_ANY_REQUEST} max_tokens messages system tools tool_choice thinking output_config output_format
        anthropic_beta anthropic_version betas billing_policy cache_control compaction container context_management
        diagnostics fallback_credit_token fallbacks inference_geo mcp_servers metadata resumption
        server_timeout_minutes service_tier speed stop_sequences temperature thread top_k top_p user_profile_id
        workspace_id""",
    output_config="format effort task_budget",
    message="role content clear_at output_config",
    tool="""type name description input_schema input_examples allowed_callers cache_control defer_loading
        eager_input_streaming strict""",
    text="type text citations cache_control",
    image="type source transformations cache_control",
    document="type source title context citations cache_control",
    tool_use="type id name input caller toolset_name cache_control",
    tool_result="type tool_use_id content is_error status toolset_name cache_control",
)

GEMINI = _sets(
    request=f"""{_ANY_REQUEST} contents systemInstruction tools toolConfig generationConfig cachedContent cacheControl
        continuationToken labels modelArmorConfig safetySettings serviceTier store""",
    generationConfig="""audioTimestamp audioTranscriptionConfig candidateCount enableAffectiveDialog
        enableEnhancedCivicAnswers frequencyPenalty generationOutputConfig imageConfig logprobs maxOutputTokens
        mediaResolution modelConfig modelSelectionConfig presencePenalty responseFormat responseJsonSchema
        responseLogprobs responseMimeType responseModalities responseSchema routingConfig seed speechConfig
        stopSequences temperature thinkingConfig topK topP translationConfig""",
    content="role parts",
    part="text functionCall functionResponse inlineData fileData mediaResolution thought thoughtSignature partMetadata",
    functionCall="id name args willContinue",
    functionResponse="id name response parts scheduling willContinue",
    functionDeclaration="name description parameters parametersJsonSchema response responseJsonSchema behavior",
)
