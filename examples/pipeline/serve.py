"""Answers GET /predict?x=0.5 with the model that was picked."""

import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from inference import Model

# SIGTERM comes as soon as a successor is ready. A busy server may take 3 seconds to tell the proxy of that one.
LINGER_SECONDS = 6

model = Model(Path(os.environ["TFMESOS_INPUT_DIR"]))


class Handler(BaseHTTPRequestHandler):
    timeout = 3  # A silent client must not hold up the exit.

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/health":
            return self.answer(200, {})
        if url.path != "/predict":
            return self.answer(404, {"error": "ask for /predict?x=0.5"})
        try:
            x = float(parse_qs(url.query)["x"][0])
            if not -1 <= x <= 1:
                raise ValueError(x)
        except (KeyError, ValueError):
            return self.answer(400, {"error": "x must be a number from -1 to 1"})
        return self.answer(200, {"y": model.predict(x), "day": model.day, "lr": model.lr})

    def answer(self, status: int, value: object) -> None:
        body = json.dumps(value).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Logs nothing, or health checks would fill the night's output."""


class Server(ThreadingHTTPServer):
    daemon_threads = False  # Closing waits for the requests in progress.
    request_queue_size = 128


# The health check and the proxy both come to the agent's address, so no other is bound.
agent, _, _ = os.environ["MESOS_AGENT_ENDPOINT"].rpartition(":")
with Server((agent, int(os.environ["PORT0"])), Handler) as server:
    signal.signal(signal.SIGTERM, lambda *_: threading.Timer(LINGER_SECONDS, server.shutdown).start())
    print(f"serving the model of {model.day}")
    server.serve_forever()
