"""The jobs under one id, such as the steps of a pipeline."""

from __future__ import annotations

import contextlib
import json
import os

from ._errors import JobFailed, NotFound
from ._events import Deadline, follow, settled
from ._http import BROKEN, Server
from ._job import Job, route
from ._submit import flags, send
from ._types import GroupStatus


class Group:
    """The jobs whose ids lie under one, as a Client returns them. Each call is about the latest run of each."""

    def __init__(self, server: Server, id: str) -> None:
        self.id = "/" + id.strip("/")
        self._server, self._route = server, route("groups", id)

    def __repr__(self) -> str:
        return f"<Group {self.id}/>"

    def status(self) -> GroupStatus:
        return GroupStatus._from(self._server.ask(self._route, {}))

    def wait(self, timeout: float | None = None, *, check: bool = False) -> GroupStatus:
        """Returns the status once every job has ended, and every service is ready or its rollout has failed.

        With check, it raises JobFailed for the first job that has not succeeded, or else the first such service.
        timeout is as for a Job.
        """
        deadline = Deadline(self._server, timeout)
        status = self._look(deadline)
        while pending := [step for step in status.steps if not step._settled]:
            for step in pending:
                with contextlib.suppress(NotFound):  # it was pruned meanwhile
                    list(follow(self._server, f"{step.id}@{step.run}", {}, deadline, lambda *_: [], settled))
            status = self._look(deadline)  # no event tells what is stale, or which run serves after a rollout
        if check and (failed := [step for step in status.steps if not step._as_asked]):
            # A service that went back has its old dependencies, so it may come before the step that failed it.
            raise JobFailed(next((step for step in failed if step.state.ended), failed[0]))
        return status

    def kill(self) -> None:
        """Asks for every live job to be stopped, the services too, and returns at once."""
        # By run, so that a request which is sent twice leaves a later submission alone.
        if live := [{"id": step.id, "run": step.run} for step in self.status().steps if not step.state.ended]:
            self._server.ask("/v1/kills", {}, "POST", json.dumps({"jobs": live}).encode(), {"Content-Type": "application/json"})

    def retry(
        self, *, upload: str | os.PathLike[str] | None = None, downstream: bool = False, idempotency_key: str | None = None
    ) -> list[Job]:
        """Is Client.retry for the group, even if a job has the same id."""
        made = send(self._server, route("retries", self.id) + "/", flags(downstream=downstream), None, None, upload, idempotency_key)
        return [Job(self._server, job["id"], job["run"]) for job in made]

    def _look(self, deadline: Deadline) -> GroupStatus:
        while True:
            try:
                return GroupStatus._from(self._server.json(self._route, {}, timeout=deadline.limit({})))
            except BROKEN as error:
                deadline.pause(self.id, {}, error)
