"""Installs a requirements file beside the packages that this interpreter has. Runs on Python 3.6 and later.

    install.py describe UPLOAD FILE MARKER    prints the marker, and then what the cache must know, as JSON
    install.py install UPLOAD FILE FOLDER     fills the folder, which may then be moved

pip runs in a virtual environment that sees the interpreter's packages. So it
uses those where they will do, and cannot remove one that it has to replace.
"""

import glob
import hashlib
import importlib.util
import json
import os
import platform
import re
import shlex
import site
import subprocess
import sys
import tempfile
import urllib.parse
import venv

MYPY = False
if MYPY:
    from collections.abc import Iterator

# What an image has of these is kept if at all possible. Each goes by other names too.
LIBRARIES = {
    "tensorflow": r"tensorflow(_cpu|_gpu|_rocm|_aarch64|_cpu_aws)?|tf_nightly(_cpu|_gpu)?",
    "torch": "torch",
    "jax": "jax",
    "jaxlib": "jaxlib",
    "numpy": "numpy",
}
# The variables that decide what pip fetches, and how it builds.
SETTINGS = re.compile(
    r"PIP_.*|CMAKE_.*|HOROVOD_WITH.*|HOROVOD_GPU.*|DS_BUILD_.*|CC|CXX|(C|CXX|CPP|LD)FLAGS|CUDA_HOME|FORCE_CUDA|TORCH_CUDA_ARCH_LIST"
)
INCLUDES = ("-r", "--requirement", "-c", "--constraint")
SOURCES = ("-f", "--find-links", "-i", "--index-url", "--extra-index-url")
EDITABLE = ("-e", "--editable")

SITECUSTOMIZE = """\
import os, site, sys

here = os.path.dirname(__file__)
if sys.prefix == {prefix!r}:
    known = list(sys.path)
    site.addsitedir(os.path.join(os.path.dirname(here), {packages!r}))
    added = [path for path in sys.path if path not in known]
    first = min([known.index(path) for path in site.getsitepackages() if path in known] or [len(known)])
    sys.path[:] = known[:first] + added + known[first:]

# Run the module that this one hides, if there is one.
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != here]
own = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = own
"""


