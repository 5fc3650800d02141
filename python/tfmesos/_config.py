"""Reads a client's settings from the config file of the tfmesos command."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from ._http import Query, log, url_of
from ._ignore import config_home
from ._types import JSON

SYSTEM_FILE = Path("/etc/tfmesos/config.json")

STRING = r'("(?:[^"\\]|\\.)*")'
COMMENT = re.compile(STRING + r"|(?://|#)[^\n]*|/\*(?s:.*?)\*/")
TRAILING_COMMA = re.compile(STRING + r"|,(?=\s*[\]}])")


def find() -> Path | None:
    if named := os.environ.get("TFMESOS_CONFIG"):
        return Path(named).expanduser()
    if os.path.lexists(own := config_home() / "tfmesos/config.json"):
        return own
    return SYSTEM_FILE if os.access(SYSTEM_FILE, os.R_OK) else None  # it may be the service's alone


def parse(data: bytes) -> JSON:
    text = COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), data.decode(json.detect_encoding(data)))
    keys = json.loads(TRAILING_COMMA.sub(r"\1", text).rstrip() or "{}", parse_int=str, parse_float=str)
    return {key: value for key, value in keys.items() if value}


class Config:
    """Only the command checks the file in full. Its other keys are for a server."""

    def __init__(self) -> None:
        self.file = find()
        try:
            self.read(parse(self.file.read_bytes()) if self.file else {})
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"cannot use the config file {self.file}: {error}; the tfmesos command says how to mend it") from error

    def read(self, keys: JSON) -> None:
        self.token_file, self.ca_file = self.path(keys.get("tokenFile")), self.path(keys.get("serverCa"))
        self.server, self.own_ca_file = keys.get("server", "").strip(), self.ca_file
        if not self.server and "listen" in keys:  # this machine's own server
            self.server = re.sub(r"^(0\.0\.0\.0|\[::\])?:", "127.0.0.1:", keys["listen"].strip())
            self.own_ca_file = self.ca_file or self.path(keys.get("tlsCert"))
        self.for_jobs: Query = {
            "defaultImage": keys.get("image"),
            "volume": [self.volume(v["hostPath"], v["containerPath"], v.get("mode")) for v in keys.get("volumes", [])],
            "dockerParameter": [f"{p['key']}={spell(p.get('value'))}" for p in keys.get("dockerParameters", [])],
        }

    def volume(self, host: str, container: str, mode: str | None) -> str:
        return f"{self.path(host)}:{container}" + ("" if mode is None else ":" + mode.strip())

    def path(self, text: str | None) -> str:
        return os.path.abspath(self.file.parent / os.path.expanduser(text.strip())) if self.file and text else ""

    def token_for(self, url: str) -> str:
        """Returns the file's token only for the file's own server, if it names one."""
        if self.token_file and self.server and url != url_of(self.server, self.own_ca_file):
            log.warning("the tokenFile of %s is for %s, so no token is sent to %s; set TFMESOS_TOKEN", self.file, self.server, url)
            return ""
        return Path(self.token_file).read_text("utf-8-sig") if self.token_file else ""


def spell(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
