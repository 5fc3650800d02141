"""Turns a job file, or a dict, into the body of a request."""

from __future__ import annotations

import json
import os
import re
import urllib.parse
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

# The name of a sweep file, in JSON or YAML. The server reads the job, and refuses it if one is missing.
SWEEP_FILE = re.compile(r"""\bsweep["']?\s*:\s*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s,}]+))""")


class Body(NamedTuple):
    name: str
    content_type: str
    data: bytes


def read(job: Mapping[str, Any] | list[Any] | str | os.PathLike[str]) -> Body:
    if isinstance(job, (str, os.PathLike)):
        name, data = os.fspath(job), Path(job).read_bytes()
    else:
        name, data = "job", json.dumps(job, indent=1, allow_nan=False, ensure_ascii=False, default=plain).encode()
    named = {"".join(groups) for groups in SWEEP_FILE.findall(data.decode(json.detect_encoding(data), "replace"))}
    paths = {file: Path(name).parent / file for file in sorted(named)}
    parts = [("file", file, path.read_bytes()) for file, path in paths.items() if os.path.isfile(path)]
    if not parts:
        return Body(name, "application/json", data)
    boundary, body = uuid.uuid4().hex, b""
    for kind, file, contents in [("job", name, data), *parts]:
        disposition = f"attachment; name={kind}; filename*=utf-8''{urllib.parse.quote(file, safe='')}"
        body += f"--{boundary}\r\nContent-Disposition: {disposition}\r\n\r\n".encode() + contents + b"\r\n"
    return Body(name, f"multipart/mixed; boundary={boundary}", body + f"--{boundary}--\r\n".encode())


def plain(value: Any) -> object:
    """Returns what JSON can hold in place of a mapping, a path, or a number or an array of NumPy's."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a job cannot hold {value!r}; give a text, a number, a list or a dict")
