"""A request that is made from a remembered one is what pydantic would have made."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenserve.base.validation import validated
from tokenserve.errors import InvalidField
from tokenserve.serving.http.dialects import llama_cpp, tei, vllm, vllm_render
from tokenserve.serving.operations import requests
from tokenserve.serving.operations.checking import checked

SCHEMAS = [
    requests.CountRequest,
    requests.EncodeRequest,
    requests.TruncateRequest,
    requests.ChunkRequest,
    vllm.TokenizePrompt,
    vllm_render.RenderCompletion,
    vllm_render.RenderMessages,
    vllm_render.RenderResponses,
    llama_cpp.TokenizeContent,
    tei.TokenizeInputs,
]
# Several of these are equal to Python, but not to a strict schema.
values = st.sampled_from([True, 1, 1.0, False, 0, 0.0, -0.0, None, "char", "", [], {"seed": 1}])
names = st.sampled_from(["model", "add_special_tokens", "max_tokens", "temperature", "offsets", "sample", "tools"])


def outcome(check, schema, fields):
    try:
        request = check(schema, dict(fields))
    except InvalidField as error:
        return str(error)
    return repr(request), request.model_fields_set


@pytest.mark.parametrize("schema", SCHEMAS)
@given(names=st.lists(names, max_size=2), data=st.data())
def test_it_agrees_with_pydantic_whatever_came_before(schema, names, data):
    for _ in range(12):
        text = data.draw(st.text(max_size=3) | values)
        fields = {schema.text_field: text} | {name: data.draw(values) for name in names}
        assert outcome(checked, schema, fields) == outcome(validated, schema, fields)


def test_requests_share_nothing():
    first, second, third = (checked(requests.CountRequest, {"text": text, "model": "shared"}) for text in "abc")
    second.parse_special_tokens = True
    assert [each.text for each in (first, second, third)] == ["a", "b", "c"]
    assert checked(requests.CountRequest, {"text": "a", "model": "shared"}) == first
