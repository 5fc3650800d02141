#!/usr/bin/env python3
"""Receives tfmesos's webhooks, and tells a chat channel of each failed job and faulty GPU.

The channel is an incoming webhook of Slack's kind, which Mattermost has too. docs/webhooks.md has the set-up.
"""

from __future__ import annotations

import argparse
import base64
import hmac
import html
import http.client
import json
import logging
import sqlite3
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

MAX_BODY_BYTES = 1 << 20
MAX_CLOCK_SKEW_SECONDS = 5 * 60
TIMEOUT_SECONDS = 10  # tfmesos waits 15 for the answer
REMEMBER_SECONDS = 30 * 24 * 3600
MAX_TEXT = 2000

HEADLINES = {
    "job.failed": "A job has failed",
    "rollout.failed": "A service's rollout has failed",
    "gpu.faulty": "A GPU is faulty",
    "gpu.missing": "A GPU is missing",
    "gpu.quarantined": "A GPU is quarantined",
    "host.faulty": "A host's GPUs cannot be used",
    "host.lost": "A host is lost",
}

log = logging.getLogger("receiver")


def read_lines(path: Path) -> list[str]:
    """Returns the lines that are not empty, whichever editor has saved the file."""
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not text; save it as UTF-8") from None
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise ValueError(f"{path} is empty; put the secret in it")
    return lines


def read_keys(path: Path) -> list[bytes]:
    keys = []
    for line in read_lines(path):
        encoded = line.removeprefix("whsec_").rstrip("=")
        if not line.startswith("whsec_"):
            keys.append(line.encode())
            continue
        try:
            keys.append(base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True))
        except ValueError:
            keys.append(b"")
    if b"" in keys:
        raise ValueError(f"{path}: what follows whsec_ is not base64; copy the server's secretFile")
    return keys


def read_url(path: Path) -> str:
    url = read_lines(path)[0]
    if not url.startswith(("https://", "http://")):
        raise ValueError(f"{path} does not start with https://; put the channel's incoming webhook URL in it")
    return url


def is_signed(keys: list[bytes], webhook_id: str, timestamp: str, signatures: str, body: bytes) -> bool:
    """Checks a request as Standard Webhooks says. The timestamp keeps an old one from being played again."""
    try:
        if abs(int(time.time()) - int(timestamp)) > MAX_CLOCK_SKEW_SECONDS:
            return False
    except ValueError:
        return False
    content = f"{webhook_id}.{timestamp}.".encode() + body
    expected = [b"v1," + base64.b64encode(hmac.digest(key, content, "sha256")) for key in keys]
    return any(hmac.compare_digest(given, one) for given in signatures.encode().split() for one in expected)


def as_code(text: str) -> str:
    """Keeps users' text from being taken for markup, or for a mention such as @channel."""
    text = html.escape(text[:MAX_TEXT], quote=False).replace("`", "'").replace("@", "@\N{ZERO WIDTH SPACE}")
    return f"```\n{text}\n```"


def message_for(event: dict[str, Any]) -> str | None:
    """Returns None for an event that the channel need not hear of."""
    headline, data = HEADLINES.get(event["type"]), event["data"]
    if headline is None:
        return None
    if data.get("simulated"):
        headline += " (simulated GPUs)"
    lines = [f"{key}: {data[key]}" for key in ("id", "run", "owner", "host", "gpu", "model", "reason") if key in data]
    return headline + "\n" + as_code("\n".join(lines))


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, whose success would lose the message."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


def tell(chat_url: str, text: str) -> bool:
    """Reports whether the channel has taken the text. Its URL is a secret, and stays out of the log."""
    body = json.dumps({"text": text, "unfurl_links": False, "unfurl_media": False}).encode()
    request = urllib.request.Request(chat_url, body, {"Content-Type": "application/json"})
    try:
        urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
    except urllib.error.HTTPError as error:
        log.warning("the chat service answered %d", error.code)
    except OSError as error:
        log.warning("cannot reach the chat service: %s", error)
    except (http.client.HTTPException, ValueError) as error:
        log.warning("cannot talk to the chat service (%s); check its URL", type(error).__name__)
    else:
        return True
    return False


class Seen:
    """The ids of the webhooks that the channel has been told of. They outlast a restart."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(path)
        self.db.execute("CREATE TABLE IF NOT EXISTS seen (id TEXT PRIMARY KEY, at REAL)")

    def __contains__(self, webhook_id: str) -> bool:
        return self.db.execute("SELECT 1 FROM seen WHERE id = ?", (webhook_id,)).fetchone() is not None

    def add(self, webhook_id: str) -> None:
        with self.db:
            self.db.execute("INSERT INTO seen VALUES (?, ?)", (webhook_id, time.time()))
            self.db.execute("DELETE FROM seen WHERE at < ?", (time.time() - REMEMBER_SECONDS,))


@dataclass
class Receiver:
    keys: list[bytes]
    chat_url: str
    seen: Seen

    def take(self, webhook_id: str, timestamp: str, signatures: str, body: bytes) -> HTTPStatus:
        if not is_signed(self.keys, webhook_id, timestamp, signatures, body):
            return HTTPStatus.UNAUTHORIZED
        text = message_for(json.loads(body))
        if text is not None and webhook_id not in self.seen:
            if not tell(self.chat_url, text):
                return HTTPStatus.BAD_GATEWAY  # tfmesos sends it again
            self.seen.add(webhook_id)
        return HTTPStatus.NO_CONTENT


def handler_for(receiver: Receiver) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        timeout = TIMEOUT_SECONDS

        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "")
            if not length.isdecimal():
                status = HTTPStatus.LENGTH_REQUIRED
            elif float(length) > MAX_BODY_BYTES:
                status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            else:
                webhook_id, timestamp, signatures = (
                    self.headers.get("webhook-" + name, "") for name in ("id", "timestamp", "signature")
                )
                status = receiver.take(webhook_id, timestamp, signatures, self.rfile.read(int(length)))
            self.send_response(status)
            self.end_headers()

    return Handler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--secret-file", type=Path, required=True, help="a copy of the webhook's secretFile")
    parser.add_argument("--chat-url-file", type=Path, required=True, help="holds the channel's incoming webhook URL")
    parser.add_argument("--state", type=Path, default=Path("webhooks-seen.db"), help="keeps the ids that have come")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=9000)
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        receiver = Receiver(read_keys(args.secret_file), read_url(args.chat_url_file), Seen(args.state))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    except sqlite3.Error as error:
        parser.error(f"{args.state}: {error}; choose another --state")
    try:
        server = HTTPServer((args.host, args.port), handler_for(receiver))  # one request at a time, as tfmesos sends
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on {args.host}:{args.port}: {error}; choose another --host or --port")
    log.info("listening on http://%s:%d", args.host, server.server_port)
    server.serve_forever()


if __name__ == "__main__":
    main()
