"""Ignore files, and what Git knows of a folder."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from ._errors import UploadError

WILDCARD = re.compile(r"(?:^|(?<=/))\*\*(?:/|$)|\*+|\?|\[[!^]?\]?[^\]]*\]|\\.|.")


def translate(match: re.Match[str]) -> str:
    token = match[0]
    if token == "**/":
        return "(?:.*/)?"
    if token == "**" and match.end() == len(match.string) and match.string[: match.start()][-1:] in ("", "/"):
        return ".+"
    if token[0] == "[" and len(token) > 2:
        return "(?!/)[" + re.sub("^!", "^", token[1:-1]).replace("[", r"\[") + "]"
    return {"*": "[^/]*", "?": "[^/]"}.get(token[0], re.escape(token[-1]))


class Rule(NamedTuple):
    """A line of an ignore file."""

    pattern: re.Pattern[str]
    negated: bool
    folders_only: bool
    path: str
    """The line as a full path, with its wildcards."""

    def leads_into(self, folder: Path) -> bool:
        """Tells whether it is a "!" line that spells out that folder."""
        return self.negated and self.path.startswith(folder.as_posix() + "/")


def read_rules(file: Path, folder: Path | None = None, docker: bool = False) -> list[Rule]:
    """Reads lines that count from a folder, by default the file's own. Docker's always start there, and cover all below."""
    if not os.path.isfile(file):
        return []
    data, base, rules = (file.read_bytes(), (folder or file.parent).as_posix().rstrip("/") + "/", [])
    text = data.decode("utf-16") if data[:2] in (b"\xff\xfe", b"\xfe\xff") else data.decode("utf-8-sig", "surrogateescape")
    for number, whole in enumerate(text.splitlines(), 1):
        line = whole.strip() if docker else re.sub(r"(?<!\\) +$", "", whole)
        glob = line.removeprefix("!").rstrip("/")
        if not glob or line.startswith("#"):
            continue
        anywhere = "" if docker or "/" in glob else "(?:.*/)?"
        glob = glob.removeprefix("./").lstrip("/")
        try:
            if "[:" in glob or file.name == ".tfmesosignore" and re.search(r"\\\w", glob):
                raise re.error("write / between folders, and a range such as [0-9] for a class")
            pattern = re.compile(re.escape(base) + anywhere + WILDCARD.sub(translate, glob) + ("(?:/.*)?" if docker else ""), re.DOTALL)
        except re.error as error:
            raise UploadError(f"{file}:{number}: {whole!r} is not a pattern that the client reads: {error.msg}") from None
        rules.append(Rule(pattern, line.startswith("!"), line.endswith("/") and not docker, base + glob))
    return rules


def last_match(rules: list[Rule], path: Path, is_folder: bool) -> Rule | None:
    text = path.as_posix()
    return next((rule for rule in reversed(rules) if (is_folder or not rule.folders_only) and rule.pattern.fullmatch(text)), None)


def ignores(rules: list[Rule], path: Path, is_folder: bool) -> bool:
    rule = last_match(rules, path, is_folder)
    return rule is not None and not rule.negated


def git(folder: Path, *args: str) -> str | None:
    """Returns what a query prints, or None if it fails. It is about that folder, even within a hook of Git's."""
    env = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
    }
    try:
        done = subprocess.run(["git", "-C", str(folder), "-c", "core.fsmonitor=", *args], env=env, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def open_repository(top: Path, folder: Path) -> tuple[list[Rule], set[Path]]:
    """Returns the rules from outside a working tree, and what Git tracks in a folder of it, with the folders above."""
    rules = read_rules(
        top / os.path.expanduser(git(top, "config", "--type=path", "core.excludesFile") or config_home() / "git/ignore"), top
    )
    if not (top / ".git").exists():
        return rules, set()
    names = git(folder, "ls-files", "-z")
    if names is None:
        raise UploadError(f"Git cannot say what it tracks in {folder}; see what git ls-files prints there")
    rules += read_rules(top / (git(top, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude"), top)
    files = [folder / name for name in names.split("\0") if name]
    return rules, {*files, *(parent for near in {file.parent for file in files} for parent in (near, *near.parents))}
