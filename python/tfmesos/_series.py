"""Reads one metric, step by step."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

from ._errors import APIError, JobWarning
from ._http import Query, Server
from ._types import JSON, Point, State


class Series:
    """Each call of read yields the points that the last one did not."""

    def __init__(self, server: Server, route: str, query: Query, name: str) -> None:
        self.server, self.route, self.query, self.name = (server, route, {**query, "name": name}, name)
        self.known: list[JSON] = []
        self.last_job: JSON = {}

    def read(self, job: JSON, grown: object) -> Iterator[Point]:
        answer: JSON = {"partial": job != self.last_job}
        while answer.get("partial"):
            try:
                answer = self.server.json(self.route, self.query)
            except APIError as error:
                if error.http_status == 502 and grown is not None and not State(job["state"]).ended:
                    return  # its agent is out of reach for now
                raise
            points = answer["series"].get(self.name, {}).get("points") or []
            if points[: len(self.known)] == self.known:
                new = points[len(self.known) :]
            else:  # the server has thinned a long series, or the task has started again
                new = [point for point in points if point["step"] > self.known[-1]["step"]]
            if new:
                self.known = points
            yield from (Point(point["step"], float(point["value"])) for point in new)
        self.last_job = job
        if not self.known and State(job["state"]).ended and (names := job.get("metrics")):
            warnings.warn(f"{job['id']} has logged no {self.name!r}; its metrics are {', '.join(names)}", JobWarning, stacklevel=3)
