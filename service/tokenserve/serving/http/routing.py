"""Routes are declared as in FastAPI, but Starlette runs them, and FastAPI only writes their OpenAPI document.

Importing FastAPI and building its routes would nearly double the time that a server takes to start.
"""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import orjson
from starlette import routing
from starlette.requests import Request
from starlette.responses import Response

if TYPE_CHECKING:
    from fastapi.routing import APIRoute

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Depends:
    """In the annotation of an endpoint's parameter, it says that this function gives the value."""

    value_for: Callable[[Request], Awaitable[Any]]


class DeclaredRoute(routing.Route):
    """Its endpoint's other parameters are texts from the path or the query. It returns a Response, or JSON's value."""

    def __init__(
        self,
        path: str,
        endpoint: Callable[..., Any],
        methods: Collection[str],
        name: str | None = None,
        include_in_schema: bool = True,
        **documentation: Any,
    ) -> None:
        """`documentation` is for FastAPI: tags, response_model, responses and the like."""
        super().__init__(path, self._respond, name=name or endpoint.__name__, include_in_schema=include_in_schema)
        self.methods = set(methods)  # Starlette would add HEAD to every GET.
        self.openapi_extra: dict[str, Any] | None = None
        self._function, self._signature, self._documentation = endpoint, signature(endpoint), documentation

    def matches(self, scope: Any) -> tuple[routing.Match, Any]:
        """The metrics name a request by its route, even if it has the wrong method."""
        match, more_scope = super().matches(scope)
        return match, {**more_scope, "route": self}

    def in_fastapi(self) -> "APIRoute":
        from fastapi.routing import APIRoute

        def endpoint() -> None:
            raise NotImplementedError

        from_caller = [each for each in self._signature.parameters.values() if not _dependency_of(each)]
        endpoint.__signature__ = self._signature.replace(parameters=from_caller)  # type: ignore[attr-defined]
        endpoint.__doc__ = self._function.__doc__
        options = {"name": self.name, "include_in_schema": self.include_in_schema, "openapi_extra": self.openapi_extra}
        return APIRoute(self.path, endpoint, methods=self.methods, **options, **self._documentation)  # type: ignore[arg-type]

    async def _respond(self, request: Request) -> Response:
        given, arguments = {**request.query_params, **request.path_params}, {}
        for name, parameter in self._signature.parameters.items():
            if dependency := _dependency_of(parameter):
                arguments[name] = await dependency.value_for(request)
            elif name in given:
                arguments[name] = given[name]
        reply = await self._function(**arguments)
        return reply if isinstance(reply, Response) else Response(orjson.dumps(reply), media_type="application/json")


def _dependency_of(parameter: Parameter) -> Depends | None:
    return next((each for each in get_args(parameter.annotation) if isinstance(each, Depends)), None)


class Router:
    """A list of routes, with the class, the prefix and the options that they share."""

    def __init__(self, route_class: type[DeclaredRoute] = DeclaredRoute, prefix: str = "", **options: Any) -> None:
        self.routes: list[DeclaredRoute] = []
        self._route_class, self._prefix, self._options = route_class, prefix, options

    def add_api_route(
        self,
        path: str,
        endpoint: Callable[..., Any],
        route_class_override: type[DeclaredRoute] | None = None,
        **options: Any,
    ) -> None:
        route_class = route_class_override or self._route_class
        self.routes.append(route_class(self._prefix + path, endpoint, **self._options | options))

    def api_route(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        def add(endpoint: Endpoint) -> Endpoint:
            self.add_api_route(path, endpoint, **options)
            return endpoint

        return add

    def get(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self.api_route(path, methods=["GET"], **options)

    def head(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self.api_route(path, methods=["HEAD"], **options)

    def post(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self.api_route(path, methods=["POST"], **options)
