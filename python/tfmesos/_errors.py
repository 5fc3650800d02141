"""What the client raises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ._types import Status


class Error(Exception):
    """The base of all the package's errors."""


class Unreachable(Error):
    """The server gave no answer. A submission may have arrived: its idempotency key makes it safe to repeat."""


class Timeout(Error, TimeoutError):
    """The job has not ended, or the service is not ready, in time. It goes on."""


class UploadError(Error):
    """A folder cannot be uploaded. Nothing was submitted."""


class DownloadError(Error):
    """An output cannot be copied safely."""


class JobFailed(Error):
    """The job has failed or was killed, or a service's rollout has failed."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        messages = [task.message for task in self.status.tasks if task.state == "failed" and task.message]
        outcome = f"{self.status.state}: {self.status.reason}"
        if self.status.service and not self.status.state.ended:
            outcome = f"has failed to roll out: {self.status.service.failure}"
        return "\n".join([f"{self.status.id} {outcome}", *messages[:1]])


class Problem(NamedTuple):
    """One fault in a job file."""

    file: str
    line: int
    field: str
    message: str
    fix: str


class APIError(Error):
    """The server, or a proxy before it, has answered with an error."""

    def __init__(self, message: str, http_status: int, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message, http_status, problems)  # all of them, so that it can be pickled
        self.http_status = http_status
        self.problems = problems

    def __str__(self) -> str:
        return str(self.args[0])


class Invalid(APIError):
    """The job or the request is wrong, or does not suit the cluster."""


class Forbidden(APIError):
    """The token is missing or wrong, or does not allow this."""


class NotFound(APIError):
    """There is no such job, run, task or file, or it is no longer kept."""


class Conflict(APIError):
    """The job's state rules this out, as when its id is still in use."""


class JobWarning(UserWarning):
    """Something that the tfmesos command would print as a warning."""
