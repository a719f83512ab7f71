"""The route class of every POST.

FastAPI reads the endpoint's signature for the OpenAPI document. Requests skip its machinery, which costs
more than tokenizing a prompt, and would refuse what `curl -d` sends.
"""

from collections.abc import Callable
from typing import Any, ClassVar, get_type_hints

from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError

from tokenserve.http import bodies
from tokenserve.http.exchange import Exchange
from tokenserve.http.problems import ErrorShape, invalid_field, native_error


class BodyRoute(APIRoute):
    """For `async def endpoint(body: Schema, exchange: CurrentExchange)`, which returns what orjson can write."""

    error_shape: ClassVar[ErrorShape] = native_error

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        self.schema: type[BaseModel] = get_type_hints(endpoint)["body"]
        if "text" in self.schema.model_fields and type(self) is BodyRoute:
            self.openapi_extra = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}}

    async def serve(self, exchange: Exchange) -> None:
        data = await exchange.body()
        body = await exchange.service.workshop.run(len(data) // 16, lambda: self.parse(data, exchange))
        data = b""
        await exchange.reply(200, await self.endpoint(body, exchange))

    def parse(self, data: bytes, exchange: Exchange) -> BaseModel:
        content_type, query = exchange.headers.get(b"content-type", b""), exchange.scope["query_string"]
        if content_type[:10].lower() == b"text/plain" and "text" in self.schema.model_fields:
            fields = {"text": bodies.plain_text(data, content_type)}
        else:
            fields = bodies.json_object(data, exchange.service.settings)
        return self.validate(bodies.with_query(fields, query, self.schema) if query else fields, self.schema)

    @staticmethod
    def validate(fields: dict[str, Any], schema: type[BaseModel]) -> BaseModel:
        try:
            return schema.model_validate(fields)
        except ValidationError as error:
            raise invalid_field(error, schema) from None
