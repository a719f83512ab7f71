"""Each example by its name: a route, and a request."""

BILLING = "x-anthropic-billing-header: cch=1"
CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "Its name"}}, "required": ["city"]}
AWKWARD = {
    "type": "object",
    "description": "Two\nlines",
    "properties": {
        "unit": {"type": "string", "enum": ["°C", "°F"], "default": "°C", "title": "Unit", "examples": ["°F"]},
        "days": {"type": ["integer", "null"], "maximum": 18446744073709551615},
        "share": {"type": "number", "default": 1e-07, "nullable": True},
        "stops": {"type": "array", "items": CITY},
        "when": {"oneOf": [{"type": "string", "description": "A day"}, {"type": "number"}], "description": "Either"},
        "rest": {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/Other"}]},
    },
    "required": ["stops"],
}
WEATHER = {"name": "weather", "description": "Today's weather"}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def parts(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def call(id, arguments):
    return {"function": {"arguments": arguments, "name": "weather"}, "type": "function", "id": id}


def tool(parameters=CITY, **more):
    return {"type": "function", "function": WEATHER | {"parameters": parameters}, **more}


def chat(*messages, **fields):
    return "/v1/chat/completions/render", {"messages": list(messages), **fields}


def messages(*turns, **fields):
    return "/v1/messages/render", {"messages": list(turns), "max_tokens": 2000, **fields}


def responses(*items, **fields):
    return "/v1/responses/render", {"input": list(items), **fields}


HI = said("user", "Hi")
FIRST, SECOND = "call_aaaaaaaa1", "call_bbbbbbbb2"
CALLS = [call(FIRST, '{"city": "Zürich"}'), call(SECOND, '{"city":"Oslo","days":[1,2.50]}')]
RESULTS = [said("tool", '{"degrees": 3}', tool_call_id=SECOND), said("tool", "Rain", tool_call_id=FIRST)]
ANTHROPIC_TOOL = WEATHER | {"input_schema": CITY}
TOOL_USE = {"type": "tool_use", "id": FIRST, "name": "weather", "input": {"city": "Zürich"}}
THINKING = {"type": "thinking", "thinking": "Look it up.", "signature": "s"}
REFERENCE = {"type": "tool_reference", "tool_name": "weather"}
FOUND = {"type": "search_result", "title": "Forecast", "content": parts("Sun")}
DEFINED = {"type": "tool_definition", "definition": ANTHROPIC_TOOL | {"defer_loading": True}}
FUNCTION = {"type": "function", **WEATHER, "parameters": CITY}
FUNCTION_CALL = {"type": "function_call", "call_id": FIRST, "name": "weather", "arguments": '{"city": "Zürich"}'}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "content": parts("Look it up.", kind="reasoning_text")}

REQUESTS = {
    "one question": chat(HI),
    "turns in parts": chat(
        said("system", parts("Be brief.", "Be kind.")), HI, said("assistant", "Yes? "), said("user", parts("a", "b"))
    ),
    "a late developer": chat(HI, said("assistant", "Yes?"), said("developer", "In French."), HI),
    "old reasoning": chat(HI, said("assistant", "Yes?", reasoning="A greeting."), HI),
    "thinking on": chat(HI, chat_template_kwargs={"thinking": True, "enable_thinking": True}),
    "null and auto": chat(HI, chat_template_kwargs={"thinking": None, "enable_thinking": "auto"}),
    "tools among the arguments": chat(HI, tools=[tool()], chat_template_kwargs={"tools": []}),
    "high effort": chat(HI, reasoning_effort="high"),
    "no effort": chat(HI, reasoning_effort="none"),
    "a continued answer": chat(HI, said("assistant", "Well"), continue_final_message=True, add_generation_prompt=False),
    "parallel calls": chat(HI, said("assistant", None, tool_calls=CALLS), *RESULTS, tools=[tool()]),
    "calls with reasoning and text": chat(
        HI, said("assistant", "Wait.", tool_calls=CALLS, reasoning_content="Two cities."), *RESULTS, tools=[tool()]
    ),
    "an awkward schema": chat(HI, tools=[tool(AWKWARD)]),
    "a deferred tool": chat(HI, tools=[tool(defer_loading=True)]),
    "the billing header": chat(said("system", parts(BILLING, "Be brief.")), HI),
    "further keys of a part": chat(said("user", [{"type": "text", "text": "Hi", "cache_control": {"type": "x"}}])),
    "empty parts and a reference in a result": chat(
        HI,
        said("assistant", "", tool_calls=CALLS[:1]),
        said("tool", [*parts("", "Rain"), {"type": "tool_reference", "name": "weather"}], tool_call_id=FIRST),
    ),
    "a system message with no parts": chat(said("system", []), HI, tools=[tool()]),
    "a system message in the parts of Responses": chat(said("system", parts("Be brief.", kind="input_text")), HI),
    "tokenize": ("/tokenize", {"messages": [HI, said("assistant", "Yes?", reasoning_content="Hm."), HI], "tools": []}),
    "messages: system blocks": messages(HI, system=parts(BILLING, "Be brief.", "Be kind.")),
    "messages: a late system": messages(HI, said("assistant", "Yes?"), said("system", "In French."), HI),
    "messages: thinking off": messages(HI, thinking={"type": "disabled"}),
    "messages: a tool's use": messages(
        HI,
        said("assistant", [{"type": "redacted_thinking", "data": "x"}, TOOL_USE]),
        said("user", [{"type": "tool_result", "tool_use_id": FIRST, "content": [*parts("Rain", "Wind"), FOUND]}]),
        tools=[ANTHROPIC_TOOL],
    ),
    "messages: thinking and a reference": messages(
        HI,
        said("assistant", [THINKING, *parts("Wait."), TOOL_USE]),
        said("user", [*parts("And?"), {"type": "tool_result", "tool_use_id": FIRST, "content": [REFERENCE]}]),
    ),
    "messages: a tool added by value": messages(said("system", [{"type": "tool_addition", "tool": DEFINED}]), HI),
    "responses: text": ("/v1/responses/render", {"input": "Hi", "instructions": "Be brief."}),
    "responses: empty instructions": responses(said("system", "Be brief."), HI, instructions="", tools=[FUNCTION]),
    "responses: a call": responses(
        HI,
        REASONING,
        FUNCTION_CALL,
        {"type": "function_call_output", "call_id": FIRST, "output": "Rain"},
        tools=[FUNCTION],
        reasoning={"effort": "high"},
    ),
    "responses: a custom tool's parts": responses(
        HI,
        FUNCTION_CALL,
        {"type": "custom_tool_call_output", "call_id": FIRST, "output": parts("Rain", kind="input_text")},
    ),
}
