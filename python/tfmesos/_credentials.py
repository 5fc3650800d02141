"""Knows the files that hold credentials. A test of the command's rules holds these to the same."""

from __future__ import annotations

import fnmatch
import os
import re
import zlib
from pathlib import Path

HEAD_BYTES = 64 << 10


def endings(patterns: str) -> re.Pattern[str]:
    """Matches the last two elements of a path, in lower case."""
    return re.compile("|".join(("" if "/" in pattern else ".*/") + fnmatch.translate(pattern) for pattern in patterns.split()))


FOLDERS = endings(".ssh .gnupg .aws .azure .oci .config/gcloud .config/gh .password-store")
FILES = endings("""
    .env .env.* .netrc _netrc .pgpass .my.cnf .pypirc .git-credentials .vault-token .htpasswd
    id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk key.pem *-key.pem *_key.pem *.key.pem privkey.pem
    *.key *.p12 *.pfx *.ppk *.jks *.keystore *.keytab *.kdbx *.tfstate *.tfstate.backup
    .dockercfg .docker/config.json containers/auth.json .ngc/config .kube/config kubeconfig
    .s3cfg .boto .passwd-s3fs rclone.conf credentials.json application_default_credentials.json client_secret*.json
    kaggle.json .databrickscfg .comet.config clearml.conf .modal.toml *huggingface/token *huggingface/stored_tokens
    .streamlit/secrets.toml .dvc/config.local""")
EXAMPLES = endings(".env*.example .env*.sample .env*.template .env*.dist")
SETTINGS = endings("*.env .envrc .npmrc pip.conf .condarc secrets.y*ml secrets.json secrets.toml credentials credentials.y*ml")
SECRET_SETTING = re.compile(rb"""(?i)(key|token|secret|password|passwd|_auth)["']?[ \t]*[=:][ \t]*["']?[^\s"'$]|://[^/\s:]+:[^/\s@$]+@""")

# Each form is tried only where its word occurs, which is much quicker.
CONTENTS = {
    b"PRIVATE KEY": rb'(?m)^[ \t]*-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----\s*$|"private_key"\s*:\s*"-----BEGIN',
    b"PuTTY-User-Key-File-": rb"\APuTTY",
    b"AGE-SECRET-KEY-1": rb"(?m)^AGE-SECRET-KEY-1",
    b"aws_secret_access_key": rb"(?m)^aws_secret_access_key *= *[\w/+]{40}\s*$",
    b"Secret access key": rb"\A.*Access key ID,Secret access key",
    b'"refresh_token"': rb'\A\s*\{[^{}]*"refresh_token"\s*:\s*"[^"]',
    b'"auths"': rb'(?s)\A\s*\{.*"auths"\s*:.*"(auth|identitytoken|password)"\s*:\s*"[^"]',
    b"client-key-data:": rb"(?m)^[ \t]+client-key-data: \S",
    # A token of tfmesos's, a server's list of them, and its store or a backup of that.
    b"tfmesos_": rb"\btfmesos_[A-Z2-7]{26,}\b",
    b'"sha256"': rb'\A\s*\{\s*"tokens"\s*:\s*\[\s*\{\s*"sha256"',
    b"\xed\xda\x0c\xed": rb"(?s)\A.{16}\xed\xda\x0c\xed",
}

VARIABLES = (
    "GOOGLE_APPLICATION_CREDENTIALS",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_FEDERATED_TOKEN_FILE",
    "KUBECONFIG",
    "REGISTRY_AUTH_FILE",
    "HF_TOKEN_PATH",
    "NETRC",
    "PGPASSFILE",
)
STORE_FILE = "tfmesos.db"
# The keys of a config file of tfmesos's that name a secret's place.
CONFIG_PATH = re.compile(r'(?i)"(?:secrets.?dir|(?:token|secret|password).?file|(?:tls|mesos).?key|docker.?config)"\s*:\s*"([^"]+)"')


def ends_with(path: Path, patterns: re.Pattern[str]) -> bool:
    return patterns.match(f"{path.parent.name}/{path.name}".lower()) is not None


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def named_paths(configs: list[Path]) -> set[Path]:
    """Returns what these config files, and the usual variables, name as credentials."""
    paths = [Path(path) for name in VARIABLES for path in os.environ.get(name, "").split(os.pathsep) if path]
    for config in configs:
        if os.path.isfile(config) and os.access(config, os.R_OK):
            text = head(config).decode(errors="replace")
            paths += [config.parent / os.path.expanduser(path) for path in CONFIG_PATH.findall(text)]
            paths += [config] if re.search(r'"zk://[^"/]*@', text) else []
    return {Path(os.path.realpath(path)) for path in paths}


def is_secret_folder(path: Path) -> bool:
    """Also knows a server's data folder, and one that is laid out as its secretsDir."""
    if ends_with(path, FOLDERS) or os.path.lexists(path / STORE_FILE):
        return True
    if not os.path.lexists(path / "operator") and not re.search("(?i)secret|cred|key|vault|private", path.name):
        return False
    children = [child for child in path.iterdir() if not child.name.startswith(".")]
    return bool(children) and all(child.is_dir() and child.name in ("users", "operator", "shared") for child in children)


def has_secret_name(path: Path) -> bool:
    return ends_with(path, FILES) and not ends_with(path, EXAMPLES)


def holds_secret(path: Path, token: str) -> bool:
    data = head(path)
    if path.suffix == ".gz":
        try:
            data = zlib.decompressobj(wbits=31).decompress(data, HEAD_BYTES)
        except zlib.error:
            pass
    if token and data.strip() == token.encode() or ends_with(path, SETTINGS) and SECRET_SETTING.search(data):
        return True
    return any(word in data and re.search(form, data) for word, form in CONTENTS.items())
