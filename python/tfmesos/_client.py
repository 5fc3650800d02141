"""The way in: a server, and its jobs."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import Any

from ._config import Config
from ._errors import JobWarning, NotFound
from ._group import Group
from ._http import Server, url_of
from ._job import Job, route
from ._jobfile import read
from ._submit import flags, send
from ._types import Params, Run, State, Status


class Client:
    """A tfmesos server. Threads may share one, and it has nothing to close.

    The first three arguments default to $TFMESOS_SERVER, $TFMESOS_TOKEN and $TFMESOS_SERVER_CA, and then to the config file's.
    Once the server has been reached, a request that gets no answer is repeated for retry_for seconds.
    """

    def __init__(
        self, server: str | None = None, *, token: str | None = None, ca_file: str | os.PathLike[str] | None = None, retry_for: float = 120
    ) -> None:
        config = self._config = Config()
        server = server or os.environ.get("TFMESOS_SERVER")
        ca_file = os.fspath(ca_file or os.environ.get("TFMESOS_SERVER_CA") or (config.ca_file if server else config.own_ca_file))
        url = url_of(server or config.server or "127.0.0.1:8080", ca_file)
        if token is None:
            token = os.environ.get("TFMESOS_TOKEN", "").strip() or config.token_for(url)
        self._server = Server(url, token.strip(), ca_file, retry_for)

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
        prefix: str | None = None,
        replace: bool = False,
        extend: bool = False,
        idempotency_key: str | None = None,
    ) -> Job:
        """Submits a job file, or its contents as a dict, and returns once the server has stored it.

        id and image take the place of the file's. params are variables, which {NAME} in "args" also stands for;
        a list of several values makes a sweep. upload is a folder of code, in whose copy the command starts.
        prefix is a group to put the job under. replace lets it update a live service. extend runs only the
        parameter sets that the latest run lacks, as further experiments of it; then a single value is a set too.
        A second call with the same idempotency_key returns the first one's run.
        """
        body = read(job)
        query = {**self._config.for_jobs, "id": id, "image": image, "prefix": prefix, **flags(replace=replace, extend=extend)}
        made = send(self._server, "/v1/jobs", query, body, params, upload, idempotency_key)
        if len(made) > 1:
            warnings.warn(f"{body.name} has {len(made)} jobs; submit returns the last, and submit_all each", JobWarning, stacklevel=2)
        return Job(self._server, made[-1]["id"], made[-1]["run"])

    def submit_all(
        self,
        jobs: Mapping[str, Any] | list[Any] | str | os.PathLike[str],
        *,
        params: Params | None = None,
        upload: str | os.PathLike[str] | None = None,
        image: str | None = None,
        prefix: str | None = None,
        replace: bool = False,
        extend: bool = False,
        idempotency_key: str | None = None,
    ) -> list[Job]:
        """Is submit for a group or a list of jobs. All of them are queued, or none."""
        query = {**self._config.for_jobs, "image": image, "prefix": prefix, **flags(replace=replace, extend=extend)}
        made = send(self._server, "/v1/jobs", query, read(jobs), params, upload, idempotency_key)
        return [Job(self._server, job["id"], job["run"]) for job in made]

    def retry(
        self, id: str, *, upload: str | os.PathLike[str] | None = None, downstream: bool = False, idempotency_key: str | None = None
    ) -> list[Job]:
        """Runs again what has failed or was killed of a job's latest run, or of a group, and returns the jobs that run.

        upload takes the place of their code. downstream goes on to what depends on them, and to what is stale.
        """
        path = route("retries", id) + ("/" if id.endswith("/") else "")  # which means the group, even if a job has its id
        made = send(self._server, path, flags(downstream=downstream), None, None, upload, idempotency_key)
        return [Job(self._server, job["id"], job["run"]) for job in made]

    def rollback(self, id: str, run: str | None = None, *, idempotency_key: str | None = None) -> Job:
        """Brings back a service's last earlier definition that was ready, or that of the run whose id starts with run."""
        (made,) = send(self._server, route("rollbacks", id), {"run": run}, None, None, None, idempotency_key)
        return Job(self._server, made["id"], made["run"])

    def job(self, id: str, run: str | None = None) -> Job:
        """Returns a job's latest run, or the one whose id starts with run. Of one that has been pruned, only the outputs are left."""
        try:
            (found,) = self._server.ask(route("jobs", id), {"run": run})["jobs"]
        except NotFound:
            found = self._server.ask(route("outputs", id), {"run": run})
        return Job(self._server, found.get("id") or found["job"], found["run"])

    def group(self, id: str) -> Group:
        """Returns the jobs under an id, at any depth, as one thing. If there are none, its methods raise NotFound."""
        return Group(self._server, id)

    def jobs(
        self,
        *,
        state: State | str | None = None,
        owner: str | None = None,
        mine: bool = False,
        group: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> list[Status]:
        """Lists the latest run of each job that meets all that is given."""
        label = [f"{key}={value}" for key, value in (labels or {}).items()]
        query = {"state": state and str(state), "owner": owner, "group": group, "label": label, **flags(mine=mine)}
        return [Status._from(job) for job in self._server.ask("/v1/jobs", query)["jobs"]]

    def runs(self, id: str) -> list[Run]:
        """Lists every kept run of a job, the newest first."""
        return [Run._from({"id": "/" + id.strip("/"), **run}) for run in self._server.ask(route("runs", id), {})["runs"]]
