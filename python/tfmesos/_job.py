"""One run of a job, and all that its owner can do with it."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from ._download import Download
from ._errors import Invalid, JobFailed, NotFound
from ._events import Deadline, Reader, T, ended, settled
from ._events import follow as follow_events
from ._http import BROKEN, Retries, Server
from ._logs import Logs
from ._series import Series
from ._submit import flags, send
from ._types import JSON, LogLine, Metrics, Output, Params, Point, Status, Stream


def route(kind: str, id: str) -> str:
    if {"", ".", ".."} & set(id.strip("/").split("/")):  # in a URL these would name another job, or another route
        raise NotFound(f"{id!r} is not a job's id", 404)
    return f"/v1/{kind}/{id.strip('/')}"


class Job:
    """One run of a job, as a Client returns it. It stays that run, even if the job's id is submitted again.

    Leaving its "with" block kills it, unless it has ended. A method that has a timeout, in seconds,
    raises Timeout after that long, and until then waits for a server that is away.
    """

    def __init__(self, server: Server, id: str, run: str, experiment: int | None = None) -> None:
        self.id, self.run = id, run
        self._server, self._experiment = server, experiment
        self._query = {"run": run, "experiment": experiment}

    def __repr__(self) -> str:
        return f"<Job {self.id}@{self.run}" + (">" if self._experiment is None else f", experiment {self._experiment}>")

    def __enter__(self) -> Job:  # noqa: PYI034 - Self is in Python 3.11
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def experiment(self, index: int) -> Job:
        """Returns one experiment of a sweep, as if it were a job."""
        return Job(self._server, self.id, self.run, index)

    def status(self) -> Status:
        return Status._from(self._own(self._server.ask(route("jobs", self.id), self._query)["jobs"][0]))

    def watch(self, timeout: float | None = None) -> Iterator[Status]:
        """Yields the status now and after each change, until the job has ended."""
        last = None
        for job in self._follow(timeout, lambda job, _: [job]):
            if job != last:
                yield Status._from(job)
            last = job

    def wait(self, timeout: float | None = None, *, check: bool = False, ready: bool = False) -> Status:
        """Returns the job's last status. With check, it raises JobFailed unless that is a success.

        With ready, a service is waited for only until it is ready, which is a success, or its rollout has failed.
        """
        until = settled if ready else ended
        (job,) = self._follow(timeout, lambda job, _: [job] if until(job) else [], until=until)
        status = Status._from(job)
        if check and not status._as_asked:
            raise JobFailed(status)
        return status

    def logs(
        self, *, follow: bool = False, stream: Stream | None = None, task: str | None = None, timeout: float | None = None
    ) -> Iterator[LogLine]:
        """Yields the lines of both streams of every task, or only of that stream or that task, such as "worker:0".

        With follow, it goes on until the job has ended.
        """
        logs = Logs(self._server, task, [stream] if stream else ["stdout", "stderr"], follow)
        return self._follow(timeout, logs.read, "logs") if follow else self._once(logs.read)

    def metrics(self) -> Metrics:
        """Returns the latest value of each metric."""
        return self.status().metrics

    def series(self, name: str, *, follow: bool = False, task: str | None = None, timeout: float | None = None) -> Iterator[Point]:
        """Yields a metric's (step, value) pairs in the order written. With follow, it goes on until the job has ended."""
        series = Series(self._server, route("metrics", self.id), {**self._query, "task": task}, name)
        return self._follow(timeout, series.read) if follow else self._once(series.read)

    def outputs(self, path: str = "") -> list[Output]:
        """Lists all that is in the output folder, or at a path in it."""
        outputs: list[Output] = []
        page: JSON = {"next": None}
        while "next" in page:
            page = self._server.ask(route("outputs", self.id), {**self._query, "path": path or None, "after": page["next"]})
            outputs += map(Output._from, page["entries"] or [])
        return outputs

    def download(self, dest: str | os.PathLike[str], path: str = "") -> Path:
        """Copies the output folder, or a path in it, to the same place under dest, and returns that place.

        A file appears only once it is whole. After a break, a second call goes on where this one stopped.
        """
        path = "/".join(PurePosixPath(path).parts)
        outputs = self.outputs(path)
        download = Download(self._server, route("output-archives", self.id), self._query, path, Path(dest))
        download.run(lambda: self.outputs(path), outputs)
        return Path(dest, path)

    def kill(self) -> None:
        """Asks for the job, or for this one experiment, to be stopped, and returns at once. One that has ended is left as it is."""
        self._change("/v1/kills", {} if self._experiment is None else {"experiments": [self._experiment]})

    def defer(self) -> None:
        """Keeps the job's waiting tasks from starting until undefer. They keep their place in the queue."""
        self._update({"deferred": True})

    def undefer(self) -> None:
        self._update({"deferred": False})

    def update(self, *, priority: int | None = None, timeout: float | None = None) -> None:
        """Changes a live job's priority, or its timeout in seconds from its first start. A timeout of 0 is none."""
        self._update({"priority": priority, "timeoutSeconds": None if timeout is None else math.ceil(timeout)})

    def rerun(
        self,
        *,
        params: Params | None = None,
        upload: str | os.PathLike[str] | None = None,
        image: str | None = None,
        resume: bool = False,
        idempotency_key: str | None = None,
    ) -> Job:
        """Submits this run again, with what is given in place of its own. With resume, it starts with a copy of this one's outputs."""
        query = {**self._query, "image": image, **flags(resume=resume)}
        (made,) = send(self._server, route("reruns", self.id), query, None, params, upload, idempotency_key)
        return Job(self._server, made["id"], made["run"])

    def _update(self, fields: JSON) -> None:
        if self._experiment is not None:
            raise Invalid(f"a sweep is deferred or updated only whole, so use the Job of {self.id} and not its experiment", 400)
        self._change("/v1/updates", fields)

    def _change(self, path: str, fields: JSON) -> None:
        body = {"jobs": [{"id": self.id, "run": self.run}], **fields}
        self._server.ask(path, {}, "POST", json.dumps(body).encode(), {"Content-Type": "application/json"})

    def _own(self, job: JSON) -> JSON:
        """Gives an experiment's metrics to the sweep that has only that one."""
        return job if self._experiment is None else {**job, "metrics": job["experiments"][0]["metrics"]}

    def _follow(self, timeout: float | None, read: Reader[T], *topics: str, until: Callable[[JSON], bool] = ended) -> Iterator[T]:
        query = {"experiment": self._experiment, "topic": ["jobs", *topics]}
        name, deadline = f"{self.id}@{self.run}", Deadline(self._server, timeout)
        return follow_events(self._server, name, query, deadline, lambda job, grown: read(self._own(job), grown), until)

    def _once(self, read: Reader[T]) -> Iterator[T]:
        job, retries = (self.status().raw, Retries(self._server.url, self._server.retry_for))
        while True:
            try:
                yield from read(job, None)
                return
            except BROKEN as error:
                retries.wait(error)
