"""Downloads the images that a chat links to, from the hosts that the operator has listed and from no others.

All of it waits on the event loop. A URL can hold a secret, so no error has more of one than its host.
"""

import asyncio
import ssl
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from io import BytesIO

import httpx2

from tokenserve.chat.images.image import ImagePart
from tokenserve.errors import BatchTooLarge, InvalidField, LimitExceeded, TokenserveError, UnsupportedContent, excerpt
from tokenserve.serving.runner.admission import Admission
from tokenserve.serving.runner.remedies import LINK_REMEDY
from tokenserve.serving.settings import Settings
from tokenserve.version import VERSION

MAX_LINKS, MAX_REDIRECTS, MAX_URL_CHARS = 128, 5, 8 << 10
# Downloads at once, for one request and for a worker.
MAX_IN_A_REQUEST, MAX_IN_A_WORKER = 8, 64
# A step of a download can take a millisecond, so only this many are let through in one turn of the event loop.
STEPS_AT_ONCE = 4
# Requests that wait for a host that stalls must leave most of the slots to the others.
SLOTS_PER_DOWNLOADING_REQUEST = 8
INFLATED_AT_ONCE = 1 << 18
GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
HEADERS = {"User-Agent": f"tokenserve/{VERSION}", "Accept": "*/*", "Accept-Encoding": "identity"}
SEND_IT = "send the image itself, as a data URL"


class DownloadFailed(InvalidField):
    code = "download_failed"

    def __init__(self, param: str, reason: str) -> None:
        super().__init__(f"the image at {param} cannot be downloaded, because {reason}", remedy=SEND_IT, param=param)


