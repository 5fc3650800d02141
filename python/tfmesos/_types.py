"""What the server says of jobs and their results."""

from __future__ import annotations

import enum
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Union

JSON = dict[str, Any]
Metrics = dict[str, Union[float, str]]
Stream = Literal["stdout", "stderr"]
Value = Union[str, int, float, bool]
Params = Mapping[str, Union[Value, Sequence[Value]]]


def parse_time(text: str) -> datetime:
    """Reads RFC 3339. Before 3.11, Python takes no Z, and only three or six decimals."""
    text = re.sub(r"\.(\d+)", lambda match: "." + match[1][:6].ljust(6, "0"), text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


class State(str, enum.Enum):
    """The state of a job or an experiment. It equals its text."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    KILLED = "killed"

    @property
    def ended(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING)

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Task:
    """One instance of a role, as its latest attempt."""

    name: str
    """ROLE:INDEX, such as worker:0."""
    experiment: int | None
    attempt: int
    state: str
    host: str
    gpus: list[str]
    simulated: bool
    exit_code: int | None
    cause: str
    reason: str
    message: str
    """The end of its standard error, or what Mesos said."""
    warnings: list[str]

    @classmethod
    def _from(cls, data: JSON) -> Task:
        return cls(
            name=f"{data['role']}:{data['index']}",
            experiment=data.get("experiment"),
            attempt=data["attempt"],
            state=data["state"],
            host=data["host"],
            gpus=data["gpus"] or [],
            simulated=data["simulated"],
            exit_code=data["exitCode"],
            cause=data.get("cause", ""),
            reason=data["reason"],
            message=data["message"],
            warnings=data["warnings"] or [],
        )


class Git(NamedTuple):
    """The commit that an upload was made from, and whether its files differ from that."""

    commit: str
    dirty: bool

    @classmethod
    def _of(cls, data: JSON) -> Git | None:
        return cls(data["git"]["commit"], data["git"]["dirty"]) if "git" in data else None


class Input(NamedTuple):
    """The run of a dependency that a job reads. Of a sweep, it reads only the first so many experiments."""

    job: str
    run: str
    experiments: int | None


@dataclass(frozen=True)
class Service:
    """How many instances a service should have, and how many of its present definition are ready."""

    instances: int
    ready: int
    deploying: bool
    failure: str
    """Why it is not what its last change asked for."""

    @classmethod
    def _from(cls, data: JSON) -> Service:
        return cls(data["instances"], data["ready"], data["deploying"], data.get("failure", ""))


@dataclass(frozen=True)
class Experiment:
    """One set of a sweep's parameters."""

    index: int
    state: State
    reason: str
    params: dict[str, str]
    metrics: Metrics
    upload: str
    """The id of the code that it ran. Only those who may read its results see it."""
    git: Git | None

    @classmethod
    def _from(cls, data: JSON) -> Experiment:
        params, metrics = data["params"] or {}, data["metrics"] or {}
        return cls(data["index"], State(data["state"]), data["reason"], params, metrics, data.get("upload", ""), Git._of(data))


@dataclass(frozen=True)
class Run:
    """One submission of a job, at one moment."""

    id: str
    run: str
    state: State
    reason: str
    submitted_at: datetime
    ended_at: datetime | None
    metrics: Metrics
    raw: JSON = field(repr=False, compare=False)
    """The server's JSON, which has more."""

    @classmethod
    def _from(cls, data: JSON) -> Run:
        return cls(
            id=data["id"],
            run=data["run"],
            state=State(data["state"]),
            reason=data["reason"],
            submitted_at=parse_time(data["submittedAt"]),
            ended_at=parse_time(data["endedAt"]) if "endedAt" in data else None,
            metrics=data.get("metrics") or {},
            raw=data,
        )


@dataclass(frozen=True)
class Status(Run):
    """A run with its tasks, and a sweep's with its experiments."""

    tasks: list[Task] = field(repr=False)
    experiments: list[Experiment] = field(repr=False)
    inputs: list[Input] = field(repr=False)
    stale: list[str] = field(repr=False, compare=False)
    """The dependencies that have run again since, or are stale themselves. Only Job.status and a Group fill it in."""
    service: Service | None = field(repr=False)
    deferred: bool = field(repr=False)

    @classmethod
    def _from(cls, data: JSON) -> Status:
        return cls(
            **vars(Run._from(data)),
            tasks=[Task._from(task) for task in data["tasks"] or []],
            experiments=[Experiment._from(experiment) for experiment in data.get("experiments", [])],
            inputs=[Input(read["job"], read["run"], read.get("experiments")) for read in data.get("inputs", [])],
            stale=data.get("stale", []),
            service=Service._from(data["service"]) if "service" in data else None,
            deferred=data.get("deferred", False),
        )

    @property
    def ready(self) -> bool:
        """Whether it is a live service with no change under way, and all of its instances are ready."""
        service = self.service
        return service is not None and not self.state.ended and not service.deploying and service.ready >= service.instances

    @property
    def _settled(self) -> bool:
        """Whether it has ended or is ready, or its rollout has failed and it either serves again or has nothing to go back to."""
        service = self.service
        return self.state.ended or self.ready or bool(service and service.failure and (service.deploying or service.ready))

    @property
    def _as_asked(self) -> bool:
        return self.state == State.SUCCEEDED or self.ready and not (self.service and self.service.failure)


@dataclass(frozen=True)
class GroupStatus:
    """The latest run of each job in a group, at one moment."""

    id: str
    state: State
    """It has succeeded once its jobs have, and its services have what was asked for."""
    steps: list[Status]
    """Each comes after those that it depends on."""

    @classmethod
    def _from(cls, data: JSON) -> GroupStatus:
        return cls(data["id"], State(data["state"]), [Status._from(job) for job in data["jobs"]])


class Point(NamedTuple):
    """A metric at one step."""

    step: int
    value: float


@dataclass(frozen=True)
class LogLine:
    """A line of a log, without its end. It prints as its text."""

    text: str
    stream: Stream
    task: str
    attempt: int
    experiment: int | None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Output:
    """Something in a run's output folder."""

    path: str
    type: Literal["file", "folder", "link", "other"]
    size: int
    modified: datetime | None
    version: str
    """It changes whenever a file does."""
    target: str
    """Where a link leads."""
    problem: str
    """Why something of the type "other" cannot be copied."""

    @classmethod
    def _from(cls, data: JSON) -> Output:
        modified = parse_time(data["modified"]) if "modified" in data else None
        texts = [data.get(name, "") for name in ("version", "target", "problem")]
        return cls(data["path"], data["type"], data["size"], modified, *texts)
