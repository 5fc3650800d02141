"""Copies outputs to a local folder, and writes nothing outside it."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import shutil
import tarfile
import warnings
from collections.abc import Callable
from pathlib import Path, PurePath

from ._errors import DownloadError, JobWarning
from ._http import BROKEN, Query, Response, Retries, Server
from ._paths import stays_inside
from ._types import Output

# A folder whose name starts so has one download's files that are not yet whole, each named for its path and version,
# and a journal of those that are. Size and time alone would not tell two experiments' models apart.
PARTIAL = ".tfmesos-partial-"


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


class Download:
    def __init__(self, server: Server, route: str, query: Query, path: str, dest: Path) -> None:
        self.server, self.route, self.query, self.path = server, route, query, path
        dest.mkdir(parents=True, exist_ok=True)
        self.dest = dest.resolve()
        self.partial = self.folder(self.dest / (PARTIAL + digest(query, path)))
        self.journal = self.partial / "journal"
        self.wanted: set[str] = set()
        self.received = 0

    def run(self, listing: Callable[[], list[Output]], outputs: list[Output]) -> None:
        arrived = set(self.journal.read_text().split()) if self.journal.exists() else set()
        self.wanted = {output.path for output in outputs if output.type == "file" and self.mark(output.path, output.version) not in arrived}
        retries = Retries(self.server.url, self.server.retry_for)
        while self.wanted:
            before = self.received
            try:
                self.fetch_wanted(outputs)
                stuck = self.received == before
            except (*BROKEN, tarfile.ReadError) as error:
                stuck = False
                if self.received > before:
                    retries.reset()
                retries.wait(error)
            if self.wanted:
                outputs = listing()  # a live job may have changed or removed some
                self.wanted &= {output.path for output in outputs if output.type == "file"}
            if self.wanted and stuck:
                raise DownloadError(f"the server lists {min(self.wanted)!r}, and has not sent it; it may be unable to read it")
        for output in outputs:
            self.make(output)
        shutil.rmtree(self.partial)

    def local(self, path: str) -> Path:
        parts = path.split("/")
        if path.startswith(PARTIAL) or any(part in ("", "..") or "\0" in part or PurePath(part).name != part for part in parts):
            raise DownloadError(f"the output {path!r} has a name that cannot be used in {self.dest}")
        return self.dest.joinpath(*parts)

    def folder(self, path: Path) -> Path:
        if os.path.realpath(path) != str(path):
            raise DownloadError(f"{path} is behind a link; remove that, or download to another folder")
        path.mkdir(parents=True, exist_ok=True)
        return path

    def mark(self, path: str, version: str) -> str:
        """Returns the journal's line for a version, and for the local file as it is now."""
        try:
            stat = self.local(path).lstat()
        except (FileNotFoundError, NotADirectoryError):
            return ""
        return digest(path, version, stat.st_ino, stat.st_size, stat.st_ctime_ns)

    def part(self, path: str, version: str) -> Path:
        return self.partial / digest(path, version)

    def fetch_wanted(self, outputs: list[Output]) -> None:
        """Asks for one archive of each stretch of the list that has wanted files, and no others."""
        stretches = itertools.groupby(enumerate(outputs), lambda item: item[1].type != "file" or item[1].path in self.wanted)
        for indexes in [[i for i, output in stretch if output.path in self.wanted] for _, stretch in stretches]:
            if not indexes:
                continue
            first, last = indexes[0], indexes[-1]
            query = {
                **self.query,
                "path": self.path or None,
                "after": outputs[first - 1].path if first > 0 else None,
                "before": outputs[last + 1].path if last + 1 < len(outputs) else None,
            }
            if (part := self.part(outputs[first].path, outputs[first].version)).exists():
                query.update(resume=outputs[first].version, offset=part.stat().st_size)
            with self.server.open(self.route, query) as response:
                self.unpack(response)

    def unpack(self, response: Response) -> None:
        with tarfile.open(fileobj=response, mode="r|", bufsize=16 << 10, encoding="utf-8") as archive:
            for member in archive:
                path = "/".join(filter(None, [self.path, member.name.partition("/")[2]]))
                listed = re.sub("[\udc80-\udcff]", "\ufffd", path)  # JSON cannot spell a byte that is not UTF-8
                if not member.isfile() or path == listed and path not in self.wanted:
                    continue
                version, _, offset = member.pax_headers.get("comment", "").partition(" ")
                part, source = self.part(path, version), archive.extractfile(member)
                with part.open("ab" if offset else "wb") as file:
                    while source and (data := source.read(64 << 10)):
                        self.received += file.write(data)
                if member.mode & 0o100:
                    mode = part.stat().st_mode
                    part.chmod(mode | (mode & 0o444) >> 2)
                os.utime(part, (member.mtime, member.mtime))
                self.put(part, path)
                with self.journal.open("a") as journal:
                    print(self.mark(path, version), file=journal)
                self.wanted.discard(listed)
                self.received += 1

    def put(self, part: Path, path: str) -> None:
        local = self.local(path)
        self.folder(local.parent)
        part.replace(local)

    def make(self, output: Output) -> None:
        """Makes what is not a file."""
        if output.type == "folder":
            self.folder(self.local(output.path))
        elif output.type == "link" and stays_inside(output.path, output.target):
            part = self.part(output.path, "link")
            part.unlink(missing_ok=True)
            part.symlink_to(output.target)
            self.put(part, output.path)
        elif output.type != "file":
            warnings.warn(f"{output.path!r} was not copied: {output.problem or 'it leads out of the folder'}", JobWarning, stacklevel=4)
