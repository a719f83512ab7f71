from typing import Any

from jinja2 import Environment
from jinja2.runtime import Context

def new_context(environment: Environment, variables: dict[str, Any], blocks: dict[str, Any], /) -> Context: ...
def resolve(context: Context, name: str, /) -> Any: ...
