"""Packs a folder, and leaves out what the tfmesos command does."""

from __future__ import annotations

import gzip
import io
import os
import stat
import tarfile
import warnings
from pathlib import Path
from typing import NamedTuple

from . import _credentials as credentials
from ._errors import JobWarning, UploadError
from ._http import log
from ._ignore import Rule, config_home, git, ignores, last_match, open_repository, read_rules
from ._paths import stays_inside

MAX_BYTES, MAX_ENTRIES = 100 << 20, 20_000
OWN_IGNORE = ".tfmesosignore"
NEVER_SENT = (".git", "tfmesos-data", "tfmesos-output", ".tfmesos-names")
YEAR_2000 = 946684800
CREDENTIALS = "credentials"


class Scope(NamedTuple):
    """What holds in one folder."""

    own: list[Rule]
    git: list[Rule]
    docker: list[Rule]
    tracked: set[Path]
    git_ignored: bool = False
    withheld: str = ""

    def enter(self, folder: Path) -> Scope:
        return self._replace(own=self.own + read_rules(folder / OWN_IGNORE), git=self.git + read_rules(folder / ".gitignore"))


class Upload:
    """The entries of a folder that are sent."""

    def __init__(self, folder: Path, token: str) -> None:
        self.root, self.token = folder.resolve(), token
        self.secrets = credentials.named_paths([Path(os.environ.get("TFMESOS_CONFIG") or config_home() / "tfmesos/config.json")])
        known = len(self.secrets)
        self.list_all()
        if len(self.secrets) > known:  # a config file in the folder may have named what came before it
            self.list_all()
        if all(stat.S_ISDIR(info.st_mode) for info in self.entries.values()):
            raise UploadError(f"{folder} has no file that is not left out; name the folder that holds the job's code")
        if self.withheld:
            fix = f'give the job "secrets", or send one with a line such as !{self.withheld[0]} in {OWN_IGNORE}'
            warnings.warn(f"left out of the upload as credentials: {', '.join(self.withheld)}; {fix}", JobWarning, stacklevel=4)

    def list_all(self) -> None:
        self.entries = {self.root: self.root.stat()}
        self.withheld: list[str] = []
        self.size = 0
        above = [self.root, *self.root.parents]
        top = next((folder for folder in above if (folder / ".git").exists()), self.root)
        rules, self.tracked = open_repository(top, self.root)
        scope = Scope([], rules, read_rules(self.root / ".dockerignore", docker=True), self.tracked)
        for folder in reversed(above[: above.index(top) + 1]):
            scope = scope.enter(folder)
        if any(folder in self.secrets or credentials.ends_with(folder, credentials.FOLDERS) for folder in above):
            scope = scope._replace(withheld=CREDENTIALS)
        self.walk(self.root, scope)

    def walk(self, folder: Path, scope: Scope) -> None:
        children = sorted(folder.iterdir())
        self.secrets |= credentials.named_paths([child for child in children if child.suffix.startswith(".json")])
        for child in children:
            self.visit(child, scope)
            if self.size > MAX_BYTES or len(self.entries) > MAX_ENTRIES:
                limit = f"{MAX_BYTES >> 20} MiB in {MAX_ENTRIES} files and folders"
                raise UploadError(f"an upload may hold {limit}, and {self.root} passes that at {child}; list its data in {OWN_IGNORE}")

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def visit(self, path: Path, scope: Scope) -> None:
        info = path.lstat()
        is_folder = stat.S_ISDIR(info.st_mode)
        own = last_match(scope.own, path, is_folder)
        if own and not own.negated:
            log.debug("left out of the upload by %s: %s", OWN_IGNORE, self.name(path))
            return
        git_ignored = not own and (scope.git_ignored or ignores(scope.git, path, is_folder))
        ignored = not own and path not in scope.tracked and (git_ignored or ignores(scope.docker, path, is_folder))
        named = own is not None and own.path.rpartition("/")[2].replace("\\", "") == path.name
        withheld = "" if named else scope.withheld or self.why_withheld(path, info, ignored)

        sent = not ignored and not withheld
        if sent:
            self.add(path, info)
        elif withheld == CREDENTIALS and not ignored:
            self.withheld.append(self.name(path))
        else:
            log.debug("left out of the upload: %s", self.name(path))
        if is_folder and (sent or any(rule.leads_into(path) for rule in scope.own + scope.docker)):
            if own:  # it brings back all that is in the folder
                scope = scope._replace(docker=[rule for rule in scope.docker if not rule.pattern.fullmatch(path.as_posix())])
            if sent and (path / ".git").exists():  # the outer repository's rules do not hold in there
                rules, tracked = open_repository(path, path)
                scope, git_ignored = scope._replace(git=rules, tracked=tracked), False
            self.walk(path, scope._replace(git_ignored=git_ignored, withheld=withheld).enter(path))

    def why_withheld(self, path: Path, info: os.stat_result, ignored: bool) -> str:
        if path.name in NEVER_SENT:
            return "not code"
        if path in self.secrets or path.name in ("uploads", "cluster") and (path.parent / credentials.STORE_FILE).exists():
            return CREDENTIALS
        if stat.S_ISDIR(info.st_mode):
            return CREDENTIALS if credentials.is_secret_folder(path) else ""
        readable = stat.S_ISREG(info.st_mode) and not ignored
        return CREDENTIALS if credentials.has_secret_name(path) or readable and credentials.holds_secret(path, self.token) else ""

    def add(self, path: Path, info: os.stat_result) -> None:
        if stat.S_IFMT(info.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            warnings.warn(f"{path} is left out of the upload: it is not a file, a folder or a link", JobWarning, stacklevel=1)
            return
        if path.parent not in self.entries:  # only a "!" line has led into it
            self.add(path.parent, path.parent.lstat())
        self.entries[path] = info
        self.size += info.st_size if stat.S_ISREG(info.st_mode) else 0

    def link_target(self, path: Path) -> str:
        """Keeps a link's text where that will mean the same in the sandbox, and otherwise makes it relative."""
        for target in (os.readlink(path), os.path.relpath(os.path.realpath(path), path.parent)):
            if stays_inside(self.name(path), target):
                return target
        raise UploadError(f"the link {path} leads out of the folder; put a copy in its place, or list it in {OWN_IGNORE}")

    def archive(self) -> bytes:
        """Keeps only the order of the files' times, so that an unchanged folder makes the same archive."""
        ranks = {time: rank for rank, time in enumerate(sorted({info.st_mtime_ns for info in self.entries.values()}))}
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for path, info in self.entries.items():
                header = tarfile.TarInfo(Path("upload", self.name(path)).as_posix())
                header.mtime, header.mode = YEAR_2000 + 2 * ranks[info.st_mtime_ns], 0o700
                if stat.S_ISREG(info.st_mode):
                    header.size, header.mode = info.st_size, 0o400 | info.st_mode & 0o200 | (0o100 if info.st_mode & 0o111 else 0)
                    with path.open("rb") as file:
                        archive.addfile(header, file)
                    continue
                if stat.S_ISDIR(info.st_mode):
                    header.type = tarfile.DIRTYPE
                else:
                    header.type, header.linkname = tarfile.SYMTYPE, self.link_target(path)
                archive.addfile(header)
        return gzip.compress(data.getbuffer(), compresslevel=6, mtime=0)

    def origin(self) -> dict[str, str]:
        """Returns the Git commit that the files are from, if any, and whether they differ from it."""
        commit = git(self.root, "rev-parse", "--verify", "HEAD") if self.tracked else None
        if not commit:
            return {}
        added = any(path not in self.tracked and not stat.S_ISDIR(info.st_mode) for path, info in self.entries.items())
        changed = git(self.root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no", ".") != ""
        return {"commit": commit, "dirty": "true" if added or changed else "false"}
