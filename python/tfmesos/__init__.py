"""Submits jobs to a tfmesos server, follows them, and fetches their results.

job = tfmesos.Client().submit("job.json", upload=".", params={"LR": 0.01})
for step, loss in job.series("loss", follow=True):
    print(step, loss)
job.wait(check=True)
job.download("results")
"""

from ._client import Client
from ._errors import (
    APIError,
    Conflict,
    DownloadError,
    Error,
    Forbidden,
    Invalid,
    JobFailed,
    JobWarning,
    NotFound,
    Problem,
    Timeout,
    Unreachable,
    UploadError,
)
from ._group import Group
from ._job import Job
from ._types import Experiment, Git, GroupStatus, Input, LogLine, Output, Point, Run, Service, State, Status, Task

__all__ = [
    "APIError",
    "Client",
    "Conflict",
    "DownloadError",
    "Error",
    "Experiment",
    "Forbidden",
    "Git",
    "Group",
    "GroupStatus",
    "Input",
    "Invalid",
    "Job",
    "JobFailed",
    "JobWarning",
    "LogLine",
    "NotFound",
    "Output",
    "Point",
    "Problem",
    "Run",
    "Service",
    "State",
    "Status",
    "Task",
    "Timeout",
    "Unreachable",
    "UploadError",
]
