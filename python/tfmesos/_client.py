"""The way in: a server, and its jobs."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._errors import JobWarning
from ._http import Server
from ._job import Job, route
from ._submit import send
from ._types import Params, Run, State, Status


class Client:
    """A tfmesos server. Threads may share one, and it has nothing to close.

    The first three arguments default to $TFMESOS_SERVER (or else 127.0.0.1:8080), $TFMESOS_TOKEN and $TFMESOS_SERVER_CA.
    Once the server has been reached, a request that gets no answer is repeated for retry_for seconds.
    """

    def __init__(
        self, server: str | None = None, *, token: str | None = None, ca_file: str | os.PathLike[str] | None = None, retry_for: float = 120
    ) -> None:
        self._server = Server(
            server or os.environ.get("TFMESOS_SERVER") or "127.0.0.1:8080",
            (os.environ.get("TFMESOS_TOKEN", "") if token is None else token).strip(),
            os.fspath(ca_file or os.environ.get("TFMESOS_SERVER_CA", "")) or None,
            retry_for,
        )

    def __repr__(self) -> str:
        return f"Client({self._server.url!r})"

    def submit(
        self,
        job: Mapping[str, Any] | str | os.PathLike[str],
        *,
        id: str | None = None,
        params: Params | None = None,
        upload: str | os.PathLike[str] | None = None,
        image: str | None = None,
        idempotency_key: str | None = None,
    ) -> Job:
        """Submits a job file, or its contents as a dict, and returns once the server has stored it.

        id and image take the place of the file's. params are variables, which {NAME} in "args" also stands for;
        a list of values makes a sweep. upload is a folder of code, in whose copy the command starts.
        A second call with the same idempotency_key returns the first one's run.
        """
        name, body = read(job)
        made = send(self._server, "/v1/jobs", {"name": name, "id": id, "image": image}, body, params, upload, idempotency_key)
        if len(made) > 1:
            warnings.warn(f"{name} has {len(made)} jobs, and submit returns the last; submit_all returns each", JobWarning, stacklevel=2)
        return Job(self._server, made[-1]["id"], made[-1]["run"])

    def submit_all(
        self,
        jobs: Mapping[str, Any] | list[Any] | str | os.PathLike[str],
        *,
        params: Params | None = None,
        upload: str | os.PathLike[str] | None = None,
        image: str | None = None,
        idempotency_key: str | None = None,
    ) -> list[Job]:
        """Is submit for a group or a list of jobs. All of them are queued, or none."""
        name, body = read(jobs)
        made = send(self._server, "/v1/jobs", {"name": name, "image": image}, body, params, upload, idempotency_key)
        return [Job(self._server, job["id"], job["run"]) for job in made]

    def job(self, id: str, run: str | None = None) -> Job:
        """Returns a job's latest run, or the one whose id starts with run."""
        (found,) = self._server.ask(route("jobs", id), {"run": run})["jobs"]
        return Job(self._server, found["id"], found["run"])

    def jobs(self, *, state: State | str | None = None, owner: str | None = None) -> list[Status]:
        """Lists the latest run of each job."""
        return [Status._from(job) for job in self._server.ask("/v1/jobs", {"state": state and str(state), "owner": owner})["jobs"]]

    def runs(self, id: str) -> list[Run]:
        """Lists every kept run of a job, the newest first."""
        return [Run._from({"id": "/" + id.strip("/"), **run}) for run in self._server.ask(route("runs", id), {})["runs"]]


def read(job: Mapping[str, Any] | list[Any] | str | os.PathLike[str]) -> tuple[str, bytes]:
    """Returns a job file's name and contents."""
    if isinstance(job, (str, os.PathLike)):
        return os.fspath(job), Path(job).read_bytes()
    return "job", json.dumps(dict(job) if isinstance(job, Mapping) else job, indent=1, allow_nan=False, default=os.fspath).encode()