class ImageDownloader:
    """There is one in a worker that may download."""

    def __init__(self, settings: Settings, admission: Admission) -> None:
        self._hosts, self._admission = frozenset(settings.allowed_media_domain), admission
        self._seconds, self._max_bytes = settings.media_timeout, settings.max_body_bytes
        self._requests_left = max(settings.max_requests_in_flight // SLOTS_PER_DOWNLOADING_REQUEST, 1)
        self._turns, self._steps = asyncio.Semaphore(MAX_IN_A_WORKER), asyncio.Semaphore(STEPS_AT_ONCE)
        # A client would keep one caller's cookies for the next, and take a proxy from the environment.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=MAX_IN_A_REQUEST)
        self._transport = httpx2.AsyncHTTPTransport(verify=ssl.create_default_context(), limits=limits)

    async def close(self) -> None:
        await self._transport.aclose()

    async def download(
        self, parts: Sequence[ImagePart], earlier: Mapping[str, bytes], reserve: Callable[[int], None]
    ) -> dict[str, bytes]:
        """The files by URL. `reserve` is told how many bytes have come so far, and raises if there is no room.

        Truncation renders a chat in parts, so a request may have `earlier` files, which count towards its limits.
        """
        # An image counts each time that the chat has it, since it is read and hashed each time.
        uses, params = Counter(part.url for part in parts), {part.url: part.param for part in reversed(parts)}
        if len(earlier) + len(uses) > MAX_LINKS:
            cause = f"the chat links to over {MAX_LINKS:,} images"
            raise BatchTooLarge(cause, remedy="send the images themselves, as data URLs", limit=MAX_LINKS)
        urls = {url: self._allowed(url, params[url]) for url in uses}
        files: dict[str, bytes] = {}
        waiting, total, earlier_bytes = iter(urls), 0, sum(map(len, earlier.values()))

        async def take_turns() -> None:
            for url in waiting:

                def count(size: int, url: str = url) -> None:
                    nonlocal total
                    total += size * uses[url]
                    if earlier_bytes + total > (limit := self._max_bytes):
                        cause = f"the images that the chat links to are over {limit:,} bytes between them"
                        raise LimitExceeded(cause, remedy="link to smaller ones", param=params[url], limit=limit)
                    reserve(total)

                async with self._turns:
                    files[url] = await self._file_at(urls[url], params[url], count)

        if not self._requests_left:
            raise self._admission.refusal("downloads")
        self._requests_left -= 1
        try:
            async with asyncio.timeout(self._seconds), asyncio.TaskGroup() as group:
                for _ in range(min(len(urls), MAX_IN_A_REQUEST)):
                    group.create_task(take_turns())
            return files
        except TimeoutError:
            late = next((url for url in urls if url not in files), parts[0].url)
            raise DownloadFailed(params[late], f"the chat's images take over {self._seconds:g} seconds") from None
        except ExceptionGroup as failures:
            # Tracebacks would keep what has been downloaded until the garbage collector ran.
            for failure in failures.exceptions:
                if isinstance(failure, TokenserveError):
                    failure.__traceback__ = failure.__context__ = None
            files.clear()
            raise failures.exceptions[0] from None
        finally:
            self._requests_left += 1

    def _allowed(self, link: str, param: str, redirected_from: httpx2.URL | None = None) -> httpx2.URL:
        """The host is checked on the very value that is then connected to, so that two parsers cannot disagree."""
        subject = "it redirects to a URL that" if redirected_from else "its URL"
        if len(link) > MAX_URL_CHARS:
            raise DownloadFailed(param, f"{subject} has over {MAX_URL_CHARS:,} characters")
        try:
            url = redirected_from.join(link) if redirected_from else httpx2.URL(link)
            host = url.raw_host.decode("ascii").lower()
        except (httpx2.InvalidURL, ValueError):
            raise DownloadFailed(param, f"{subject} is not valid") from None
        if url.scheme not in ("http", "https") or (url.port is not None and not 0 < url.port < 1 << 16):
            raise DownloadFailed(param, f"{subject} is not a valid http or https URL")
        if host not in self._hosts:
            leads = "redirects" if redirected_from else "links"
            cause = f"{param} {leads} to {excerpt(host)}, which is not a host that the server downloads from"
            raise UnsupportedContent(cause, remedy=LINK_REMEDY, param=param)
        if url.userinfo:
            raise DownloadFailed(param, f"{subject} has a user name or a password")
        return url

    async def _file_at(self, url: httpx2.URL, param: str, count: Callable[[int], None]) -> bytes:
        try:
            for _ in range(1 + MAX_REDIRECTS):
                await self._give_way()
                request = httpx2.Request("GET", url, headers=HEADERS)
                async with aclosing(await self._transport.handle_async_request(request)) as reply:
                    if reply.status_code == httpx2.codes.OK:
                        return await self._body_of(reply, param, count)
                    if not reply.has_redirect_location:
                        raise DownloadFailed(param, f"its host answers with status {reply.status_code}")
                    url = self._allowed(reply.headers["location"], param, url)
        except (httpx2.HTTPError, OSError) as error:
            # The error's own words may quote what the host sent.
            raise DownloadFailed(param, f"the connection to its host fails ({type(error).__name__})") from None
        except zlib.error:
            raise DownloadFailed(param, "its compression is damaged") from None
        raise DownloadFailed(param, f"it redirects over {MAX_REDIRECTS} times")

    async def _body_of(self, reply: httpx2.Response, param: str, count: Callable[[int], None]) -> bytes:
        """A store may send a file compressed although it was asked not to. Both sizes count."""
        encoding = reply.headers.get("content-encoding", "").lower()
        if encoding not in ("", "identity", "gzip", "deflate"):
            raise DownloadFailed(param, "its Content-Encoding is not gzip or deflate")
        inflater = zlib.decompressobj(GZIP_OR_ZLIB) if encoding in ("gzip", "deflate") else None
        with BytesIO() as body:
            async for chunk in reply.aiter_raw():
                count(len(chunk))
                if inflater is None:
                    body.write(chunk)
                while inflater and (inflated := inflater.decompress(chunk, INFLATED_AT_ONCE)):
                    count(body.write(inflated))
                    chunk = inflater.unconsumed_tail
                    await self._give_way()
                # One read from the network can hold thousands of tiny chunks, which would come with no pause.
                await self._give_way()
            if inflater and (not inflater.eof or inflater.unused_data):
                raise zlib.error
            return body.getvalue()

    async def _give_way(self) -> None:
        async with self._steps:
            await asyncio.sleep(0)
