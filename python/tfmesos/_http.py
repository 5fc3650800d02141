"""Requests to the server, which are repeated while it is away."""

from __future__ import annotations

import http.client
import json
import logging
import random
import socket
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from ._errors import APIError, Conflict, Forbidden, Invalid, NotFound, Problem, Unreachable
from ._types import JSON

T = TypeVar("T")
Query = Mapping[str, object]

log = logging.getLogger("tfmesos")

TIMEOUT = 60.0
ERRORS = {400: Invalid, 401: Forbidden, 403: Forbidden, 404: NotFound, 409: Conflict, 410: NotFound, 413: Invalid, 422: Invalid}


class Away(Exception):
    """The server has not answered, or has asked for a later try."""


# What a request, or the reading of its answer, raises if it is worth another try.
BROKEN = (Away, ConnectionError, TimeoutError, socket.timeout, ssl.SSLError, http.client.HTTPException)


class Response(http.client.HTTPResponse):
    """An answer whose timeout can be changed while it is read."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.set_timeout = sock.settimeout


class Handler(urllib.request.HTTPSHandler, urllib.request.HTTPHandler):
    def do_open(self, http_class: Any, req: urllib.request.Request, **args: Any) -> http.client.HTTPResponse:
        connection: Any = type("Connection", (http_class,), {"response_class": Response})
        return super().do_open(connection, req, **args)


class Retries:
    """Pauses between tries, and gives up once they have failed for too long."""

    def __init__(self, url: str, seconds: float) -> None:
        self.url, self.seconds = url, seconds
        self.reset()

    def reset(self) -> None:
        self.since: float | None = None
        self.pause = 0.1

    def wait(self, error: Exception, at_most: float = TIMEOUT) -> None:
        first = self.since is None
        self.since = self.since or time.monotonic()
        if time.monotonic() - self.since >= self.seconds:
            raise Unreachable(f"no answer from the server at {self.url}: {error}") from error
        if first:
            log.warning("no answer from the server at %s (%s); trying again", self.url, error)
        time.sleep(max(0, min(self.pause * random.uniform(0.5, 1), at_most)))
        self.pause = min(2 * self.pause, 5)


def url_of(address: str, ca_file: str) -> str:
    url = address.strip().rstrip("/")
    if "://" not in url:
        url = ("https://" if ca_file else "http://") + url
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username is not None or parts.port == 0:
        raise ValueError("the server's address must be like http://127.0.0.1:8080, with no login in it")
    return url


class Server:
    """Every request that the client makes may be sent twice: it reads, has a key, or names its run."""

    def __init__(self, url: str, token: str, ca_file: str, retry_for: float) -> None:
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token must be one line of ASCII")
        parts = urllib.parse.urlsplit(url)
        try:
            context = ssl.create_default_context(cafile=ca_file or None) if parts.scheme == "https" else None
        except OSError as error:
            raise ValueError(f"cannot read the server's certificates from {ca_file}: {error}") from error
        self.url, self.token, self.retry_for = url, token, retry_for
        self.answered = False
        # With no handler for redirects, the token goes to no other address.
        self.opener = urllib.request.OpenerDirector()
        self.opener.add_handler(Handler(context=context))
        if parts.hostname not in ("localhost", "127.0.0.1", "::1"):
            self.opener.add_handler(urllib.request.ProxyHandler())

    def open(
        self,
        path: str,
        query: Query,
        method: str = "GET",
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> Response:
        """Makes one try, and returns an answer that is a success."""
        given = {name: value for name, value in query.items() if value is not None}
        url = f"{self.url}{urllib.parse.quote(path)}?{urllib.parse.urlencode(given, doseq=True)}"
        request = urllib.request.Request(url, body, dict(headers or {}), method=method)
        if self.token:
            request.add_header("Authorization", "Bearer " + self.token)
        try:
            response = cast(Response, self.opener.open(request, timeout=timeout))
        except urllib.error.URLError as error:
            wrong = isinstance(error.reason, (ConnectionRefusedError, socket.gaierror, socket.timeout, ssl.SSLError))
            if wrong and not self.answered or isinstance(error.reason, ssl.SSLCertVerificationError):
                fix = "check TFMESOS_SERVER and TFMESOS_SERVER_CA, and that tfmesos serve runs there"
                raise Unreachable(f"cannot reach the server at {self.url}: {error.reason}; {fix}") from error
            raise Away(error.reason) from error
        self.answered = True
        if response.status // 100 == 2 and response.headers.get_content_type() != "text/html":
            return response
        with response:
            raise self.refusal(response)

    def refusal(self, response: Response) -> Exception:
        status = response.status
        try:
            data = json.loads(response.read(16 << 20))
            message = data["error"]
            problems = [Problem(*(problem[name] for name in Problem._fields)) for problem in data.get("problems", [])]
        except (ValueError, KeyError, TypeError):
            message = f"{self.url} answered {status} {response.reason}, and not as a tfmesos server does"
            if location := response.headers["Location"]:
                message += f"; it redirects to {location}, so give that address"
            elif status == 413:
                message += "; a proxy in front of the server may limit the size of requests"
            return Away(message) if status in (408, 429, 502, 503, 504) else APIError(message, status)
        if status == 503 or status == 429 and response.headers["Retry-After"]:
            return Away(message)
        return ERRORS.get(status, APIError)(message, status, problems)

    def repeat(self, attempt: Callable[[], T]) -> T:
        retries = Retries(self.url, self.retry_for)
        while True:
            try:
                return attempt()
            except BROKEN as error:
                retries.wait(error)

    def json(
        self,
        path: str,
        query: Query,
        method: str = "GET",
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> JSON:
        """Makes one try."""
        with self.open(path, query, method, body, headers, timeout) as response:
            try:
                return cast(JSON, json.loads(response.read()))
            except ValueError as error:
                raise Away("its answer is not whole JSON") from error

    def ask(
        self, path: str, query: Query, method: str = "GET", body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> JSON:
        return self.repeat(lambda: self.json(path, query, method, body, headers))
