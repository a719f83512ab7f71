"""The tools of a Responses request, as the functions that an open model is shown."""

from collections.abc import Iterator

from tokenserve.chat.fields import located, optional, required
from tokenserve.chat.value import Json
from tokenserve.errors import InvalidField, UnsupportedContent, excerpt

TOOL_SEARCH = "tool_search"
SEARCH_DESCRIPTION = "Search for tools that are not loaded yet and load the matching ones."
SEARCH_PARAMETERS = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "What to search the available tools for."}},
    "required": ["query"],
}
FREEFORM_PARAMETERS = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The freeform text payload for this tool."}},
    "required": ["input"],
    "additionalProperties": False,
}


def qualified(namespace: str | None, name: str) -> str:
    return f"{namespace}__{name}" if namespace else name


def read_tools(fields: Json, items: list[tuple[Json, str]]) -> list[Json] | None:
    """An `additional_tools` item adds to the request's tools, and replaces any of the same name."""
    holders = [(item, where) for item, where in items if item.get("type") == "additional_tools"]
    tools = [tool for holder, within in [(fields, ""), *holders] for tool in located(holder, "tools", within)]
    if holders:
        tools = list({(optional(tool, "name", str, where) or where): (tool, where) for tool, where in tools}.values())
    functions = [function for tool, where in tools for function in _functions(tool, where)]
    return [{"type": "function", "function": function} for function in functions] if tools else None


def read_plain_functions(fields: Json) -> list[Json] | None:
    """For Harmony, which describes any other tool from the configuration of the server that runs it."""
    tools = []
    for tool, where in located(fields, "tools"):
        if (kind := tool.get("type")) != "function":
            cause = f"a tool of type {excerpt(kind)} cannot be rendered exactly for this model; only functions can"
            raise UnsupportedContent(cause, param=where)
        tools.append({"type": "function", "function": _function(tool, where)})
    return tools or None


def found_tools(item: Json, within: str) -> Iterator[Json]:
    """What a model is told of each tool that a search has found."""
    for tool, where in located(item, "tools", within):
        is_namespace = tool.get("type") == "namespace"
        for member, path in located(tool, "tools", where) if is_namespace else [(tool, where)]:
            name = qualified(tool.get("name") if is_namespace else None, required(member, "name", str, path))
            described = {"description": member["description"]} if member.get("description") else {}
            yield {"name": name, "type": member.get("type"), **described}


def _functions(tool: Json, within: str) -> Iterator[Json]:
    """Tools that run on a provider's own servers give nothing, since vLLM shows them to no model but gpt-oss."""
    match tool.get("type"):
        case "function":
            yield _function(tool, within)
        case "custom":
            if (optional(tool, "format", dict, within) or {}).get("type") == "grammar":
                raise InvalidField("vLLM takes no custom tool with a grammar", param=f"{within}.format")
            yield _function(tool, within) | {"parameters": FREEFORM_PARAMETERS}
        case "namespace":
            namespace = required(tool, "name", str, within)
            for member, where in located(tool, "tools", within):
                if member.get("type") == "function":
                    yield _function(member, where) | {"name": qualified(namespace, member["name"])}
        case "tool_search" if tool.get("execution") == "client":
            description, parameters = tool.get("description"), tool.get("parameters")
            yield {
                "name": TOOL_SEARCH,
                "description": description or SEARCH_DESCRIPTION,
                "parameters": parameters or SEARCH_PARAMETERS,
            }


def _function(tool: Json, within: str) -> Json:
    kinds = {"description": str, "parameters": dict, "strict": bool, "defer_loading": bool}
    rest = {key: optional(tool, key, kind, within) for key, kind in kinds.items()}
    return {"name": required(tool, "name", str, within), **rest}