def read(path: str) -> bytes:
    """A file that cannot be read counts as empty. pip will say if it needs it."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def write(path: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


def distributions() -> "Iterator[str]":
    for folder in sys.path:
        yield from sorted(glob.glob(os.path.join(glob.escape(folder), "*.*-info")))


class Key:
    """A digest of all that decides what pip installs."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.seen: set[str] = set()
        self.reusable = True

    def add(self, *facts: object) -> None:
        self.digest.update(ascii(facts).encode())

    def add_contents(self, path: str) -> None:
        self.add(os.path.isfile(path) and (os.path.getsize(path), os.access(path, os.X_OK)))
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                for block in iter(lambda: file.read(1 << 20), b""):
                    self.digest.update(block)

    def is_new(self, path: str) -> bool:
        before = len(self.seen)
        self.seen.add(os.path.realpath(path))
        return len(self.seen) > before

    def add_interpreter(self) -> None:
        self.add(sys.executable, sys.prefix, sys.version, platform.machine())
        for path in (__file__, "/etc/os-release", "/etc/ld.so.cache"):
            self.add_contents(path)
        for path in distributions():
            self.add(os.path.relpath(path) if path.startswith(os.getcwd() + "/") else path)
            self.add_contents(os.path.join(path, "RECORD"))

    def add_settings(self) -> None:
        self.add(sorted(item for item in os.environ.items() if SETTINGS.fullmatch(item[0])))
        for option in INCLUDES + SOURCES:
            for value in os.environ.get("PIP_" + option[2:].upper().replace("-", "_"), "").split():
                self.add_argument(option, value, ".")
        folders = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":") + [os.environ.get("XDG_CONFIG_HOME", "~/.config")]
        files = [os.path.join(folder, "pip/pip.conf") for folder in folders]
        for path in files + ["/etc/pip.conf", "~/.pip/pip.conf", sys.prefix + "/pip.conf", os.environ.get("PIP_CONFIG_FILE", "")]:
            text = read(os.path.expanduser(path)).decode(errors="replace")
            self.add(text)
            for name, values in re.findall(r"(?m)^([\w-]+)\s*[=:](.*(?:\n[ \t].*)*)", text):
                option = "--" + name.replace("_", "-")
                for value in values.split() if option in INCLUDES + SOURCES else []:
                    self.add_argument(option, value, ".")

    def add_requirements(self, path: str) -> None:
        data = read(path)
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
        text = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda match: os.environ.get(match.group(1), ""), text)
        self.add(text)
        for line in re.sub(r"(?m)(^|[ \t])#.*|\\\r?\n", "", text).splitlines():
            line = line.strip()
            if not line.startswith("-"):
                # What is left of "name[extra] @ ./path[extra] ; marker --hash=..." is the path.
                self.add_argument("", re.sub(r"^[^/]*@\s*|(\[[^/]*\])?\s*(;.*|\s--.*)?$", "", line), ".")
                continue
            words: list[str] = []
            for word in shlex.split(line):
                joined = re.fullmatch(r"(--[\w-]+)=(.*)|(-\w)(.+)", word)
                words += [part for part in joined.groups() if part] if joined else [word]
            for option, value in zip(words, words[1:]):  # noqa: RUF007 - pairwise is in Python 3.10
                if option in INCLUDES + SOURCES + EDITABLE:
                    self.add_argument(option, value, os.path.dirname(path))

    def add_argument(self, option: str, value: str, folder: str) -> None:
        """Adds the local files that an option's value, or a requirement, stands for."""
        if value.startswith("file:"):
            value = urllib.parse.unquote(urllib.parse.urlsplit(value).path)
        if option in EDITABLE or option in INCLUDES and "://" in value:
            self.reusable = False  # the one leads into this task's sandbox, and the other may change unseen
        elif option in INCLUDES:
            if self.is_new(os.path.join(folder, value)):
                self.add_requirements(os.path.join(folder, value))
        elif option or re.search(r"^\.|/|\.(whl|zip|tar|t?gz|t?bz2?|t?xz)$", value):
            for path in (os.path.join(folder, value), os.path.expanduser(value)):
                self.add_tree(path)

    def add_tree(self, path: str) -> None:
        if os.path.isdir(path):
            if self.is_new(path) and os.access(path, os.R_OK):
                for name in sorted(set(os.listdir(path)) - {"__pycache__"}):
                    self.add(name)
                    self.add_tree(os.path.join(path, name))
        elif os.path.abspath(path).startswith(os.path.dirname(os.getcwd()) + "/"):
            self.add_contents(path)  # the times of a sandbox's files say nothing
        elif os.path.exists(path):
            self.add(os.path.getsize(path), os.path.getmtime(path))


def describe(requirements: str, marker: str) -> None:
    if sys.flags.no_site or sys.flags.ignore_environment and not site.ENABLE_USER_SITE:
        sys.exit("ERROR: The command starts Python with -I, -E or -S, which hides the packages. Leave that option out.")
    key = Key()
    try:
        key.add_interpreter()
        key.add_settings()
        key.add_argument("-r", requirements, ".")
    except ValueError:  # a line that pip will refuse
        key.reusable = False
    facts = {
        "key": key.digest.hexdigest() if key.reusable else "",
        "userSite": bool(site.ENABLE_USER_SITE),
        "library": any(getattr(importlib.util.find_spec(name), "has_location", False) for name in ("tensorflow", "torch", "jax")),
    }
    print("\n" + marker + json.dumps(facts))


def keep_libraries(folder: str) -> "list[str]":
    """Describes the image's libraries to pip in that folder, and returns the constraints that keep them working.

    pip would fetch tensorflow beside tensorflow-cpu, and would replace what an image's makers
    have put beside a library against its metadata. So each gets its plain name, and needs nothing.
    """
    pins, needs = {}, []
    for path in distributions():
        name, _, version = os.path.basename(path)[: -len(".dist-info")].partition("-")
        for library, names in LIBRARIES.items():
            if library in pins or not re.fullmatch(names, name.lower()) or not path.endswith(".dist-info"):
                continue
            pins[library] = library + "==" + version
            headers = read(os.path.join(path, "METADATA")).decode(errors="replace").split("\n\n")[0].splitlines()
            kept = [line for line in headers if re.match(r"Provides-Extra:|Requires-Dist:.*\bextra\b", line)]
            needs += [line.partition(":")[2].strip() for line in headers if re.fullmatch(r"Requires-Dist:[^[@]*", line) and line not in kept]
            text = "\n".join(["Metadata-Version: 2.1", "Name: " + library, "Version: " + version] + kept)
            write(os.path.join(folder, f"{library}-{version}.dist-info", "METADATA"), text.encode() + b"\n")
    return list(pins.values()) + [need for need in needs if re.split(r"[^\w.-]", need)[0].lower() not in pins]


