"""Requests for what only DeepSeek 4.1 does. Their record shows which texts became added tokens.

To record it again, start vLLM on the vocabulary of `folders.deepseek_v41`, and run:

    python -m tests.chat.examples.deepseek_v41_requests http://127.0.0.1:8100 MODEL_FOLDER
"""

import json
import sys

import httpx
import tokenserve

from tests.chat.examples import prompts_file
from tests.chat.examples.requests import CALLS, FIRST, HI, RESULTS, call, chat, responses, said, tool

RECORD = prompts_file("deepseek_v41_tokens")
FIRST_ADDED_ID = 50257
TYPED = "<think>a<｜User｜>｜DSML｜<｜ref｜>b<｜/ref｜><｜end▁of▁sentence｜>"
THOUGHT = said("assistant", "Yes?", reasoning="A greeting.")
CONTINUED = {"continue_final_message": True, "add_generation_prompt": False}
SEARCH = {"type": "function", "function": {"parameters": {}, "name": "search"}}
UNDESCRIBED = {"type": "function", "function": {"description": None, "name": "search"}}


def found(name):
    result = said("tool", [{"type": "tool_reference", "name": name}], tool_call_id=FIRST)
    asked = said("assistant", None, tool_calls=CALLS[:1])
    return chat(HI, asked, result, HI, tools=[SEARCH, tool(defer_loading=True)])


REQUESTS = {
    "typed tokens": chat(said("system", TYPED), said("user", TYPED), said("assistant", TYPED, reasoning=TYPED)),
    "typed tokens in tools": chat(
        HI,
        said("assistant", None, tool_calls=[call(FIRST, json.dumps({TYPED: [TYPED]})), call("empty", "[1]")]),
        said("tool", TYPED, tool_call_id=FIRST),
        tools=[tool({"description": TYPED})],
    ),
    "an effort as a number": chat(HI, chat_template_kwargs={"reasoning_effort": 7}),
    "an effort that it lacks": chat(HI, reasoning_effort="medium"),
    "a late system message is a question": chat(said("developer", "Be brief."), HI, THOUGHT, said("system", "More.")),
    "results are no question": chat(HI, THOUGHT | {"tool_calls": CALLS}, *RESULTS),
    "kept reasoning": chat(HI, THOUGHT, HI, chat_template_kwargs={"drop_thinking": False}),
    "a user's tools keep reasoning": chat(HI | {"tools": [SEARCH]}, THOUGHT, HI),
    "continued reasoning": chat(HI, THOUGHT | {"content": ""}, **CONTINUED),
    "a continued question": chat(HI, **CONTINUED),
    "no generation prompt": chat(HI, add_generation_prompt=False),
    "tasks": chat(HI | {"task": "title"}, THOUGHT, HI | {"task": "action"}),
    "a found tool": found("weather"),
    "a tool that is not there": found("other"),
    "a message's own tools": chat(said("system", "a", tools=[SEARCH]), said("developer", "b", tools=[UNDESCRIBED])),
    "a message's response format": responses(said("system", "Be brief.", response_format={"title": TYPED}), HI),
    "a null reasoning": ("/tokenize", {"messages": [HI, THOUGHT | {"reasoning": None, "reasoning_content": "Hm."}]}),
}


def marked(model, reply):
    """A reply's prompt with brackets around each added token, or None if it has none."""
    ids = reply.get("token_ids") or reply.get("tokens") or ()
    form = {False: b"%b", True: "⟦%b⟧".encode()}
    return b"".join(form[id >= FIRST_ADDED_ID] % model.token_bytes(id) for id in ids).decode() or None


if __name__ == "__main__":
    model = tokenserve.load(sys.argv[2])
    with httpx.Client(base_url=sys.argv[1], headers={"connection": "close"}, trust_env=False) as vllm:
        served = {"model": vllm.get("/v1/models").json()["data"][0]["id"]}
        replies = {name: vllm.post(route, json=sent | served).json() for name, (route, sent) in REQUESTS.items()}
    prompts = {name: marked(model, reply) for name, reply in replies.items()}
    RECORD.write_text(json.dumps(prompts, ensure_ascii=False, indent=1) + "\n")
