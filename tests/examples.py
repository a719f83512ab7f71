"""The requests that an OpenAPI document's examples describe."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Call:
    name: str
    method: str
    path: str
    operation: dict[str, Any]
    body: Any = None
    media_type: str = "application/json"
    in_path: dict[str, Any] = field(default_factory=dict)
    in_query: dict[str, Any] = field(default_factory=dict)

    def __str__(self):
        return f"{self.operation['operationId']}, example {self.name}"

    def send(self, client):
        body = {"json": self.body}
        if self.media_type != "application/json":
            body = {"content": self.body, "headers": {"Content-Type": self.media_type}}
        return client.request(self.method, self.path.format(**self.in_path), params=self.in_query, **body)


def operations_of(document):
    return [(method, path, each) for path, methods in document["paths"].items() for method, each in methods.items()]


def calls_of(document):
    """One for each name of an example. The body and the parameters of one name are sent together."""
    for method, path, operation in operations_of(document):
        bodies = {}
        for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
            assert content.get("examples"), f"{path} has no example of {media_type}"
            bodies |= {name: (each["value"], media_type) for name, each in content["examples"].items()}
        parameters = operation.get("parameters", ())
        names = bodies or dict.fromkeys(name for each in parameters for name in each.get("examples", ()))
        for name in names or ["bare"]:
            in_path, in_query = (_values(parameters, place, name) for place in ("path", "query"))
            yield Call(name, method, path, operation, *bodies.get(name, ()), in_path=in_path, in_query=in_query)


def _values(parameters, place, name):
    examples = {each["name"]: each.get("examples", {}).get(name, {}) for each in parameters if each["in"] == place}
    return {parameter: each["value"] for parameter, each in examples.items() if "value" in each}
