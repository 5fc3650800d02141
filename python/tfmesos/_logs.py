"""Reads the logs of a run's tasks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ._errors import APIError, NotFound
from ._http import Server
from ._types import JSON, LogLine, Stream

# A line that grows past this is passed on in pieces.
MAX_LINE = 1 << 20


@dataclass
class Place:
    """How far one log has been read."""

    offset: int = 0
    unended: bytes = b""
    done: bool = False


class Logs:
    """Each call of read goes on where the last one stopped, even after an error."""

    def __init__(self, server: Server, task: str | None, streams: Sequence[Stream], follow: bool) -> None:
        self.server, self.task, self.streams, self.follow = (server, task, streams, follow)
        self.places: dict[tuple[str, str], Place] = {}

    def read(self, job: JSON, grown: set[tuple[str, str]] | None) -> Iterator[LogLine]:
        tasks = [(f"{task['role']}:{task['index']}", task) for task in job["tasks"] or []]
        if self.task is not None and tasks and self.task not in dict(tasks):
            raise NotFound(f"{job['id']} has no task {self.task!r}; name one as ROLE:INDEX, such as {tasks[0][0]!r}", 404)
        for name, task in tasks:
            for attempt in [*task.get("earlier", []), task]:
                if not attempt["id"] or self.task not in (None, name):
                    continue
                for stream in self.streams:
                    key = (attempt["id"], stream)
                    place = self.places.setdefault(key, Place())
                    if not place.done and (grown is None or key in grown or "endedAt" in attempt):
                        for text in self.lines(attempt, stream, place):
                            yield LogLine(text.decode(errors="replace"), stream, name, attempt["attempt"], task.get("experiment"))

    def lines(self, attempt: JSON, stream: Stream, place: Place) -> Iterator[bytes]:
        while data := self.more(attempt, stream, place):
            *lines, place.unended = (place.unended + data).split(b"\n")
            if len(place.unended) >= MAX_LINE:
                lines.append(place.unended)
                place.unended = b""
            yield from lines
        place.done = "endedAt" in attempt or not self.follow
        if place.done and place.unended:
            yield place.unended

    def more(self, attempt: JSON, stream: Stream, place: Place) -> bytes:
        try:
            with self.server.open("/v1/logs/" + attempt["id"], {"stream": stream, "offset": place.offset}) as response:
                data = response.read()
        except APIError as error:
            # A task that never started has no log, and a lost one's may have gone with its agent.
            expected = "startedAt" not in attempt or attempt["state"] == "lost" or self.follow and "endedAt" not in attempt
            if expected and error.http_status in (404, 502):
                return b""
            raise
        place.offset = int(response.headers["Next-Offset"])
        return data