def pip(python: str, *arguments: str) -> "tuple[int, bytes]":
    """Runs pip install, and returns its exit code with what it has printed."""
    env = {name: value for name, value in os.environ.items() if name not in ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT")}
    env.update(PIP_USER="0", PIP_NO_INPUT="1", PIP_DISABLE_PIP_VERSION_CHECK="1", PIP_PROGRESS_BAR="off")
    command = [python, "-m", "pip", "install", "--no-cache-dir", "--no-warn-script-location", *arguments]
    lines = []
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for line in process.stdout or []:
            lines.append(line)
            sys.stderr.buffer.write(line)
            sys.stderr.buffer.flush()
    return process.returncode, b"".join(lines)


def point_scripts(folder: str, python: str) -> None:
    """Has the scripts that pip wrote for the virtual environment's Python start this one."""
    old = re.compile(rb"#!(/bin/sh\n'''exec' \"?)?" + re.escape(os.fsencode(python)) + rb"[^\n]*\n(?(1)' '''\n)")
    new = "#!" + sys.executable + "\n"
    if " " in new or len(new) > 127:  # too much for a #! line
        new = "#!/bin/sh\n'''exec' " + shlex.quote(sys.executable) + " \"$0\" \"$@\"\n' '''\n"
    for path in glob.glob(os.path.join(glob.escape(folder), "*")):
        data = read(path)
        match = old.match(data)
        if match:
            write(path, os.fsencode(new) + data[match.end() :])


def install(requirements: str, folder: str) -> None:
    try:
        venv.create(folder, symlinks=True, with_pip=importlib.util.find_spec("pip") is None)
    except (subprocess.CalledProcessError, SystemExit):  # Debian's Python leaves ensurepip out
        sys.exit(f"ERROR: {sys.executable} has no pip. Install it in the image, or on the agent.")
    scripts, work = os.path.join(folder, "bin"), tempfile.mkdtemp()
    (packages,) = glob.glob(os.path.join(glob.escape(folder), "lib", "*", "site-packages"))
    python, paths = os.path.join(scripts, "python"), os.path.join(packages, "tfmesos.pth")
    scaffolding = glob.glob(os.path.join(glob.escape(scripts), "*")) + [os.path.join(folder, "pyvenv.cfg"), paths]

    constraints = os.path.join(work, "constraints.txt")
    write(constraints, "\n".join(keep_libraries(work)).encode())
    write(paths, os.fsencode("\n".join([work] + sys.path)))
    write(os.path.join(folder, "pip.conf"), read(os.path.join(sys.prefix, "pip.conf")))
    code, output = pip(python, "-r", requirements, "-c", constraints)
    if code > 0 and re.search(rb"\(constraint\)|satisfy constraints|constraints\.txt", output):
        print("tfmesos: the requirements do not suit the image's libraries, so pip may now replace those", file=sys.stderr, flush=True)
        code, _ = pip(python, "-r", requirements)
    if code != 0:
        sys.exit(code if code > 0 else 128 - code)

    for path in scaffolding + [os.path.join(folder, "pip.conf")]:
        os.remove(path)
    point_scripts(scripts, python)
    if site.ENABLE_USER_SITE and os.path.isdir(site.getusersitepackages()):  # the folder takes its place
        write(paths, f"import site; site.addsitedir({site.getusersitepackages()!a})\n".encode())
    text = SITECUSTOMIZE.format(prefix=sys.prefix, packages=os.path.relpath(packages, folder))
    write(os.path.join(folder, "tfmesos", "sitecustomize.py"), text.encode())


def main() -> None:
    action, upload, requirements, argument = sys.argv[-4:]
    sys.path[:] = [os.path.abspath(path) for path in sys.path]
    os.chdir(upload)
    {"describe": describe, "install": install}[action](os.path.join(".", requirements), argument)


if __name__ == "__main__":
    main()
