"""The tools of a Responses request, as the functions that an open model is shown."""

from collections.abc import Iterator

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Located, located, optional, required
from tokenserve.chat.chat import DroppedParts, Json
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


def read_tools(
    fields: Json, additions: list[Located], only_functions: bool, budget: Budget, dropped: DroppedParts
) -> list[Json] | None:
    """Each of the `additions` is an additional_tools item, whose tools replace any of the same name."""
    tools = list(located(fields, "tools"))
    places = {_identity(*tool): at for at, tool in reversed(list(enumerate(tools)))}
    for added in (tool for item, within in additions for tool in located(item, "tools", within)):
        at = places.setdefault(_identity(*added), len(tools))
        tools[at : at + 1] = [added]
    for tool, where in tools if only_functions else ():
        # Harmony describes any other tool from the configuration of the server that runs it.
        if (kind := tool.get("type")) != "function":
            cause = f"a tool of type {excerpt(kind)} cannot be rendered exactly for this model; only functions can"
            raise UnsupportedContent(cause, param=where)
    shown, name_chars = [], 0
    for function in (function for tool, where in tools for function in _functions(tool, where, dropped)):
        # A namespace's name is copied for each of its members.
        budget.allow(name_chars := name_chars + len(function["name"]))
        budget.tick()
        shown.append({"type": "function", "function": function})
    return shown if tools else None


def _identity(tool: Json, within: str) -> tuple[str | None, str | None]:
    return optional(tool, "type", str, within), optional(tool, "name", str, within)


def found_tools(item: Json, within: str) -> Iterator[Json]:
    """What a model is told of each tool that a search has found."""
    for tool, where in located(item, "tools", within):
        is_namespace = tool.get("type") == "namespace"
        for member, path in located(tool, "tools", where) if is_namespace else [(tool, where)]:
            name = qualified(tool.get("name") if is_namespace else None, required(member, "name", str, path))
            described = {"description": member["description"]} if member.get("description") else {}
            yield {"name": name, "type": member.get("type"), **described}


def _functions(tool: Json, within: str, dropped: DroppedParts) -> Iterator[Json]:
    match kind := required(tool, "type", str, within):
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
        case _:
            dropped.note(within, f"vLLM shows the model no tool of type {excerpt(kind)}")


def _function(tool: Json, within: str) -> Json:
    kinds = {"description": str, "parameters": dict, "strict": bool, "defer_loading": bool}
    rest = {key: optional(tool, key, kind, within) for key, kind in kinds.items()}
    return {"name": required(tool, "name", str, within), **rest}
