"""Runs HAProxy, and tells it of a service's ready instances as they appear in the stream of events."""

from __future__ import annotations

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

# Old and new instances each take one during a replacement.
SLOTS = 32


def addresses_of(job: dict[str, Any]) -> list[str]:
    ready = [task for task in job["tasks"] or [] if task["state"] == "running" and task.get("healthy") and not task.get("stopping")]
    return sorted(task["endpoints"][0]["address"] for task in ready)


def ready_instances(service: str) -> Iterator[list[str] | None]:
    """Yields the addresses after each batch of events and each heartbeat, and None while the server is away."""
    server = os.environ.get("TFMESOS_SERVER", "127.0.0.1:8080").rstrip("/")
    # It follows all jobs, since ?job= is a 404 until the first night.
    request = Request((server if "://" in server else f"http://{server}") + "/v1/events")
    if token := os.environ.get("TFMESOS_TOKEN"):
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    while True:
        try:
            with urlopen(request, timeout=30) as stream:
                kind = b""
                addresses: list[str] = []
                while (line := stream.readline()).endswith(b"\n"):
                    field, _, value = line.strip().partition(b": ")
                    if field == b"event":
                        kind = value
                    elif field == b"data" and kind == b"job" and (job := json.loads(value))["id"] == service:
                        addresses = addresses_of(job)
                    elif field == b"data" and kind == b"bookmark":
                        yield addresses
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code in (401, 403, 404):
                sys.exit(f"{request.full_url}: {error}; check TFMESOS_SERVER and TFMESOS_TOKEN")
            print(f"{request.full_url}: {error}; trying again", file=sys.stderr)
        yield None
        time.sleep(2)


def fill_slots(admin: str, addresses: list[str]) -> None:
    """Points the first slots at the addresses through HAProxy's runtime API, and then closes the rest."""
    commands = []
    for slot in range(SLOTS):
        server = f"set server model/slot{slot + 1}"
        if slot < len(addresses):
            host, _, port = addresses[slot].rpartition(":")
            commands += [f"{server} addr {socket.gethostbyname(host)} port {port}", f"{server} state ready"]
        else:
            commands += [f"{server} state maint"]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(admin)
        connection.sendall(";".join(commands).encode() + b"\n")
        connection.makefile().read()


def start_haproxy(listen: str, admin: str) -> subprocess.Popen[bytes]:
    """Hands HAProxy a socket that listens already, so that commands can be sent at once."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(admin)
        listener.listen()
        env = {**os.environ, "LISTEN": listen, "SLOTS": str(SLOTS), "ADMIN_FD": str(listener.fileno())}
        config = Path(__file__).with_name("haproxy.cfg")
        return subprocess.Popen(["haproxy", "-db", "-f", config], env=env, pass_fds=[listener.fileno()])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("service", help="the service's id, such as /nightly/serve")
parser.add_argument("--listen", default="127.0.0.1:8501", metavar="HOST:PORT")
options = parser.parse_args()

for stop in signal.SIGINT, signal.SIGTERM:
    signal.signal(stop, lambda *_: sys.exit())

with tempfile.TemporaryDirectory() as private, start_haproxy(options.listen, admin := f"{private}/admin") as haproxy:
    try:
        known = None
        for ready in ready_instances(options.service):
            if haproxy.poll() is not None:
                sys.exit("HAProxy has ended")
            if ready is not None and ready != known:
                fill_slots(admin, known := ready)
                print(f"{options.listen} leads to {' '.join(ready) or 'no instance'}", flush=True)
    except ConnectionError:
        sys.exit("HAProxy has ended")
    finally:
        haproxy.terminate()
