"""A Gemini tool's schema in one spelling, with its references replaced by their targets."""

from collections import Counter

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json, object_in

# Gemini unrolls a cycle a few times. The same limit keeps the result within three times the size of the request.
MAX_COPIES_OF_A_TARGET = 3
DEFINITIONS = ("$defs", "definitions", "defs")
RESPELLED = {"any_of": "anyOf", "oneOf": "anyOf", "allOf": "anyOf", "ref": "$ref"}


def inlined(schema: object, budget: Budget) -> Json:
    """In the result `properties` maps names to objects, `items` is an object, and `anyOf` is a list of objects.

    >>> inlined({"items": {"$ref": "#/$defs/A"}, "$defs": {"A": {"type": "string"}}}, Budget())
    {'items': {'type': 'string'}}
    """
    return _Inliner(schema, budget).copy(schema) if isinstance(schema, dict) else {}


class _Inliner:
    def __init__(self, root: Json, budget: Budget) -> None:
        self._root, self._budget = root, budget
        self._definitions: Json = next((root[key] for key in DEFINITIONS if isinstance(root.get(key), dict)), {})
        self._copies: Counter[int] = Counter()

    def copy(self, schema: object) -> Json:
        if not isinstance(schema, dict):
            return {}
        target: Json = {}
        own: Json = {}
        for given_key, value in self._budget.paced(schema.items()):
            key = RESPELLED.get(given_key) or given_key
            if key == "$ref":
                target = self._target(value)
            elif key == "properties":
                own[key] = {name: self.copy(field) for name, field in self._budget.paced(object_in(value).items())}
            elif key == "anyOf":
                own[key] = [self.copy(each) for each in self._budget.paced(value if isinstance(value, list) else [])]
            elif key == "items":
                own[key] = self.copy(value)
            elif key not in DEFINITIONS and value is not None:
                own[key] = value
        if not target:
            return own
        target.update(self._budget.paced(own.items()))
        return target

    def _target(self, reference: object) -> Json:
        if not isinstance(reference, str):
            return {}
        target = self._root if reference == "#" else self._definitions.get(reference.rpartition("/")[2])
        self._copies[id(target)] += 1
        return self.copy(target) if self._copies[id(target)] <= MAX_COPIES_OF_A_TARGET else {"type": "object"}
