"""What the requests that make runs share."""

from __future__ import annotations

import os
import uuid
import warnings
from collections.abc import Iterable
from pathlib import Path

from ._errors import JobWarning, UploadError
from ._http import Query, Server
from ._jobfile import Body
from ._types import JSON, Params
from ._upload import Upload


def assignments(params: Params) -> list[str]:
    """Returns NAME=VALUE for each value, as --set takes them."""
    texts = []
    for name, given in params.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if "=" in name or not values or None in values or isinstance(given, (bytes, dict)):
            raise ValueError(f"the parameter {name!r} is {given!r}; give a name without '=', and a text, a number or a list of those")
        texts += [f"{name}={str(value).lower() if isinstance(value, bool) else value}" for value in values]
    return texts


def flags(**given: bool) -> Query:
    return {name: "true" for name, value in given.items() if value}


def send(
    server: Server,
    route: str,
    query: Query,
    body: Body | None,
    params: Params | None,
    upload: str | os.PathLike[str] | None,
    idempotency_key: str | None,
) -> list[JSON]:
    """Sends the folder and then the request, and returns the jobs that it has made."""
    given = {**query, "upload": upload, "idempotency_key": idempotency_key}
    for name in ("id", "image", "prefix", "run", "upload", "idempotency_key"):
        if given.get(name) == "":  # as from a variable that is not set
            raise ValueError(f"{name} cannot be empty; give None for the default")
    query = {**query, "name": body and body.name, "set": assignments(params or {})}
    if upload is not None:
        try:
            folder = Upload(Path(upload), server.token)
            archive = folder.archive()
        except OSError as error:
            raise UploadError(f"cannot upload {upload}: {error}") from error
        stored = server.ask("/v1/uploads", {}, "POST", archive, {"Content-Type": "application/gzip"})
        query = {**query, **folder.origin(), "upload": stored["id"]}
    key = str(idempotency_key or uuid.uuid4()).encode().decode("latin-1")  # so that it is sent in UTF-8
    headers = {"Content-Type": body.content_type if body else "application/json", "Idempotency-Key": key}
    answer = server.ask(route, query, "POST", body.data if body else None, headers)
    for warning in answer.get("warnings", []):
        warnings.warn(warning, JobWarning, stacklevel=3)
    return list(answer["jobs"])
