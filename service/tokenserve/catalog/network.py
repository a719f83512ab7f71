"""What every download shares: its time limits, and the words for a host that cannot be reached."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from tokenserve.errors import VocabularyError, VocabularyUnavailable

CONNECT_SECONDS = 3
READ_SECONDS = 30
# To connect, read, write and wait for the pool. The hub's client is httpx or httpx2, and both take this form.
TIMEOUTS = (CONNECT_SECONDS, READ_SECONDS, READ_SECONDS, READ_SECONDS)
PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
CAUSE_CHARS = 160


@contextmanager
def reaching(url: str, alternative: str) -> Iterator[None]:
    """Turns a failure to make a client, or to talk to the host, into one error that names the setting to mend.

    `alternative` says how to do without the network.
    """
    try:
        yield
    except VocabularyError:
        raise
    except Exception as error:  # Beside its own errors, the client lets through those of ssl, socksio and URLs.
        cause, remedy = _diagnosis(url, error)
        host = urlsplit(url).netloc.rpartition("@")[2]
        raise VocabularyUnavailable(f"{host} cannot be reached {cause}", remedy=f"{remedy}, or {alternative}") from None


def _diagnosis(url: str, error: Exception) -> tuple[str, str]:
    """The cause and the remedy. A proxy's URL may hold a password, so only its variable is named."""
    from urllib.request import getproxies, proxy_bypass

    proxies = {kind: proxy for kind, proxy in getproxies().items() if kind in ("http", "https", "all")}
    # The client reads every proxy when it is made, even those that this URL would not use.
    for kind, proxy in proxies.items():
        if not _is_usable(proxy):
            remedy = f"write it as SCHEME://HOST:PORT with one of the schemes {', '.join(PROXY_SCHEMES)}"
            return f"({_variable_of(kind)} is not a proxy's URL that can be used)", remedy

    reason = _first_line(error)
    if isinstance(error, OSError) and (roots := os.environ.get("SSL_CERT_FILE")) and not _holds_certificates(roots):
        return f"(SSL_CERT_FILE is {roots}: {reason})", "point it at a PEM file of certificates"

    target = urlsplit(url)
    used = next((kind for kind in (target.scheme, "all") if kind in proxies and not proxy_bypass(target.netloc)), None)
    route = f"through the proxy in {_variable_of(used)} " if used else ""
    if "CERTIFICATE_VERIFY_FAILED" in reason:
        return f"{route}({reason})", "set SSL_CERT_FILE to a PEM file that holds its certificate authority"
    return f"{route}({reason})", "check that proxy" if used else "set HTTPS_PROXY"


def _first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0][:CAUSE_CHARS] or type(error).__name__


def _is_usable(proxy: str) -> bool:
    """
    >>> _is_usable("proxy:3128"), _is_usable("socks4://proxy:1080"), _is_usable("http://proxy:port")
    (True, False, False)
    """
    try:
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        return parts.scheme in PROXY_SCHEMES and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _variable_of(kind: str) -> str:
    """The variable in lower case wins when both are set."""
    name = f"{kind}_proxy"
    return name if os.environ.get(name) else name.upper()


def _holds_certificates(path: str) -> bool:
    import ssl

    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        return False
    return True
