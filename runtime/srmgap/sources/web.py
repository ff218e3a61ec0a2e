"""Fetching over HTTP: logging in once, and to the named host alone."""

import functools
import logging
import os
import re
import ssl
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from urllib.request import parse_http_list

import httpx2

from srmgap.errors import InputError
from srmgap.sources import connections
from srmgap.sources.connections import HopelessError, RefusedError

_MOST_REDIRECTS = 10
_SCHEME = re.compile(r"(basic|digest|bearer|negotiate|ntlm)\b(?!\s*=)\s*", re.IGNORECASE)
_Flow = Generator[httpx2.Request, httpx2.Response, None]

# The client logs each URL whole, with any key in it. The host program's own requests still show.
_fetching = threading.local()
logging.getLogger("httpx2").addFilter(lambda _: not getattr(_fetching, "is_ours", False))


@contextmanager
def explained() -> Iterator[None]:
    """The client's own messages hold the whole URL."""
    try:
        yield
    except httpx2.HTTPStatusError as error:
        status = error.response.status_code
        if status == httpx2.codes.UNAUTHORIZED:
            raise RefusedError(f"the user name or password was refused ({status})") from None
        kind = InputError if status >= 500 else HopelessError
        raise kind(f"the server answered {status}") from None
    except httpx2.TimeoutException:
        raise InputError("no answer") from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
        raise HopelessError("the URL, or one that it leads to, is malformed or not HTTP") from None
    except httpx2.HTTPError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, OSError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise HopelessError(
                f"its certificate is not trusted ({cause.verify_message})"
            ) from None
        reason = getattr(cause, "strerror", None)
        raise InputError(reason or "the server's answer is cut off or makes no sense") from None


class Session:
    def __init__(self, url: str, credentials: list[str]) -> None:
        self._home, self._credentials = httpx2.URL(url), credentials
        self._client = httpx2.Client(
            verify=_trusting(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")),
            timeout=connections.OPEN_SECONDS,
            headers={"Accept-Encoding": "identity"},
        )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def get(self, url: str, headers: dict[str, str] | None = None) -> Iterator[httpx2.Response]:
        """A successful response, whose body has not been read."""
        target = httpx2.URL(url)
        for _ in range(_MOST_REDIRECTS):
            with closing(self._send(target, headers)) as response:
                if not response.next_request:
                    yield response.raise_for_status()
                    return
                target = response.next_request.url
        raise HopelessError("the server redirects without end")

    def _send(self, url: httpx2.URL, headers: dict[str, str] | None) -> httpx2.Response:
        is_home = url.netloc == self._home.netloc and url.scheme in (self._home.scheme, "https")
        login = _Login(*self._credentials) if self._credentials and is_home else None
        _fetching.is_ours = True
        try:
            request = self._client.build_request("GET", url, headers=headers)
            return self._client.send(request, stream=True, auth=login)
        finally:
            _fetching.is_ours = False


@functools.lru_cache(1)
def _trusting(*variables: str | None) -> ssl.SSLContext:
    """The system's certificates take a megabyte, so they are loaded again only if these change."""
    return ssl.create_default_context()


class _Login(httpx2.Auth):
    """One try, since cameras lock after a few. Basic is used only if Digest is not offered."""

    def __init__(self, user: str, password: str) -> None:
        self._user, self._password = user, password

    def auth_flow(self, request: httpx2.Request) -> _Flow:
        response = yield request
        if response.status_code != httpx2.codes.UNAUTHORIZED:
            return
        offers = _offers(response.headers.get("www-authenticate", ""))
        digests = [fields for scheme, fields in offers if scheme == "digest"]
        if not digests and any(scheme == "basic" for scheme, _ in offers):
            yield from httpx2.BasicAuth(self._user, self._password).auth_flow(request)
            return
        for fields in digests:
            response.headers["www-authenticate"] = "Digest " + ", ".join(fields)
            flow, answer = httpx2.DigestAuth(self._user, self._password).auth_flow(request), None
            next(flow)
            with suppress(httpx2.ProtocolError, NotImplementedError):  # the next may be known
                answer = flow.send(response)
            if answer:
                yield answer
                return
        raise HopelessError("it asks for a kind of login that is not supported")


def _offers(header: str) -> list[tuple[str, list[str]]]:
    """Each scheme in a challenge, with its fields. One header may hold several."""
    offers: list[tuple[str, list[str]]] = []
    for field in parse_http_list(header):
        if scheme := _SCHEME.match(field):
            offers.append((scheme[1].lower(), []))
            field = field[scheme.end() :]
        if re.match(r"qop\s*=.*\bauth\b(?!-)", field, re.IGNORECASE):
            field = 'qop="auth"'  # however the list is spaced
        if offers and "=" in field:
            offers[-1][1].append(field)
    return offers
