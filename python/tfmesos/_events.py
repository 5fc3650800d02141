"""Follows one run on the server's stream of events."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ._errors import NotFound, Timeout
from ._http import BROKEN, Away, Query, Retries, Server
from ._types import JSON, State, Status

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


class Deadline:
    """The end of a timeout. Until then, a server that is away is waited for."""

    def __init__(self, server: Server, timeout: float | None) -> None:
        self.timeout, self.at = timeout, time.monotonic() + (math.inf if timeout is None else timeout)
        self.retries = Retries(server.url, math.inf)

    def left(self) -> float:
        return self.at - time.monotonic()

    def limit(self, job: JSON) -> float:
        """Returns how long the server may be silent, given what is known of the job."""
        return max(0.01 if job else 1.0, min(SILENCE, self.left()))  # even a timeout of 0 gets one look

    def pause(self, name: str, job: JSON, error: Exception) -> None:
        """Returns when the next try is due, or raises Timeout."""
        if self.left() <= 0:
            why = f"it is {job['state']}. {job['reason']}" if job else f"the server has not answered ({error})"
            raise Timeout(f"gave up on {name} after {self.timeout} s: {why}".strip()) from None
        self.retries.wait(error, self.left())


def ended(job: JSON) -> bool:
    return State(job["state"]).ended


def settled(job: JSON) -> bool:
    return Status._from(job)._settled if "service" in job else ended(job)


def follow(server: Server, name: str, query: Query, deadline: Deadline, read: Reader[T], until: Callable[[JSON], bool]) -> Iterator[T]:
    """Yields what read does, until the run is as awaited. If the connection breaks, read gets the job anew."""
    job = JSON()
    while True:
        try:
            with server.open("/v1/events", {**query, "job": name}, timeout=deadline.limit(job)) as stream:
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
                        if until(job):
                            return
                        if deadline.left() <= 0:
                            break
                        deadline.retries.reset()
                        grown = set()
                        stream.set_timeout(deadline.limit(job))
            raise Away("it has ended the stream of events")
        except BROKEN as error:
            deadline.pause(name, job, error)
