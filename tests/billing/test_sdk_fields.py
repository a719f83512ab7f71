"""Every field of the SDKs' request types is counted, is listed in `not_counted`, or is known to be free."""

from collections import defaultdict
from contextlib import suppress
from fnmatch import fnmatch

import pytest
from anthropic.types import message_create_params as anthropic_params
from anthropic.types.beta import message_create_params as anthropic_beta_params
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from tokenserve.errors import InvalidField
from typing_extensions import TypedDict, get_type_hints

from tests.billing.counted import counted
from tests.billing.sdk_requests import variations
from tests.billing.test_estimate import with_schema

pytestmark = pytest.mark.xdist_group("billing rules")

# Google's SDK has no type for the body. It takes the contents and a config, and moves part of that to generationConfig.
GEMINI_FIELDS = get_type_hints(gemini.GenerateContentConfigDict) | {
    "contents": list[gemini.ContentDict],
    "system_instruction": gemini.ContentDict,
    "generation_config": gemini.GenerationConfigDict,
}
RESPONSES = {"model": "gpt-4o", "input": "Hello", "tools": [{"type": "function", "name": "f"}]}
# Each API's request types, and a request with a tool, so that the fields about tools have something to act on.
APIS = {
    "openai-chat": ([CompletionCreateParamsStreaming], with_schema({}, "gpt-4o")),
    "openai-responses": ([ResponseCreateParamsStreaming], RESPONSES),
    "anthropic": (
        [anthropic_params.MessageCreateParamsStreaming, anthropic_beta_params.MessageCreateParamsStreaming],
        with_schema({}, "claude-haiku-4-5"),
    ),
    "gemini": ([TypedDict("Body", GEMINI_FIELDS, total=False)], with_schema({}, "gemini-3-flash-preview")),
}

# The fields that add no input tokens, as patterns of paths. Most steer sampling, caching, storage or the reply's form.
# A role is one token whichever it is, and the ids of calls are not shown to the model.
FREE_AT_OPENAI = """metadata moderation.* *prompt_cache_* safety_identifier service_tier store stream stream_options.*
    temperature top_logprobs top_p user *.role *.strict *format(text) *format(json_object) *verbosity"""
FREE = {
    "openai-chat": f"""{FREE_AT_OPENAI} frequency_penalty presence_penalty logit_bias logprobs max_completion_tokens
        max_tokens modalities n reasoning_effort seed stop function_call tool_choice messages.tool_call_id
        messages.tool_calls*.id""",
    "openai-responses": f"""{FREE_AT_OPENAI} access_programs.* background background_options.completion_window include
        max_output_tokens max_tool_calls parallel_tool_calls reasoning.* storage_routing.* truncation
        tool_choice(allowed_tools)* input*.call_id input*.caller* input*.status input*call).async input*output).id
        input(function_call_output).name input(message).id input(message).phase *.annotations* *.logprobs.*""",
    "anthropic": """betas billing_policy* *cache_control* diagnostics.* fallback_credit_token* fallbacks* inference_geo
        max_tokens metadata.* *output_config.effort resumption(*) server_timeout_minutes service_tier speed
        stop_sequences stream thinking(disabled) thinking*.block_binding.* thinking*.budget_tokens thinking*.display
        thread(create) tool_choice(auto) tool_choice(none) tool_choice(any).disable_parallel_tool_use
        tools*.eager_input_streaming tools*.strict user_profile_id workspace_id messages.role *.media_type
        *.oversized_image *(tool_use).id *(tool_use).caller* *(tool_result) *(tool_result).tool_use_id
        *(tool_result).is_error *(tool_result).status""",
    "gemini": """cache_control.* labels model_armor_config.* safety_settings.* service_tier store tool_config.*
        contents.role tools*.behavior tools*.property_ordering *.audio_timestamp *.candidate_count
        *.enable_affective_dialog *.enable_enhanced_civic_answers *_penalty *logprobs *.max_output_tokens
        *.model_selection_config.* *.response_json_schema *.response_mime_type *.response_modalities
        *.response_schema.* *.routing_config.* *.seed *.stop_sequences *.temperature *.thinking_config.* *.top_[kp]""",
}
# These count only beside another field: an image, or the other half of a reference. Worked examples cover them.
COUNTED_IN_PAIRS = ["generation_config.media_resolution", "tools.function_declarations.*.defs", "tools.*.ref"]


def is_noticed(api, requests):
    """Whether the requests have different counts, or one has something listed as not counted."""
    totals = set()
    for request in requests:
        with suppress(InvalidField):
            result = counted(request, api)
            if result.conversation.not_counted:
                return True
            totals.add(result.breakdown.total)
    return len(totals) > 1


@pytest.mark.parametrize("api", APIS)
def test_no_field_is_dropped_in_silence(api):
    shapes, base = APIS[api]
    assert counted(base, api).conversation.not_counted == []
    noticed = defaultdict(bool, model=True)
    for shape in shapes:
        for path, requests in variations(shape, base):
            noticed[path] = noticed[path] or is_noticed(api, requests)
    assert len(noticed) > 100
    excused = FREE[api].split() + COUNTED_IN_PAIRS
    assert [path for path in noticed if not (noticed[path] or any(fnmatch(path, each) for each in excused))] == []
