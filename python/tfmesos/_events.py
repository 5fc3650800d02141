"""Follows one run on the server's stream of events."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ._errors import NotFound, Timeout
from ._http import BROKEN, Away, Query, Retries, Server
from ._types import JSON, State

T = TypeVar("T")

# The server sends a bookmark every 10 s.
SILENCE = 35.0

# Reader gets the job after each batch of events, with the logs that have grown, or None if any may have.
Reader = Callable[[JSON, "set[tuple[str, str]] | None"], Iterable[T]]


def merged(job: JSON, changed: JSON) -> JSON:
    """Completes a sweep that has only the experiments which have changed."""
    new = {experiment["index"]: experiment for experiment in changed.get("experiments", [])}
    experiments = {**{experiment["index"]: experiment for experiment in job["experiments"]}, **new}
    tasks = [task for task in job["tasks"] if task["experiment"] not in new] + (changed["tasks"] or [])
    return {**changed, "experiments": list(experiments.values()), "tasks": sorted(tasks, key=lambda task: task["experiment"])}


def follow(server: Server, name: str, query: Query, timeout: float | None, read: Reader[T]) -> Iterator[T]:
    """Yields what read does, until the run has ended. If the connection breaks, read gets the job anew."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    retries, job = Retries(server.url, math.inf), JSON()

    def left() -> float:
        return deadline - time.monotonic()

    def limit() -> float:
        return max(0.01 if job else 1.0, min(SILENCE, left()))  # even a timeout of 0 gets one look

    while True:
        try:
            with server.open("/v1/events", {**query, "job": name}, timeout=limit()) as stream:
                kind = ""
                grown: set[tuple[str, str]] | None = None
                while (line := stream.readline()).endswith(b"\n"):
                    field, _, value = line.decode().partition(":")
                    if field == "event":
                        kind = value.strip()
                    elif field != "data":
                        continue
                    elif kind == "job":
                        job = json.loads(value)
                    elif kind == "experiments":
                        job = merged(job, json.loads(value))
                    elif kind == "removed":
                        raise NotFound(f"the server no longer keeps {name}", 404)
                    elif kind == "log" and grown is not None:
                        event = json.loads(value)
                        grown.add((event["task"], event["stream"]))
                    elif kind == "bookmark" and job:
                        yield from read(job, grown)
                        if State(job["state"]).ended:
                            return
                        if left() <= 0:
                            break
                        retries.reset()
                        grown = set()
                        stream.set_timeout(limit())
            raise Away("it has ended the stream of events")
        except BROKEN as error:
            if left() <= 0:
                why = f"it is {job['state']}. {job['reason']}" if job else f"the server has not answered ({error})"
                raise Timeout(f"{name} has not ended within {timeout} s: {why}".strip()) from None
            retries.wait(error, left())
