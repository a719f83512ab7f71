from typing import TypeVar

from pydantic import BaseModel

Schema = TypeVar("Schema", bound=BaseModel)

def copy_with(model: Schema, field: str, value: object) -> Schema: ...
