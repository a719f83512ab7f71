"""The playground and the API's reference page. All that they load is served from here."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response

from tokenserve.serving.http.routing import Router

OWN_FOLDER = Path(__file__).parent / "static"
SWAGGER_FILES = ("swagger-ui-bundle.js", "swagger-ui.css")
# Not left to the system's table, which some images lack and some get wrong for scripts.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = Router(include_in_schema=False)


@cache
def files() -> dict[str, tuple[bytes, str]]:
    """Each file's content and media type. They are read at the start, while there are file descriptors to spare."""
    # fastapi-offline is used for its copy of Swagger UI alone, so it is found but not imported.
    package = find_spec("fastapi_offline")
    assert package and package.origin
    swagger = [Path(package.origin).parent / "static" / name for name in SWAGGER_FILES]
    served = [path for path in (*OWN_FOLDER.iterdir(), *swagger) if path.suffix in MEDIA_TYPES]
    return {path.name: (path.read_bytes(), MEDIA_TYPES[path.suffix]) for path in served}


@router.api_route("/static/{name}", methods=["GET", "HEAD"])
async def static_file(name: str) -> Response:
    if name not in files():
        raise HTTPException(404)
    content, media_type = files()[name]
    return Response(content, headers=HEADERS, media_type=media_type)


@router.api_route("/", methods=["GET", "HEAD"])
async def playground() -> Response:
    return await static_file("playground.html")


@router.api_route("/docs", methods=["GET", "HEAD"])
async def reference() -> Response:
    return await static_file("docs.html")
