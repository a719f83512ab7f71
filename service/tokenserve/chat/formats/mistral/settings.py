"""The settings that version 15 writes into a prompt. The vocabulary's file says which of them its model takes."""

from collections.abc import Mapping
from typing import Any

from tokenserve.base.fields import required
from tokenserve.chat.chat import Chat, Json
from tokenserve.errors import InvalidField, InvalidVocabulary, excerpt

ANY_JSON = {"anyOf": [{"type": "object"}, {"type": "array"}]}


def check_rules(rules: Mapping[str, Any]) -> None:
    for name, rule in rules.items():
        if rule is not None and (name not in ("json_schema", "reasoning_effort") or not isinstance(rule, dict)):
            raise InvalidVocabulary(f"its chat format has a setting, {excerpt(name)}, that tokenserve does not know")


def settings_for(chat: Chat, rules: Mapping[str, Any]) -> Json:
    settings: Json = {}
    if rules.get("json_schema") and (schema := _schema(chat.response_format or {})) is not None:
        settings["json_schema"] = schema
    if rule := rules.get("reasoning_effort"):
        effort, known = chat.reasoning_effort or rule.get("default"), rule.get("values") or []
        if effort not in known:
            cause = f"this model has no reasoning effort {excerpt(effort)}"
            raise InvalidField(cause, remedy=f"ask for one of {', '.join(map(str, known))}", param="reasoning_effort")
        settings["reasoning_effort"] = effort
    return settings


def _schema(response_format: Json) -> object:
    if response_format.get("type") == "json_schema":
        return required(
            required(response_format, "json_schema", dict, "response_format"), "schema", dict, "json_schema"
        )
    return ANY_JSON if response_format.get("type") == "json_object" else None
