"""Jupyter's settings for tfmesos notebook. They win over the image's own, which may ask for no token."""

import atexit
import logging
import os
import secrets
import shutil
from pathlib import Path

from traitlets.config import get_config  # type: ignore[import-not-found,unused-ignore]

# This folder is not in the sandbox, which the agent serves. The token is in no log, job file or command line.
private = Path(os.environ["JUPYTER_RUNTIME_DIR"])


def hide_in_log(secret: str) -> None:
    """Jupyter logs the URLs of some requests whole."""
    make_record = logging.getLogRecordFactory()

    def make_masked_record(*args: object, **options: object) -> logging.LogRecord:
        record = make_record(*args, **options)
        record.msg, record.args = record.getMessage().replace(secret, "[secret]"), None
        return record

    logging.setLogRecordFactory(make_masked_record)


if not (private / "token").exists():  # Jupyter may read this file more than once
    token = secrets.token_hex(24)
    (private / "token").write_text(token)
    hide_in_log(token)
    atexit.register(shutil.rmtree, private, ignore_errors=True)

c = get_config()
c.IdentityProvider.token = (private / "token").read_text()
c.ServerApp.ip = "127.0.0.1"
c.ServerApp.port = int(os.environ["PORT0"])
c.ServerApp.port_retries = 0
c.ServerApp.base_url = "/"
c.ServerApp.root_dir = os.environ["TFMESOS_OUTPUT_DIR"]
c.ServerApp.allow_root = True
c.ServerApp.open_browser = False
c.FileContentsManager.delete_to_trash = False  # a container has none
# Over TCP, any account on the agent could subscribe to a kernel's output.
c.KernelManager.transport = "ipc"
